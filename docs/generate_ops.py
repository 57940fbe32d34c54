"""Writes docs/ops/ from spec/ and the conformance suite: `python docs/generate_ops.py`."""

import inspect
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import qreduce
from qreduce.conformance.case import Case
from qreduce.conformance.cases.folds import FOLDS
from qreduce.conformance.suite import SUBJECTS, cases_for
from qreduce.files.writing import replacing
from qreduce.spec import quantized_type
from qreduce.spec.attribute_fields import AttributeField, Flag, PerAxis
from qreduce.spec.constraints import Constraint
from qreduce.spec.op import Op
from qreduce.spec.reduction import Reduction
from qreduce.spec.registry import CORE_OPS
from qreduce.spec.signature import Field
from qreduce.spec.windows import Padding

FOLDER = Path(__file__).with_name("ops")

_NOTICE = "<!-- Written by docs/generate_ops.py. Change spec/ or conformance/cases/, and run that. -->"

# The cases that each page shows.
_EXAMPLES = {
    "reduce": ("c7-middle_axis", "c6-add_quantized_i8_in_i32", "c6-f32_to_f16"),
    "reduce_window": ("c15-max_pool", "c15-quantized_padding", "c15-padding_ignored"),
    "select_and_scatter": ("c11-overlapping", "c11-quantized_padding", "c9-accumulator_type"),
    "scatter": ("c24-window_partly_out_of_bounds", "c23-add_quantized_i8_in_i32", "c4-window_larger_than_the_input"),
    "all_reduce": ("c6-group_order", "c5-add_quantized_i8_in_i32", "c2-replica_is_left_out"),
    "reduce_scatter": ("c8-halves", "c7-add_quantized_i8_in_i32", "c8-not_split"),
    "batch_norm_training": ("c7-f32", "c7-quantized", "c3-size_of_another_axis"),
    "batch_norm_grad": ("c2-f32", "c3-grad_output_differs"),
    "batch_norm_inference": ("c7-f32", "c7-quantized", "c2-mean_is_wider"),
    "uniform_quantize": ("c2-ties_with_an_odd_zero_point", "c2-per_axis", "c2-wider_expressed_type"),
    "uniform_dequantize": ("c2-far_from_the_zero_point", "c2-per_axis", "c2-wider"),
    "quantized_type": ("c7-above_the_greatest",),
}

_QUANTIZED_TYPE = """\
A quantized element is a stored integer `q` that stands for the float `(q - zero_point) * scale`.
[uniform_quantize](uniform_quantize.md) and [uniform_dequantize](uniform_dequantize.md) convert between the two.

```text
!quant.uniform<i8:f32, 0.5:-3>             stored in i8, expressed in f32, scale 0.5, zero point -3
!quant.uniform<u8<1:255>:f16, 0.25:128>    storage_min is 1 and storage_max is 255
!quant.uniform<i8:f32:0, {0.5:-3, 2.0}>    per axis: a scale and a zero point for each slice of axis 0
```

Without a range, every value of the storage type is used. An omitted zero point is 0. Of the core ops, only the two
conversions take a per-axis type."""


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    sections = {f"{name}.md": _op_page(CORE_OPS[name]) for name in SUBJECTS if name in CORE_OPS}
    sections |= {"quantized_type.md": _type_page(), "README.md": _index()}
    return {name: "\n\n".join([_NOTICE, *parts]) + "\n" for name, parts in sections.items()}


def _index() -> list[str]:
    summaries = {name: _semantics(op)[0] for name, op in CORE_OPS.items()}
    summaries["quantized_type"] = "The element type `!quant.uniform`."
    folds = [(f"`{f.name}`", f"`{f.element}`", f"`{f.accumulator}`", f.note) for f in FOLDS]
    return [
        "# The core ops",
        _wrapped(
            "Each page gives an op's semantics, its constraints by label, and examples that run. A label is the op's "
            "name and the number that the StableHLO specification gives a constraint (`reduce_c6`) or an input "
            "(`reduce_i2`). `qreduce explain reduce_c6` shows a valid and an invalid program for one. "
            "[Decisions](../decisions.md) lists what qreduce does where the standard is silent."
        ),
        _table(("Page", "What it does"), [(f"[{name}]({name}.md)", summaries[name]) for name in SUBJECTS]),
        "## Arithmetic that every reduction is tested on",
        _wrapped(
            "The [conformance suite](../conformance.md) runs these on each of the six ops with a reducer, under the "
            "op's promotion label: `qreduce conform scatter_c23-add_i8_in_i32`."
        ),
        _table(("Case", "Input", "Accumulator", "What it shows"), folds),
    ]


