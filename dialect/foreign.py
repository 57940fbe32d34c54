"""Name the formats that people mistake for StableHLO text."""

import re

_HLO = re.compile(r"(?:\s|//[^\n]*+)*+(?:HloModule\b|ENTRY\b)")
_FORMATS = {
    "ML\xefR": "this is MLIR bytecode, not text. Print it as text with `stablehlo-opt FILE`, or with "
    "`stablehlo-translate --deserialize FILE` if it is a portable artifact",
    "\x93NUMPY": "this is a NumPy array, not a program. Pass arrays with --input",
    "PK\x03\x04": "this is a zip archive, such as a .npz, not a program. Pass arrays with --input",
    "\x1f\x8b": "this file is compressed with gzip. Decompress it first",
}


def foreign_format(text: str) -> str | None:
    """What to tell the user if this is not StableHLO text at all. Binary files come decoded as Latin-1."""
    for magic, advice in _FORMATS.items():
        if text.startswith(magic):
            return advice
    if _HLO.match(text):
        return (
            "this is HLO text, not StableHLO. In JAX, `jax.jit(f).lower(*args).as_text()` gives StableHLO; "
            "XLA's `hlo-translate --hlo-to-mlir FILE` converts a file"
        )
    if "\0" in text[:1024]:
        return "this is a binary file, not StableHLO text. In JAX, `exported.mlir_module()` gives an export's text"
    return None
