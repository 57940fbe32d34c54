"""The worker process in which jaxlib turns bytecode or HLO text into StableHLO text."""

import re
import sys
from contextlib import suppress
from typing import Any

import jaxlib.version
from jaxlib import _jax
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

from ..dialect.errors import InputError
from ..dialect.limits import GIB
from ..dialect.source import Source
from .formats import jaxlib_message
from .hlo import stablehlo_of
from .programs import REFUSED


def serve() -> None:
    """Reads the file from standard input, and writes the text to standard output."""
    format, memory, seconds = sys.argv[2:]
    _limit(DATA=int(memory) + 2 * GIB, CPU=int(seconds), CORE=0)  # jaxlib's own needs come on top
    try:
        text, status = translated(sys.stdin.buffer.read(), is_hlo=format == "HLO text"), 0
    except InputError as error:
        text, status = str(error), REFUSED
    except MemoryError:
        text, status = "it is corrupt, or needs more than --max-memory", REFUSED
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.exit(status)


def translated(data: bytes, *, is_hlo: bool) -> str:
    with context() as made:
        made.allow_unregistered_dialects = True
        modules = map(stablehlo_of, _parts(data.decode())) if is_hlo else [_from_bytecode(data, made)]
        texts = [each if isinstance(each, str) else each.operation.get_asm(enable_debug_info=True) for each in modules]
    return "\n// -----\n".join(texts)


def _parts(text: str) -> list[str]:
    """The modules of a lit test, each on the lines that it has in the file."""
    parts = ["\n" * text.count("\n", 0, start) + text[start:end] for start, end in Source(text, "").sections()]
    return [part for part in parts if re.sub(r"//.*", "", part).strip()] or [text]


def context() -> Any:
    """With every dialect that an exporter's StableHLO comes with."""
    made, registry = ir.Context(), ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    made.append_dialect_registry(registry)
    made.load_all_available_dialects()
    for register in (chlo.register_dialect, mhlo.register_mhlo_dialect, sdy.register_dialect):
        register(made)
    stablehlo.register_dialect(made)
    stablehlo.register_interpreter_dialect(made)
    stablehlo.register_stablehlo_passes()
    with made:  # jaxlib has no call that loads the quant dialect, but this pass depends on it
        passmanager.PassManager.parse("builtin.module(vhlo-legalize-to-stablehlo)").run(ir.Module.parse("").operation)
    return made


def _from_bytecode(data: bytes, context: Any) -> Any:
    try:
        module = ir.Module.parse(data)
        if any(op.operation.name.startswith("vhlo.") for op in module.body.operations):
            return _jax.mlir.deserialize_portable_artifact(data, context)
        return module
    except (ir.MLIRError, RuntimeError, ValueError) as error:
        causes = f"it is cut short, corrupt, invalid or newer than jaxlib {jaxlib.version.__version__}"
        raise InputError(f"{causes} ({jaxlib_message(error)})") from None


def _limit(**bounds: int) -> None:
    with suppress(ImportError):  # Windows has no such limits
        import resource

        for name, bound in bounds.items():
            kind = getattr(resource, f"RLIMIT_{name}")
            soft, hard = resource.getrlimit(kind)
            with suppress(ValueError, OSError, OverflowError):
                resource.setrlimit(kind, (bound if soft == resource.RLIM_INFINITY else min(bound, soft), hard))
