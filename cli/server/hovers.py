"""The Markdown for a value's type and known range, an op's meaning and a label's rule."""

import inspect
from collections import defaultdict
from functools import reduce

import numpy as np

from ...analysis.bounds.intervals import UNBOUNDED, Interval, of_type, spanning
from ...analysis.dataflow.facts import Facts
from ...analysis.dataflow.graph import Node
from ...api.drafts import Draft
from ...dialect.diagnostics import abbreviated
from ...dialect.locations import name_in, origin_of
from ...dialect.program import Program, Value
from ...dialect.types import UNKNOWN, QuantizedType, TensorType
from ...spec.process_grid import DeclaredGrid
from ...spec.registry import OPS, OUT_OF_SCOPE, op_class
from ...verifier.labels import all_labels, rule_of
from ...verifier.verify import declared_grid
from .symbols import Symbols, Word

_LONGEST_TYPE = 300  # a type may list thousands of scales
_MOST_VALUES = 16


class Hovers:
    def __init__(self, draft: Draft, symbols: Symbols) -> None:
        self.draft, self.symbols = draft, symbols
        self._ranges: dict[Program, _Ranges | None] = {}

    def of(self, word: Word) -> str | None:
        """The word's meaning, and the rule of each finding that underlines it."""
        place = self.draft.source.place(word.start)
        labels = [f.label for f in self.draft.findings if (f.line, f.column) <= place < (f.end_line, f.end_column)]
        labels += [word.text] * (word.text in all_labels())
        parts = [self._value(*each) for each in self.symbols.values(word)[:_MOST_VALUES]]
        if function := self.symbols.function(word):
            parts.append(_code(f"func.func {word.text}: {abbreviated(str(function.type), 3 * _LONGEST_TYPE)}"))
        parts += [self._op(word), *map(_rule, dict.fromkeys(labels))]
        return "\n\n---\n\n".join(filter(None, parts)) or None

    def _value(self, value: Value, program: Program) -> str | None:
        if value.type is UNKNOWN:
            return None
        parts: list[str | None] = [_code(f"{value.name}: {abbreviated(str(value.type), _LONGEST_TYPE)}")]
        if isinstance(value.type, TensorType) and (ranges := self._ranges_of(program)):
            parts.append(_range_text(ranges.of(value), value.type))
        if name := name_in(value.location, program.aliases):
            parts.append(f"Named `{abbreviated(name)}`.")
        if origin := origin_of(value.producer.location if value.producer else value.location, program.aliases):
            parts.append(f"From `{origin}`.")
        return "\n\n".join(filter(None, parts))

    def _op(self, word: Word) -> str | None:
        operation = self.symbols.operation(word)
        kind = op_class(operation) if operation else OPS.get(word.text)
        if kind is None:
            is_known = word.text in OUT_OF_SCOPE
            return f"**{word.text}** is out of qreduce's scope, so it is not checked." if is_known else None
        name = operation.name if operation else kind.name
        more = f"`qreduce explain {kind.label}` lists its constraints." if kind.constraints else ""
        return "\n\n".join(filter(None, [f"**{name}**", inspect.getdoc(kind), more]))

    def _ranges_of(self, program: Program) -> "_Ranges | None":
        """The analyses rest on the constraints, so a program with an error has none."""
        if program not in self._ranges:
            grid = declared_grid(program, self.draft.grid)
            self._ranges[program] = _Ranges(program, grid) if self.draft.is_valid(program) else None
        return self._ranges[program]


class _Ranges:
    def __init__(self, program: Program, grid: DeclaredGrid) -> None:
        self._facts = Facts(program, grid)
        self._nodes: dict[Value, set[Node]] = defaultdict(set)  # one for each call of its function
        for scope in self._facts.graph.scopes:
            for value, node in scope.items():
                self._nodes[value].add(node)

    def of(self, value: Value) -> Interval | None:
        nodes = self._nodes[value]
        if not nodes or any(node.type is UNKNOWN for node in nodes):  # only another dialect's op uses it
            return None
        with np.errstate(all="ignore"):
            return reduce(Interval.hull, [self._facts.ranges[node].stored for node in nodes])


def _range_text(stored: Interval | None, type: TensorType) -> str | None:
    element = type.element
    if stored is None or stored == UNBOUNDED or element.kind in ("boolean", "complex") or type.size == 0:
        return None
    whole = ", all that the type holds" if stored == of_type(element) else ""
    if not isinstance(element, QuantizedType):
        return f"Range: {stored}{whole}{' (NaN aside)' * (element.kind == 'float')}."
    pairs = zip(element.expressed_scales, element.zero_points, strict=True)
    real = spanning((end - zero) * float(scale) for scale, zero in pairs for end in stored)
    return f"Stored range: {stored}{whole}. It stands for {real}."


def _rule(label: str) -> str:
    rule, reason = rule_of(label)
    is_formula = "_" in label
    return f"**{label}**: {f'`{rule}`' if is_formula else rule}\n\n{reason}".rstrip()


def _code(text: str) -> str:
    return f"```mlir\n{text}\n```"
