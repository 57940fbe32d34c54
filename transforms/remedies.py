"""Edits of the text that answer a numeric lint, and so change what the program computes."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..analysis.folds import fold_of
from ..analysis.regions.reducers import Reducer, identity_of
from ..analysis.regions.scalar_programs import scalar_program
from ..dialect.attributes import Dense, Symbol
from ..dialect.diagnostics import Diagnostic, Edit, Fix
from ..dialect.patterns import NAME
from ..dialect.places import Part, parts_of
from ..dialect.printer import attribute_text
from ..dialect.program import Function, Operation, Program, Value
from ..dialect.types import SCALAR_TYPES, Array, ElementType, QuantizedType, TensorType, Type, scalar_tensor
from ..spec.companions.sources import Constant
from ..spec.op import Op
from ..spec.pointwise import Pointwise
from ..spec.process_grid import UNKNOWN_GRID
from ..spec.registry import op_class
from ..verifier.lints.hazard import INIT, OVERFLOW

_MOST_WIDENED = 16  # values; a fix that rewrites a whole model helps nobody
_COMMENT_TO_LINE_END = re.compile(r"[ \t]*+(?://[^\n]*+)?(?=\n)")


class _NoRemedy(Exception):
    """The op or a use of it is not of a form that an edit is known for."""


class Remedies:
    """For one program that has no errors. The caller checks the edited text."""

    def __init__(self, program: Program) -> None:
        self.program, self.text = program, program.source.text
        self._places: dict[tuple[int, int], tuple[Operation, Function]] = {}
        self._users: dict[Value, list[Operation]] = defaultdict(list)
        self._called: set[str] = set()
        for function in program.functions.values():
            for operation in function.body.walk() if function.body else ():
                self._places.setdefault(program.source.place(operation.offset), (operation, function))
                self._called.update(each.name for each in operation.attributes.values() if isinstance(each, Symbol))
                for operand in operation.operands:
                    self._users[operand].append(operation)

    def of(self, found: Diagnostic) -> Fix | None:
        operation, function = self._places.get((found.line, found.column), (None, None))
        if operation is None or function is None or (kind := op_class(operation)) is None:
            return None
        op = kind(operation, self.program, UNKNOWN_GRID)
        try:
            if found.label == INIT:
                return self._right_init(op)
            if found._wider is not None:
                return self._wider_accumulator(op, function, found._wider, keeps_result=found.label != OVERFLOW)
        except _NoRemedy:
            pass
        return None

    def _right_init(self, op: Op) -> Fix:
        fold, operation = fold_of(op), op.operation
        body = fold and fold.region and scalar_program(fold.region, self.program)
        if not fold or not body:
            raise _NoRemedy
        edits, starts = [], []
        for operator, position in zip(Reducer(body).operators, fold.starts, strict=True):
            init, element = operation.operands[position], _tensor(operation.operand_types[position]).element
            identity = identity_of(operator.name, element) if operator else None
            if operator is None or identity is None:
                continue
            constant = init.producer if init.producer and op_class(init.producer) is Constant else None
            written = constant and Constant(constant, self.program, UNKNOWN_GRID)
            if written and isinstance(written.value, Dense) and written.stored_data.item() == identity.item():
                continue
            starts.append(f"{operator.name} from {'stored ' * (element.kind == 'quantized')}{identity.item()}")
            if constant and len(self._users[init]) == 1:
                edits.append(self._rewritten(constant, identity, element))
            else:
                name = self._fresh_name(operation.results[0], f"init{position if len(fold.starts) > 1 else ''}")
                edits.append(self._above(operation, f"{name} = {_constant_text(identity, element)}"))
                edits.append(self._renamed(operation.operand_offsets[position], name))
        if not edits:
            raise _NoRemedy
        return Fix(f"Start {', and '.join(starts)}", tuple(edits), changes_values=True)

    def _rewritten(self, constant: Operation, value: Array, element: ElementType) -> Edit:
        parts = [part for part in parts_of(self.program, constant) if part.kind != "LOCATION"]
        literals = [part for part in parts if part.kind == "TENSOR_LITERAL"]
        if len(literals) == 1 and element.kind != "quantized":
            return Edit(literals[0].start, literals[0].end, _literal_text(value, element))
        return Edit(constant.offset, parts[-1].end, _constant_text(value, element))

    def _wider_accumulator(self, op: Op, function: Function, wider: ElementType, *, keeps_result: bool) -> Fix:
        """A sum that stalls is converted back. One that overflows would do so again, so its uses must widen."""
        fold, operation = fold_of(op), op.operation
        if not fold or len(operation.results) != 1:
            raise _NoRemedy
        result, parts = operation.results[0], parts_of(self.program, operation)
        narrow = _tensor(result.type)
        signature = _signature(parts, len(operation.operands) + 1)
        edits = [_retyped(signature[-1], wider)]
        if fold.region:
            # select_and_scatter's source must keep the operand's type, so it is left to the op to promote it.
            select = [each.offset for region in operation.regions[:-1] for each in region.operations]
            for position in () if select else (*fold.terms, *fold.starts):
                if _tensor(operation.operand_types[position]).element == narrow.element:  # or it is promoted already
                    edits += self._converted(operation, position, "term" if position in fold.terms else "start", wider)
                    edits.append(_retyped(signature[position], wider))
            start, scalar = _end_of_region(parts, max(select)) if select else 0, scalar_tensor(narrow.element)
            inner = [part for part in parts if part.start > start and part not in signature]
            edits += [_retyped(part, wider) for part in inner if part.kind == "TYPE" and part.value == scalar]
        if keeps_result:
            name = self._fresh_name(result, "wide")
            cast = _cast_text(result.name.removesuffix("#0"), name, replace(narrow, element=wider), narrow)
            edits += [self._renamed(result.offset, name), self._below(operation, parts[-1].end, cast)]
        else:
            edits += self._wider_uses(result, function, wider)
        return Fix(f"Accumulate in {wider}", tuple(edits), changes_values=True)

    def _wider_uses(self, total: Value, function: Function, wider: ElementType) -> Iterator[Edit]:
        """The ops that work on a sum follow it into the wider type, up to a conversion or the function's result."""
        narrow, wide = _tensor(total.type).element, [total]
        users: dict[Operation, None] = {}
        for value in wide:
            for user in self._users[value]:
                if user not in users and _follows_its_operands(user):
                    wide += [result for result in user.results if _tensor(result.type).element == narrow]
                users[user] = None
        if len(wide) > _MOST_WIDENED:
            raise _NoRemedy
        for user in users:
            kind, parts = op_class(user), parts_of(self.program, user)
            positions = [position for position, operand in enumerate(user.operands) if operand in wide]
            if _follows_its_operands(user):
                for position, type in enumerate(user.operand_types):
                    if position not in positions and _tensor(type).element == narrow:
                        yield from self._converted(user, position, f"operand{position}", wider)
                types = [part for part in parts if part.kind == "TYPE" and isinstance(part.value, TensorType)]
                yield from (_retyped(part, wider) for part in types if _tensor(part.value).element == narrow)
            elif kind and kind.traits.is_cast:
                yield _retyped(_signature(parts, 2)[0], wider)
            elif not function.body or user is not function.body.terminator or function.name in self._called:
                raise _NoRemedy
            elif not self.program.is_fragment:
                lists = _signature(parts, len(user.operands)), self._declared_results(function)
                yield from (_retyped(types[position], wider) for types in lists for position in positions)

    def _declared_results(self, function: Function) -> list[Part]:
        head = parts_of(self.program, function.operation, until="REGION_START")
        arrow = next((i for i, part in enumerate(head) if part.kind == "ARROW" and not part.depth), len(head))
        types = [part for part in head[arrow:] if part.kind == "TYPE" and part.depth <= 1]
        if len(types) < len(function.type.outputs):
            raise _NoRemedy
        return types

    def _converted(self, operation: Operation, position: int, role: str, wider: ElementType) -> list[Edit]:
        name, type = self._fresh_name(operation.results[0], role), _tensor(operation.operand_types[position])
        cast = _cast_text(name, operation.operands[position].name, type, replace(type, element=wider))
        return [self._above(operation, cast), self._renamed(operation.operand_offsets[position], name)]

    @cached_property
    def _names(self) -> set[str]:
        return set(re.findall(f"%{NAME}", self.text))

    def _fresh_name(self, result: Value, role: str) -> str:
        """Each op's result lends its own name, so that the fixes of two ops never pick the same."""
        own = result.name[1:].partition("#")[0]
        stem = f"%{role}_{own}" if own[:1].isdigit() else f"%{own}_{role}"
        names = (f"{stem}_{number}" if number else stem for number in itertools.count())
        return next(name for name in names if name not in self._names)

    def _renamed(self, offset: int, name: str) -> Edit:
        old = re.compile(f"%{NAME}(?:#[0-9]+)?").match(self.text, offset)
        if old is None:
            raise _NoRemedy
        return Edit(offset, old.end(), name)

    def _above(self, operation: Operation, statement: str) -> Edit:
        """The comments right above an op stay with it."""
        source, start = self.program.source, operation.results[0].offset
        line, column = source.place(start)
        before = self.text[start - column + 1 : start]
        if before.strip():
            return Edit(start, start, f"{statement} ")
        while source.line(line - 1).lstrip().startswith("//") and "-----" not in source.line(line - 1):
            line -= 1
        start = source.offset(line, 1)
        return Edit(start, start, f"{before}{statement}\n")

    def _below(self, operation: Operation, end: int, statement: str) -> Edit:
        line = self.program.source.line(self.program.source.place(operation.results[0].offset)[0])
        rest = _COMMENT_TO_LINE_END.match(self.text, end)
        if rest is None:
            return Edit(end, end, f" {statement}")
        return Edit(rest.end(), rest.end(), f"\n{line[: len(line) - len(line.lstrip())]}{statement}")


