"""HLO text as StableHLO. XLA converts it, and leaves ops of its own, which are rewritten here. Runs in the worker."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxlib import _hlo, _jax
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import chlo, stablehlo

from ..dialect.errors import InputError

_ELIDED = "qreduce.elided"
_DOTS = re.compile(r'"(?:[^"\\]|\\.)*+"|//[^\n]*+|/\*.*?\*/|(constant\(\s*\{\s*\.\.\.\s*\}\s*\))|(\.\.\.)', re.DOTALL)
_COMPUTATION = re.compile(r"\bHloModule\b|\bENTRY\b|^[^=\n]*\{", re.MULTILINE)
_FAULT = re.compile(r"was parsing ([0-9]+):([0-9]+): error: (.*[^:\n])$", re.MULTILINE)
_GRID = {"replica_count": "mhlo.num_replicas", "num_partitions": "mhlo.num_partitions"}
_TILES = re.compile(r"\{[0-9,]*:[^{}]*T\(")
_IN_CHLO = ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh")


def stablehlo_of(text: str) -> Any:
    """A module of the current context. An invalid program is given as text, for qreduce's verifier to explain."""
    # XLA gives its own all_to_all the mesh axes of the wrong dialect.
    converted = re.sub(r'"mhlo\.all_to_all".*', lambda op: op[0].replace("#stablehlo.", "#mhlo."), _converted(text))
    try:
        module = ir.Module.parse(converted)
    except ir.MLIRError:
        return converted
    for key, attribute in _GRID.items():
        if found := re.search(rf"^\s*HloModule\b.*\b{key}=([0-9]{{1,9}})\b", text, re.MULTILINE):
            module.operation.attributes[attribute] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), int(found[1]))
    # XLA keeps a function for each reducer and each fusion, beside the region that it has made of it.
    passmanager.PassManager.parse("builtin.module(symbol-dce)").run(module.operation)
    has_tiles = _TILES.search(text) is not None
    for op in list(_inner_first(module.operation)):
        rewrite = _REWRITES.get(op.name)
        if rewrite is None or (rewrite is _bitcast and has_tiles):
            continue
        with ir.InsertionPoint(op), op.location:
            values = rewrite(op)
        if values is not None:
            _replace(op.results, values)
            op.erase()
    for op in list(_inner_first(module.operation)):
        if op.name == "mhlo.async_start" and not list(op.result.uses):
            op.erase()
    return module


def _converted(text: str) -> str:
    text = _DOTS.sub(_without_dots, text) if "..." in text else text
    if not _COMPUTATION.search(text) and len(text.strip().splitlines()) > 1:
        text = f"ENTRY main {{ {text}\n}}"
    if _COMPUTATION.search(text) and "HloModule" not in text:
        text = f"HloModule pasted {text}"
    try:
        proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        return str(_jax.mlir.xla_computation_to_mlir_module(_hlo.XlaComputation(proto)))
    except (RuntimeError, ValueError) as error:
        fault = _FAULT.search(str(error))
        reason = f"line {fault[1]}, column {fault[2]}: {fault[3]}" if fault else " ".join(str(error).split())
        raise InputError(reason) from None


def _without_dots(found: re.Match[str]) -> str:
    """XLA's parser would fill a constant that was printed as `{...}` with numbers of its own."""
    if found[2]:
        line = found.string.count("\n", 0, found.start()) + 1
        raise InputError(f"line {line}: `...` stands for something that was left out; print the module in full")
    return f'custom-call(), custom_call_target="{_ELIDED}"' if found[1] else found[0]


def _inner_first(op: Any) -> Iterator[Any]:
    for inner in (inner.operation for region in op.regions for block in region for inner in block.operations):
        yield from _inner_first(inner)
        yield inner


def _replace(old: Sequence[Any], new: Sequence[Any]) -> None:
    for value, replacement in zip(old, new, strict=True):
        value.replace_all_uses_with(replacement)


def _custom_call(op: Any) -> list[Any] | None:
    target = op.attributes["call_target_name"].value
    if target == _ELIDED:
        return [stablehlo.constant(ir.Attribute.parse(f"dense_resource<__elided__> : {op.result.type}"))]
    if target == "TopK" and isinstance(op.result.type, ir.TupleType):  # what XLA's CPU compiler makes of topk
        return [stablehlo.tuple(list(chlo.top_k(op.operands[0], op.result.type.get_type(0).shape[-1])))]
    return None


