"""The edit that gives an op the result types which its operands fix, where no use has to change."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice, product

from ..dialect.diagnostics import Diagnostic, Edit
from ..dialect.places import result_type_spans
from ..dialect.program import Region, Value
from ..dialect.types import I1, UNKNOWN, Shape, TensorType, Type
from ..spec.constraints import Unevaluable
from ..spec.op import Op

_MOST_TRIALS = 64
_SHAPE = re.compile(r"tensor<(?:\s*+(?:[0-9]++|\?)\s*+x)*+")


def stated_types(function: Region) -> dict[Value, set[Type]]:
    """The types with which each value is used."""
    stated = defaultdict(set)
    for operation in function.walk():
        for value, type in zip(operation.operands, operation.operand_types, strict=True):
            if type is not UNKNOWN:
                stated[value].add(type)
    return stated


def with_right_types(faults: list[Diagnostic], op: Op, stated: Mapping[Value, set[Type]]) -> list[Diagnostic]:
    """The first error gets the edits, if just one choice of result types makes the op and its uses valid."""
    first = next((fault for fault in faults if fault.severity == "error"), None)
    if first is None or first.label in ("invalid-type", "unknown-attribute"):
        return faults
    choices = [_choices(op, i, stated.get(result, set())) for i, result in enumerate(op.operation.results)]
    trials = list(islice(product(*choices), _MOST_TRIALS + 1))
    right = [types for types in trials[:_MOST_TRIALS] if types != op.result_types and _is_valid(op, types)]
    if len(right) != 1 or len(trials) > _MOST_TRIALS:
        return faults
    spans = result_type_spans(op.program, op.operation)
    if len(spans) != len(op.result_types):
        return faults
    rows = zip(spans, op.result_types, right[0], strict=True)
    edits = tuple(_edit(op.program.source.text, span, old, new) for span, old, new in rows if new != old)
    return [replace(fault, _edits=edits) if fault is first else fault for fault in faults]


def _edit(text: str, span: tuple[int, int], old: Type, new: Type) -> Edit:
    """Where only the shape is wrong, the element type keeps the author's alias or digits."""
    written, right = _SHAPE.match(text, *span), _SHAPE.match(str(new))
    if written and right and _SHAPE.sub("", str(new)) == _SHAPE.sub("", str(old)):
        return Edit(*span, right[0] + text[written.end() : span[1]])
    return Edit(*span, str(new))


def _choices(op: Op, index: int, stated: set[Type]) -> list[Type]:
    own = op.result_types[index]
    if stated or not isinstance(own, TensorType):
        return [own] if not stated else list(stated) if len(stated) == 1 else []
    nearby = [*op.operand_types, *(type for region in op.operation.regions for type in region.type.outputs)]
    elements = dict.fromkeys([own.element, I1, *(type.element for type in nearby if isinstance(type, TensorType))])
    found: list[Type] = [TensorType(shape, element) for shape in _shapes(op, index, own) for element in elements]
    if len(op.result_types) == 1:  # where the op leaves the element type open, the author's stays
        kept: list[Type] = [own.with_shape(shape) for shape in _shapes(op, index, own)]
        return kept if any(_is_valid(op, (type,)) for type in kept) else found
    return found


def _shapes(op: Op, index: int, own: TensorType) -> list[Shape]:
    """An op works its shapes out on the assumption that its other constraints hold, which here they may not."""
    try:
        shapes = op.result_shapes()
    except (Unevaluable, ArithmeticError, LookupError, TypeError, ValueError):
        shapes = []
    shape = shapes[index] if len(shapes) == len(op.result_types) else own.shape
    return [tuple(shape)] if all(0 <= (size or 0) < 1 << 63 for size in shape) else []


def _is_valid(op: Op, types: tuple[Type, ...]) -> bool:
    results = [replace(result, type=new) for result, new in zip(op.operation.results, types, strict=True)]
    changed = type(op)(replace(op.operation, results=results), op.program, op.grid)
    return all(finding.severity != "error" for _, finding in changed.violations())
