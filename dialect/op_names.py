"""What the reader must know of an op before the specification sees it: which name it has, and which syntax."""

from collections.abc import Container

SHORT_NAMES = {
    **{name: f"func.{name}" for name in ("return", "call", "call_indirect", "constant")},
    **{name: f"builtin.{name}" for name in ("module", "unrealized_conversion_cast")},
}
_WITHOUT_SYNTAX = """all_gather all_reduce all_to_all async_done async_start batch_norm_grad batch_norm_inference
    batch_norm_training case collective_broadcast collective_permute collective_reduce cross-replica-sum dynamic_conv
    dynamic_gather gather if infeed map outfeed recv reduce_scatter reduce_window scatter select_and_scatter send sort
    torch_index_select triangular_solve"""
GENERIC_ONLY = frozenset(f"stablehlo.{name}" for name in _WITHOUT_SYNTAX.split())

_KNOWN_DIALECTS = ("stablehlo.", "func.", "builtin.", "chlo.", "mhlo.", "check.", "sdy.", "interpreter.")
_CONSTANTS = "arith.constant chlo.constant sdy.constant util.unfoldable_constant flow.tensor.constant"
_TWINS = {
    **dict.fromkeys([*_CONSTANTS.split(), "flow.tensor.dynamic_constant"], "stablehlo.constant"),
    **{
        f"mhlo.{name}": f"chlo.{name}"
        for name in ["acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "mulhi", "sinh"]
    },
    **{name: name for name in ("mhlo.async_start", "mhlo.async_done")},  # they call a function; StableHLO's do not
    "util.optimization_barrier": "stablehlo.optimization_barrier",
    "tensor.cast": "stablehlo.convert",
}


def is_known_dialect(name: str) -> bool:
    return name.startswith(_KNOWN_DIALECTS)


def twin_name(name: str, with_syntax: Container[str]) -> str:
    """The op that does the same under a name that qreduce knows, or else the name itself."""
    if name.startswith("mhlo.") and name not in _TWINS:
        twin = "stablehlo" + name.removeprefix("mhlo")
        return twin if twin in with_syntax or twin in GENERIC_ONLY else name
    return _TWINS.get(name, name)
