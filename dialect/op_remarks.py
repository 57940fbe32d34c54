"""What MLIR refuses in the way that a StableHLO op is written."""

from collections.abc import Iterator, Sequence

from .attributes import UNIT, Attribute, Dense
from .diagnostics import Edit
from .items import Dictionary, Item
from .printer import entry_text
from .program import Operation
from .remarks import Remark
from .spellings import FLAGS, mlir_attributes
from .types import SCALAR_TYPES, FunctionType, QuantizedType, TensorType

_WITH_WHOLE_SIGNATURE = """bitcast_convert broadcast broadcast_in_dim concatenate dot dynamic_broadcast_in_dim
    dynamic_iota dynamic_pad dynamic_reshape dynamic_slice dynamic_update_slice get_dimension_size is_finite pad
    real_dynamic_slice reshape transpose"""
_WHOLE_SIGNATURE = frozenset(f"stablehlo.{name}" for name in _WITH_WHOLE_SIGNATURE.split())
_RESULT_ONLY = ("stablehlo.iota", "stablehlo.replica_id", "stablehlo.partition_id")
_STORED = "MLIR wants a quantized constant in generic form, with its value as a {}"


def pretty_remarks(op: Operation, items: Sequence[Item]) -> Iterator[Remark]:
    kinds = [item.type for item in items[-4:]]
    if op.name == "stablehlo.constant":
        if kinds[-3:] == ["TENSOR_LITERAL", "COLON", "TYPE"] and (stored := _stored_type(op)):
            yield _quantized_constant(op, items, stored)
    elif kinds == ["COLON", "TYPE", "ARROW", "TYPE"] and op.name.startswith("stablehlo."):
        start, end = _span(items[-3])
        yield Remark("MLIR wants the operand's type in parentheses", (Edit(start, start, "("), Edit(end, end, ")")))
    elif kinds[-2:] == ["COLON", "TYPE"] and op.name in _WHOLE_SIGNATURE:
        start, type = items[-1].start_pos or 0, str(items[-1])
        edit = Edit(start, start, f"({', '.join([type] * len(op.operands))}) -> ")
        yield Remark(f"MLIR wants the operands' types and the result's after {op.name}", (edit,))
    elif kinds[-2:] == ["COLON", "TYPE"] and op.name.startswith("chlo.") and len(op.operands) == 1:
        start = items[-1].start_pos or 0
        yield Remark(f"MLIR wants `type -> type` after {op.name}", (Edit(start, start, f"{items[-1]} -> "),))
    elif kinds[-1:] == ["SIGNATURE"]:
        yield from _signature_remarks(op, items[-1])


def _signature_remarks(op: Operation, signature: Item) -> Iterator[Remark]:
    type: FunctionType = signature.value
    start, closing = signature.start_pos or 0, str(signature).find(") -> ")
    if op.name in _RESULT_ONLY and not type.inputs:
        yield Remark(f"MLIR wants only the result's type after {op.name}", (Edit(start, start + len("() -> "), ""),))
    elif op.name.startswith("chlo.") and len(type.inputs) == 1 and not op.attributes and not op.regions:
        edits = Edit(start, start + 1, ""), Edit(start + closing, start + closing + 1, "")
        yield Remark(f"MLIR wants no parentheses around the operand's type in {op.name}", edits)


def attribute_remarks(op: Operation, dictionaries: Sequence[Dictionary], text: str) -> Iterator[Remark]:
    spelt = mlir_attributes(op)
    for dictionary in dictionaries:
        for key in dictionary.value:
            value = op.attributes.get(key)
            if key == "value" and (stored := _stored_type(op)):
                start, end, _ = dictionary.span(key)
                colon = text.find(":", text.find(">", start, end), end)
                edits = (Edit(colon, end, f": {stored}"),) if "dense" in text[start : start + 100] else ()
                yield Remark(f"MLIR wants this value as a {stored}", edits, (start, len(key)))
            elif key != "value" and value is not None and (key in FLAGS or spelt.get(key) is not value):
                yield from _respelling(key, value, spelt.get(key), dictionary, text)


def _respelling(
    key: str, value: Attribute, spelt: "Attribute | None", dictionary: Dictionary, text: str
) -> Iterator[Remark]:
    start, end, following = dictionary.span(key)
    if spelt is None:
        before = len(text[dictionary.start_pos : start].rstrip()) + dictionary.start_pos - 1
        edit = Edit(start, following, "") if following > end else Edit(before + (text[before] != ","), end, "")
        yield Remark(f"MLIR has no `{key} = false`; the flag is there or not", (edit,), (start, len(key)))
    elif (spelt is UNIT) == text.endswith("true", start, end) if value is True else spelt is not value:
        entry = entry_text(key, spelt)
        yield Remark(f"MLIR wants this as `{entry}`", (Edit(start, end, entry),))


def _stored_type(op: Operation) -> TensorType | None:
    """The type that MLIR wants for the value of a quantized constant, if the text gives another."""
    value, type = op.attributes.get("value"), op.results[0].type if op.results else None
    if op.name != "stablehlo.constant" or not isinstance(value, Dense) or not isinstance(type, TensorType):
        return None
    element, written = type.element, value.type.element
    if not isinstance(element, QuantizedType) or not written.storage.is_integer or written.bits != element.bits:
        return None
    wanted = element.storage if element.is_spelt_ui else SCALAR_TYPES[f"i{element.bits}"]
    is_same = written == element or not isinstance(written, QuantizedType)
    return TensorType(value.type.shape, wanted) if is_same and written is not wanted else None


def _quantized_constant(op: Operation, items: Sequence[Item], stored: TensorType) -> Remark:
    name_end, literal, type = op.offset + op.length, items[-3].start_pos or 0, items[-1].start_pos or 0
    edits = [Edit(name_end, name_end, "()"), Edit(literal, literal, "{value = ")]
    if isinstance(attributes := items[0], Dictionary):
        edits[1] = Edit(attributes.parts[-1].start_pos, literal, ", value = " if attributes.value else "value = ")
    edits.append(Edit(type, type, f"{stored}}} : () -> "))
    return Remark(_STORED.format(stored), tuple(edits), (op.offset, op.length))


def _span(item: Item) -> tuple[int, int]:
    start = item.start_pos or 0
    return start, start + len(str(item))