def _op_page(op: type[Op]) -> list[str]:
    inputs = [
        (f"`{op.label}_{field.label}`", f"`{field.name}`", field.description, _default(field))
        for field in op.fields
        if field.label
    ]
    source = f"spec/ops/{op.label}.py"
    return [
        f"# {op.name}",
        *map(_wrapped, _semantics(op)),
        _wrapped(
            f"The literal definition is in [{source}](../../{source}). [Decisions](../decisions.md) has the default "
            "order of each op, and the rules of promotion and rounding."
        ),
        "## Inputs",
        _table(("Label", "Name", "Form", "If omitted"), inputs),
        "## Results",
        _table(("Name", "Form"), [(f"`{field.name}`", field.description) for field in op.result_fields]),
        *_constraints(op.constraints),
        *_examples(op.label),
        *_value_cases(op),
    ]


def _type_page() -> list[str]:
    constraints = _constraints(quantized_type.CONSTRAINTS)
    return ["# The quantized type", _QUANTIZED_TYPE, *constraints, *_examples("quantized_type")]


def _semantics(op: type[Op]) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.getdoc(op).split("\n\n")]


def _default(field: Field) -> str:
    if isinstance(field, Flag | PerAxis | Padding):
        return "false" if isinstance(field, Flag) else f"{int(isinstance(field, PerAxis))} for each axis"
    if not isinstance(field, AttributeField) or field.default is None:
        return ""
    return str(field.default) if isinstance(field.default, int) else "empty"


def _constraints(constraints: Mapping[str, Constraint]) -> list[str]:
    rows = [(f"`{rule.label}`", f"`{rule.formula}`", rule.reason) for key, rule in constraints.items() if key[0] == "c"]
    return ["## Constraints", _table(("Label", "Rule", "Why"), rows)]


def _examples(subject: str) -> list[str]:
    sections = ["## Examples"]
    for position, short_id in enumerate(_EXAMPLES[subject]):
        (case,) = cases_for([f"{subject}_{short_id}"])
        imports = ["import numpy as np", ""] * any(case.tolerances) + ["import qreduce", ""]
        lines = [*(imports if position == 0 else []), f'program = """\n{case.text}"""']
        sections += _running(case, lines) if case.kind == "value" else _refused(case, lines)
    return sections


def _running(case: Case, lines: list[str]) -> list[str]:
    lines = [*lines, *_assignment("arguments", [array.tolist() for array in case.arguments])]
    lines += _assignment("expected", [array.tolist() for array in case.expected])
    lines.append("results = qreduce.run(program, *arguments)")
    is_right = (
        "all(map(np.allclose, results, expected))"
        if any(case.tolerances)
        else "[result.tolist() for result in results] == expected"
    )
    return [_wrapped(case.note), _block("python", [*lines, f"assert {is_right}"])]


def _refused(case: Case, lines: list[str]) -> list[str]:
    (error,) = qreduce.verify(case.text)
    checks = ["(error,) = qreduce.verify(program)", f'assert error.label == "{case.label}"']
    said = [f"error: {error.message} [{error.label}]", *([f"  help: {error.help}"] if error.help else [])]
    lead = _wrapped(f"This program breaks `{case.label}`. {case.note}")
    return [lead, _block("python", lines + checks), _block("text", said)]


def _assignment(name: str, values: list) -> list[str]:
    first, *others = _literal(values, len(name) + 3)
    return [f"{name} = {first}", *others]


def _literal(values: list, indent: int) -> list[str]:
    """Lines as ruff lays them out, since it formats the manual's code too."""
    if indent + len(str(values)) < 120:
        return [str(values)]
    entries = ["\n".join(_literal(entry, indent + 4)) + "," for entry in values]
    return ["[", *textwrap.indent("\n".join(entries), "    ").splitlines(), "]"]


def _block(language: str, lines: Sequence[str]) -> str:
    return "\n".join([f"```{language}", *lines, "```"])


def _value_cases(op: type[Op]) -> list[str]:
    shared = {fold.name for fold in FOLDS}
    by_note: dict[str, list[str]] = {}
    for case in cases_for([op.label]):
        if case.kind == "value" and case.name not in shared:
            by_note.setdefault(case.note, []).append(f"`{case.id}`")
    lead = f"`qreduce conform {op.label}` runs valid and invalid programs for each label, and these value cases"
    if issubclass(op, Reduction):
        lead += ", beside the [arithmetic that all reductions share](README.md)"
    rows = [(", ".join(ids), note) for note, ids in by_note.items()]
    return ["## Conformance", _wrapped(f"{lead}."), _table(("Case", "What it shows"), rows)]


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        with replacing(FOLDER / name) as file:
            file.write(text.encode())


if __name__ == "__main__":
    main()
