"""MLIR's own parser and StableHLO's verifier, in this process. They can crash on an invalid op, so give them none."""

from functools import cache

import pytest


@cache
def _context():
    from qreduce.files.translator import context

    made = context()
    made.allow_unregistered_dialects = True
    made.enable_multithreading(False)
    return made


def reprinted(text, **options):
    """As MLIR prints it."""
    ir = pytest.importorskip("jaxlib.mlir.ir")
    return ir.Module.parse(text, _context()).operation.get_asm(**options)


def refusal(text):
    """Why MLIR does not take the text, or nothing if it does."""
    ir = pytest.importorskip("jaxlib.mlir.ir")
    try:
        ir.Module.parse(text, _context())
    except ir.MLIRError as error:
        return str(error)
    return ""
