"""How a table's rows become cases.

A row lists what it changes in its op's `call`. In its types, a capital letter stands for an element type: T for the
op's own, U for another, W for a wider one, E for the accumulator and R for the result's. A row may set these too.
If it leaves one open, it gives two cases: one with plain types, and one with quantized types.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from ..case import Case, Kind
from .programs import Call, program
from .tensors import Q8, Q32, Tensors, quantized, tensors

_FAMILIES = {
    "": {"T": "f32", "U": "i32", "W": "f64"},
    "_quantized": {"T": Q8, "U": quantized("i8", "0.25:-3"), "W": Q32},
}


class Row(NamedTuple):
    kind: Kind
    name: str
    note: str
    changes: Mapping[str, Any]
    also_breaks: str = ""
    tolerances: tuple[float, ...] = ()


Table: TypeAlias = Mapping[str, list[Row]]  # by short label. `explain` shows the first valid and invalid rows


def valid(name: str, note: str = "", /, **changes: object) -> Row:
    return Row("valid", name, note, changes)


def invalid(name: str, note: str = "", /, **changes: object) -> Row:
    """`also` names the labels that the row cannot avoid breaking as well."""
    also = str(changes.pop("also", ""))
    return Row("invalid", name, note, changes, also)


def value(name: str, note: str, results: Tensors, tolerances: tuple[float, ...] = (), /, **changes: object) -> Row:
    """Its operands and `results` are made by `data`."""
    return Row("value", name, note, {"results": results, "E": tensors(results)[0].element, **changes}, "", tolerances)


def cases(owner: str, call: Callable[..., Call], table: Table) -> Iterator[Case]:
    for short_label, rows in table.items():
        for row in rows:
            elements = {key: change for key, change in row.changes.items() if key.isupper()}
            template = call(**{key: change for key, change in row.changes.items() if key not in elements})
            seen = set()
            for suffix, family in _FAMILIES.items():
                filled = template.with_elements({"E": "T", "R": "E", **family, **elements})
                if (text := program(filled)) not in seen:
                    seen.add(text)
                    yield _case(owner, short_label, row._replace(name=row.name + suffix), filled, text)


def _case(owner: str, short_label: str, row: Row, call: Call, text: str) -> Case:
    arguments, expected = (
        tuple(array for process in zip(*(tensor.arrays for tensor in group), strict=True) for array in process)
        for group in (call.parameters.values(), call.returned.values())
    )
    return Case(
        label=f"{owner}_{short_label}",
        name=row.name,
        kind=row.kind,
        text=text,
        note=row.note,
        also_breaks=tuple(f"{owner}_{label}" for label in row.also_breaks.split()),
        arguments=arguments,
        expected=expected,
        tolerances=row.tolerances * (len(expected) // len(row.tolerances or [0])),
    )