def _fusion(op: Any) -> list[Any] | None:
    body = op.regions[0].blocks[0]
    *steps, end = body.operations
    ends = [(body.arguments, op.operands), (end.operands, op.results)]
    if any([value.type for value in inner] != [value.type for value in outer] for inner, outer in ends):
        return None
    _replace(body.arguments, op.operands)
    for step in steps:
        step.move_before(op)
    return list(end.operands)


def _bitcast(op: Any) -> list[Any] | None:
    """The same memory under another shape and layout. A layout lists the axes from minor to major."""
    value, source, target = op.operands[0], op.operands[0].type, op.result.type
    if not all(key in op.attributes for key in ("source_layout", "result_layout")):
        return None
    if math.prod(source.shape) != math.prod(target.shape):
        return None
    before, after = (_major_to_minor(op.attributes[key]) for key in ("source_layout", "result_layout"))
    if source.element_type != target.element_type:
        if getattr(source.element_type, "width", 0) != getattr(target.element_type, "width", None):
            return None
        value = stablehlo.bitcast_convert(ir.RankedTensorType.get(source.shape, target.element_type), value)
    in_memory = ir.RankedTensorType.get([target.shape[axis] for axis in after], target.element_type)
    value = stablehlo.reshape(in_memory, _transposed(value, before))
    return [_transposed(value, [after.index(axis) for axis in range(len(after))])]


def _major_to_minor(layout: Any) -> list[int]:
    return [int(axis) for axis in re.findall(r"[0-9]+", str(layout).partition(":")[0])][::-1]


def _transposed(value: Any, axes: list[int]) -> Any:
    return value if axes == sorted(axes) else stablehlo.transpose(value, axes)


def _top_k(op: Any) -> list[Any] | None:
    is_largest = "largest" not in op.attributes or op.attributes["largest"].value
    return list(chlo.top_k(op.operands[0], op.attributes["k"])) if is_largest else None


def _async_done(op: Any) -> list[Any] | None:
    """XLA makes a function of the work that was started, and here it is called."""
    start = op.operands[0].owner
    if getattr(start, "name", None) != "mhlo.async_start":
        return None
    callee = {"callee": start.attributes["called_computation"]}
    return list(ir.Operation.create("func.call", list(op.results.types), list(start.operands), callee).results)


def _all_to_all(op: Any) -> list[Any] | None:
    """Without axes, operand i goes to member i of the group. That is a split of the operands' stack."""
    if "split_dimension" in op.attributes or len({str(value.type) for value in op.operands}) != 1:
        return None
    type, count = op.operands[0].type, len(op.operands)
    row = ir.RankedTensorType.get([1, *type.shape], type.element_type)
    stack = stablehlo.concatenate([stablehlo.reshape(row, value) for value in op.operands], 0)
    attributes = {key: op.attributes[key] for key in ("replica_groups", "channel_handle") if key in op.attributes}
    for key, number in {"split_dimension": 0, "concat_dimension": 0, "split_count": count}.items():
        attributes[key] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)
    mixed = ir.Operation.create(op.name, [stack.type], [stack], attributes).result
    rank = type.rank
    rows = [stablehlo.slice(mixed, [i] + [0] * rank, [i + 1, *type.shape], [1] * (rank + 1)) for i in range(count)]
    return [stablehlo.reshape(type, value) for value in rows]


def _dot(op: Any) -> list[Any] | None:
    """Only a dot_general has an algorithm."""
    if "algorithm" not in op.attributes:
        return None
    axes = f"lhs_contracting_dimensions = [{op.operands[0].type.rank - 1}], rhs_contracting_dimensions = [0]"
    attributes = {"dot_dimension_numbers": ir.Attribute.parse(f"#stablehlo.dot<{axes}>")}
    attributes["algorithm"] = op.attributes["algorithm"]
    return [ir.Operation.create("stablehlo.dot_general", [op.result.type], list(op.operands), attributes).result]


def _in_chlo(op: Any) -> list[Any]:
    return [getattr(chlo, op.name.removeprefix("mhlo."))(op.operands[0])]


_REWRITES: dict[str, Callable[[Any], list[Any] | None]] = {
    "stablehlo.custom_call": _custom_call,
    "stablehlo.dot": _dot,
    "mhlo.fusion": _fusion,
    "mhlo.bitcast": _bitcast,
    "mhlo.topk": _top_k,
    "mhlo.async_done": _async_done,
    "mhlo.all_to_all": _all_to_all,
    **dict.fromkeys(("mhlo.copy", "mhlo.add_dependency", "mhlo.domain"), lambda op: [op.operands[0]]),
    **{f"mhlo.{name}": _in_chlo for name in _IN_CHLO},
}
