"""Adapters for the pretty forms of StableHLO's rarer ops: transforms, random numbers, tokens and legacy ops."""

from .attributes import Attribute, DenseArray, Enum
from .errors import TextError
from .items import Cursor
from .pretty import Reader, adapter, plain_form, read_i64, short_signature
from .program import Operation
from .types import I64, FunctionType


def _enum(kind: str) -> tuple[str, Reader]:
    return kind, lambda items: Enum(kind, items.word())


def _sizes(items: Cursor) -> Attribute:
    return DenseArray(I64, items.integers())


def _flag(items: Cursor) -> Attribute:
    offset, word = items.offset, items.word()
    if word not in ("true", "false"):
        raise TextError(f"expected true or false, found '{word}'", offset)
    return word == "true"


plain_form("exp2 fma log2")
plain_form("broadcast", sizes=("broadcast_sizes", _sizes))
plain_form("cholesky", lower=("lower", _flag))
plain_form("einsum unary_einsum", config=("einsum_config", lambda items: str(items.expect("STRING").value)))
plain_form("fft", type=_enum("fft_type"), length=("fft_length", _sizes))
plain_form("rng", distribution=_enum("rng_distribution"))
plain_form("rng_bit_generator", algorithm=_enum("rng_algorithm"))
plain_form("set_dimension_size", dim=("dimension", read_i64))


@adapter("after_all", "create_token")
def _token(items: Cursor, op: Operation) -> FunctionType:
    op.operands = items.values()
    return short_signature(items, op)
