"""The phrases from which constraints are built. Each yields what is wrong, and nothing if it holds.

A `?` stands for any size, so a predicate fails only if no size could satisfy it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ..dialect.diagnostics import abbreviated, counted
from ..dialect.program import Region
from ..dialect.types import (
    ElementType,
    FunctionType,
    QuantizedType,
    Shape,
    Size,
    TensorType,
    TupleType,
    Type,
    scalar_tensor,
    shape_text,
)
from .constraints import Finding, Findings, Unevaluable


def listed(values: Iterable[object]) -> str:
    return abbreviated(f"[{', '.join(map(str, values))}]", 80)


def numbered(name: str, tensors: Sequence[TensorType]) -> dict[str, TensorType]:
    return {f"{name}[{i}]": tensor for i, tensor in enumerate(tensors)}


def dim(tensor: TensorType, axis: int) -> Size:
    if not 0 <= axis < tensor.rank:
        raise Unevaluable
    return tensor.shape[axis]


def sizes_differ(one: Size, other: Size) -> bool:
    return one is not None and other is not None and one != other


def merged(shapes: Iterable[Shape]) -> Shape | None:
    """All that the shapes say of the one shape that they stand for, or None if there is no such shape."""
    result, *others = shapes
    for shape in others:
        if shape != result:
            if len(shape) != len(result) or any(map(sizes_differ, shape, result)):
                return None
            result = tuple(size if known is None else known for size, known in zip(shape, result, strict=True))
    return result


def common_shape(tensors: Sequence[TensorType]) -> Shape:
    """The shape of tensors that another constraint requires to have the same one."""
    shape = merged(tensor.shape for tensor in tensors) if tensors else None
    if shape is None:
        raise Unevaluable
    return shape


def are_compatible(one: Type, other: Type) -> bool:
    """Whether the types are equal for some size of each `?`."""
    if isinstance(one, TensorType) and isinstance(other, TensorType):
        return one.element == other.element and merged([one.shape, other.shape]) is not None
    if isinstance(one, TupleType) and isinstance(other, TupleType):
        return all_compatible(one.elements, other.elements)
    return one == other


def all_compatible(some: Sequence[Type], others: Sequence[Type]) -> bool:
    return len(some) == len(others) and all(map(are_compatible, some, others))


def baseline(element: ElementType) -> object:
    """The standard's `baseline_element_type`: all but the scales and zero points."""
    if isinstance(element, QuantizedType):
        return element.storage, element.expressed, element.min, element.max, element.dimension
    return element


def is_unique(name: str, values: Sequence[int]) -> Findings:
    if len(set(values)) != len(values):
        repeated = next(value for value, count in Counter(values).items() if count > 1)
        yield f"{name} {listed(values)} holds {repeated} more than once"


def is_sorted(name: str, values: Sequence[int]) -> Findings:
    if any(earlier > later for earlier, later in pairwise(values)):
        yield Finding(f"{name} {listed(values)} is not in ascending order")


def are_positive(name: str, values: Sequence[int]) -> Findings:
    if faulty := [value for value in values if value <= 0]:
        yield f"{name} {listed(values)} holds {faulty[0]}, but each entry must be above 0"


def are_axes(name: str, axes: Sequence[int], owner: str, rank: int) -> Findings:
    if faulty := [axis for axis in axes if not 0 <= axis < rank]:
        which = ", ".join(map(str, faulty[:8]))
        verb = "is not an axis" if len(faulty) == 1 else "are not axes"
        yield f"{name} {listed(axes)} holds {which}, which {verb} of the rank-{rank} {owner}"


def is_axis(name: str, axis: int, owner: str, rank: int) -> Findings:
    if not 0 <= axis < rank:
        yield f"{name} {axis} is not an axis of the rank-{rank} {owner}"


def has_one_per_axis(name: str, values: Sequence[object], owner: str, rank: int) -> Findings:
    if len(values) != rank:
        yield f"{name} {listed(values)} has {counted(len(values), 'value')}, but the {owner} has rank {rank}"


def have_same_shape(tensors: Mapping[str, TensorType]) -> Findings:
    shape = merged(tensor.shape for tensor in tensors.values()) if tensors else ()
    if shape is None:
        shapes = ", ".join(f"{name} is {shape_text(tensor.shape)}" for name, tensor in tensors.items())
        yield f"the shapes must be the same, but {abbreviated(shapes, 300)}"
        return
    for name, tensor in tensors.items():
        if tensor.shape != shape and _exceeds_bounds(shape, tensor):
            yield f"the shapes must be the same, but {name} is {tensor}, whose bounds do not admit {shape_text(shape)}"


def _exceeds_bounds(shape: Shape, tensor: TensorType) -> bool:
    return any(bound is not None and (size or 0) > bound for size, bound in zip(shape, tensor.bounds, strict=True))


def have_same_element(tensors: Mapping[str, TensorType], *, up_to_baseline: bool = False) -> Findings:
    elements = [(name, tensor.element) for name, tensor in tensors.items()]
    for name, element in elements[1:]:
        first_name, first = elements[0]
        if baseline(element) != baseline(first) if up_to_baseline else element != first:
            hint = None
            if element.kind == first.kind == "quantized":
                hint = "only scales and zero points may differ" if up_to_baseline else _EXACT_QUANTIZED_TYPES
            yield Finding(f"{name} has elements of {element}, but {first_name} has {first}", hint)
            return


_EXACT_QUANTIZED_TYPES = "scale and zero point are part of the type; stablehlo.uniform_quantize changes them"


def has_shape(name: str, tensor: TensorType, shape: Shape) -> Findings:
    """For a result whose shape the inputs imply."""
    if merged([tensor.shape, shape]) is None:
        message = f"{name} has shape {shape_text(tensor.shape)}, but the inputs give {shape_text(shape)}"
        yield Finding(message, f"write {tensor.with_shape(shape)}" if all((size or 0) >= 0 for size in shape) else None)
    elif tensor.shape != shape and _exceeds_bounds(shape, tensor):
        yield f"{name} is {tensor}, whose bounds do not admit the {shape_text(shape)} that the inputs give"


def has_element(name: str, tensor: TensorType, element: ElementType, source: str) -> Findings:
    """For a result whose element type the inputs imply."""
    if tensor.element != element:
        message = f"{name} has elements of {tensor.element}, but {source} is {element}"
        yield Finding(message, f"write {TensorType(tensor.shape, element)}")


def has_scalar_type(name: str, region: Region, inputs: Sequence[ElementType], output: ElementType) -> Findings:
    wanted = FunctionType(tuple(map(scalar_tensor, inputs)), (scalar_tensor(output),))
    if region.type != wanted:
        yield Finding(f"{name} has type {region.type}", f"give it the type {wanted}")
