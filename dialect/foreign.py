"""Name the formats that people mistake for StableHLO text."""

import re

_FILE_NAME = re.compile(r"(?!//)[^\n{}]{1,1000}\.mlir")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")
_HOW_TO_LOWER = "In JAX, `jax.jit(f).lower(*args).as_text()` gives StableHLO"
_FORMATS = {
    "ML\xefR": "this is MLIR bytecode in a str. Pass it as bytes",
    "\x93NUMPY": "this is a NumPy array, not a program. Pass arrays with --input",
    "PK\x03\x04": "this is a zip archive, such as a .npz, not a program. Pass arrays with --input",
    "\x1f\x8b": "this file is compressed with gzip. Decompress it first",
    "{ lambda ": f"this is a jaxpr, not StableHLO. {_HOW_TO_LOWER}",
}


def foreign_format(text: str) -> str | None:
    """What to tell the user if this is not StableHLO text at all. Binary files come decoded as Latin-1."""
    for magic, advice in _FORMATS.items():
        if text.startswith(magic):
            return advice
    if _FILE_NAME.fullmatch(text):
        return "this is the name of a file, not its text. In Python, pass a pathlib.Path to read a file"
    head = text[:1024]
    if 50 * len(_CONTROL.findall(head)) > len(head):
        return "this is a binary file, not StableHLO text. In JAX, `exported.mlir_module()` gives an export's text"
    return None
