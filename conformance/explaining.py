"""The page that `explain` gives for a label or an op. It is put together from spec/ and the suite."""

import inspect
import re
import textwrap

from ..api.module import verify
from ..dialect.diagnostics import abbreviated, nearest
from ..dialect.errors import InputError
from ..spec import quantized_type
from ..spec.constraints import Constraint
from ..spec.op import Op
from ..spec.registry import CORE_OPS, OPS, OUT_OF_SCOPE
from ..verifier.explanation import Explanation
from ..verifier.labels import EXPLANATIONS, all_labels, numbered_constraints
from .suite import cases_for

_WIDTH = 100
_QUANTIZED_TYPE = "quantized_type"
_SCATTER_NUMBERS_OF_2023 = {10: 9, 11: 10, **{number + 8: number for number in range(11, 18)}}


def explain(topic: str) -> str:
    """The rule of a label with its reason and examples, or the semantics and constraints of an op."""
    name = str(topic).strip().strip("[]")
    ops = {key.lower(): op for op in reversed(OPS.values()) for key in (op.label, op.name)}
    key = name.lower()
    if key in EXPLANATIONS or key.replace("_", "-") in EXPLANATIONS:
        return _label_page(EXPLANATIONS[key.replace("_", "-")])
    constraints = {label.lower(): constraint for label, constraint in numbered_constraints().items()}
    if constraint := constraints.get(key.removeprefix("stablehlo.")):
        return _label_page(_explanation(constraint))
    if key in ops:
        return _op_page(ops[key])
    if key == _QUANTIZED_TYPE:
        return _page(key, _wrapped("The element type `!quant.uniform`."), *_rules(key, quantized_type.CONSTRAINTS))
    if f"stablehlo.{key.removeprefix('stablehlo.')}" in OUT_OF_SCOPE:
        raise InputError(f"{name} is out of qreduce's scope; see `qreduce explain unchecked-op`")
    meant = nearest(key, frozenset({*all_labels(), *ops, _QUANTIZED_TYPE}))
    hint = f"did you mean {meant}?" if meant else "try a label such as reduce_c6, or an op such as scatter"
    raise InputError(f"{abbreviated(name)!r} is neither a label nor an op; {hint}")


def topics() -> str:
    """What can be explained."""
    groups = {
        "Core ops": [*CORE_OPS, _QUANTIZED_TYPE],
        "Companion ops": sorted({op.label for op in OPS.values() if not op.is_core}),
        "Labels, besides those such as reduce_c6 that each op lists": sorted(EXPLANATIONS),
    }
    return _page(*(f"{title}:\n{_wrapped(', '.join(names), '  ')}" for title, names in groups.items()))


def _explanation(constraint: Constraint) -> Explanation:
    label, reason = constraint.label, constraint.reason
    owner, _, number = label.rpartition("_")
    if owner == "scatter" and number[0] == "c" and (old := _SCATTER_NUMBERS_OF_2023.get(int(number[1:]))):
        reason += f" The December 2023 revision of the standard has this under C{old}."
    if not reason:
        op = next(op for op in OPS.values() if constraint in op.constraints.values())
        reason = f"It is a constraint of {op.name}: {' '.join((inspect.getdoc(op) or '').split())}"
    valid, invalid = (_example(owner, kind, label) for kind in ("valid", "invalid"))
    return Explanation(label=label, rule=constraint.formula, reason=reason, valid=valid, invalid=invalid)


def _example(owner: str, kind: str, label: str | None = None) -> str | None:
    """The first case of a kind. The suite covers the core ops alone."""
    cases = cases_for([owner]) if owner in (*CORE_OPS, _QUANTIZED_TYPE) else []
    return next((case.text for case in cases if case.kind == kind and label in (None, case.label)), None)


def _label_page(entry: Explanation) -> str:
    examples = _examples(entry.valid, entry.invalid, entry.label)
    return _page(_wrapped(f"{entry.label}: {entry.rule}", "", "  "), _wrapped(entry.reason), *examples)


def _op_page(op: type[Op]) -> str:
    paragraphs = map(_wrapped, re.split(r"\n\s*\n", inspect.getdoc(op) or ""))
    return _page(op.name, *paragraphs, *_rules(op.label, op.constraints))


def _rules(owner: str, constraints: dict[str, Constraint]) -> list[str]:
    width = max((len(constraint.label) for constraint in constraints.values()), default=0)
    rows = [
        _wrapped(constraint.formula, f"  {constraint.label:{width}}  ", " " * (width + 4))
        for constraint in constraints.values()
    ]
    table = ["Inputs and constraints:\n" + "\n".join(rows)] if rows else []
    return [*table, *_examples(_example(owner, "valid"), _example(owner, "invalid"))]


def _examples(valid: str | None, invalid: str | None, label: str | None = None) -> list[str]:
    sections = [f"Valid:\n{_indented(valid)}"] if valid else []
    if invalid:
        found = [d for d in verify(invalid) if d.label == label or (label is None and d.severity == "error")]
        said = [f"line {d.line}: {d.severity}: {d.message} [{d.label}]" for d in found[:1]]
        said += [f"help: {d.help}" for d in found[:1] if d.help]
        sections += [f"Invalid:\n{_indented(invalid)}", "\n".join(_wrapped(line, "  ", "    ") for line in said)]
    return sections


def _page(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))


def _indented(program: str) -> str:
    return textwrap.indent(program.strip("\n"), "  ")


def _wrapped(text: str, first: str = "", rest: str | None = None) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, first, first if rest is None else rest, break_on_hyphens=False)
    return wrapper.fill(" ".join(text.split()))