def _follows_its_operands(operation: Operation) -> bool:
    """Whether the op means the same on a wider type. A quantized result has a range of its own."""
    kind = op_class(operation)
    if kind is None or operation.regions or len(operation.results) != 1:
        return False
    traits, types = kind.traits, (*operation.operand_types, *operation.result_types)
    if not all(isinstance(type, TensorType) for type in types):
        return False
    if traits.moves is not None and len(operation.operands) == 1:
        return True
    is_plain = all(_tensor(type).element.kind != "quantized" for type in types)
    reads_bits = traits.is_bitwise or traits.counts_bits or traits.shifts
    return issubclass(kind, Pointwise) and is_plain and not traits.is_cast and not reads_bits


def _tensor(type: object) -> TensorType:
    if not isinstance(type, TensorType):
        raise _NoRemedy
    return type


def _signature(parts: Sequence[Part], count: int) -> list[Part]:
    """The types after the op's own colon."""
    colons = [i for i, part in enumerate(parts) if part.kind == "COLON" and not part.depth]
    after = parts[colons[0] + 1 :] if colons else ()
    types = [part for part in itertools.takewhile(lambda part: part.kind != "WORD", after) if part.kind == "TYPE"]
    if len(types) != count:
        raise _NoRemedy
    return types


def _end_of_region(parts: Sequence[Part], inside: int) -> int:
    return next(part.start for part in parts if part.start > inside and part.kind == "RBRACE" and part.depth <= 1)


def _retyped(part: Part, element: ElementType) -> Edit:
    return Edit(part.start, part.end, str(replace(_tensor(part.value), element=element)))


def _cast_text(name: str, operand: str, source: Type, target: TensorType) -> str:
    op = "uniform_quantize" if target.element.kind == "quantized" else "convert"
    return f"{name} = stablehlo.{op} {operand} : ({source}) -> {target}"


def _literal_text(value: Array, element: ElementType) -> str:
    return attribute_text(Dense(scalar_tensor(element.storage), np.asarray(value))).rpartition(" : ")[0]


def _constant_text(value: Array, element: ElementType) -> str:
    literal, type = _literal_text(value, element), scalar_tensor(element)
    if not isinstance(element, QuantizedType):
        return f"stablehlo.constant {literal} : {type}"
    stored = element.storage if element.is_spelt_ui else SCALAR_TYPES[f"i{element.bits}"]
    literal = _literal_text(np.asarray(value).view(stored.dtype), stored)
    return f"stablehlo.constant() {{value = {literal} : {scalar_tensor(stored)}}} : () -> {type}"
