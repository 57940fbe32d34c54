"""The `iree` backend: IREE's compiler for the host's CPU, and its runtime. A program is valid to it if it compiles."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from iree import runtime
from iree.compiler import api

from ...dialect.types import SCALAR_TYPES, TYPE_OF_DTYPE, Array
from .protocol import Answer, Request

VERSION = f"IREE {version('iree-base-compiler')}"

_FLAGS = (
    "--iree-input-type=stablehlo",
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",  # by default it changes the program's types
)
# The element types that IREE lays out as NumPy does. It packs those of under 8 bits.
_NAMES = {
    "i1": "BOOL_8",
    **{f"i{bits}": f"INT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"UINT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"complex<f{bits}>": f"COMPLEX_{2 * bits}" for bits in (32, 64)},
    "bf16": "BFLOAT_16",
    "f8E4M3FN": "FLOAT_8_E4M3_FN",
    "f8E4M3FNUZ": "FLOAT_8_E4M3_FNUZ",
    "f8E5M2": "FLOAT_8_E5M2",
    "f8E5M2FNUZ": "FLOAT_8_E5M2_FNUZ",
    "f8E8M0FNU": "FLOAT_8_E8M0_FNU",
}
_KNOWN = runtime.HalElementType.__members__
_CODES = {SCALAR_TYPES[name].dtype: int(_KNOWN[theirs]) for name, theirs in _NAMES.items() if theirs in _KNOWN}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


def answer(request: Request, folder: Path) -> Answer:
    if "interpreter.run_parallel" in request.text:
        return Answer("unsupported", "IREE runs no grid of processes on the CPU")
    binary = _compiled(request.text)
    if binary is None:
        return Answer("rejected")  # it has printed why
    if request.arguments is None:
        return Answer("done")
    if unfit := [array for array in request.arguments if array.dtype not in _CODES]:
        return Answer("unsupported", f"cannot pass {TYPE_OF_DTYPE[unfit[0].dtype]} to IREE's runtime")
    try:
        return _execute(binary, request.arguments)
    except (RuntimeError, ValueError, IndexError) as error:  # the binding makes one of these of each status
        return Answer("crash", f"compiled, but failed to run: {str(error).partition(chr(10))[0]}")


def _compiled(text: str) -> bytes | None:
    session, output = api.Session(), api.Output.open_membuffer()
    session.set_flags(*_FLAGS)
    invocation = session.invocation()
    invocation.enable_console_diagnostics()
    source = api.Source.wrap_buffer(session, text.encode() + b"\0", buffer_name="<stdin>")
    if not (invocation.parse_source(source) and invocation.execute()):
        return None
    invocation.output_vm_bytecode(output)
    return bytes(output.map_memory())


def _execute(binary: bytes, arguments: Sequence[Array]) -> Answer:
    config = runtime.Config("local-sync")
    module = runtime.VmModule.copy_buffer(config.vm_instance, binary)
    context = runtime.VmContext(config.vm_instance, [*config.default_vm_modules, module])
    inputs, outputs = runtime.VmVariantList(len(arguments)), runtime.VmVariantList(1)
    for array in arguments:
        inputs.push_ref(_on_device(array, config.device))
    context.invoke(module.lookup_function("main"), inputs, outputs)
    views = [outputs.get_as_object(i, runtime.HalBufferView) for i in range(len(outputs))]
    if any(int(view.element_type) not in _DTYPES for view in views):
        return Answer("unsupported", "cannot read a result of this element type from IREE's runtime")
    return Answer("done", results=tuple(map(_on_host, views)))


def _on_device(array: Array, device: Any) -> Any:
    """As bare bytes, since the buffer protocol has no bf16 or f8."""
    data = np.frombuffer(array.tobytes() or b"\0", np.uint8)
    memory = runtime.MemoryType.DEVICE_LOCAL | runtime.MemoryType.HOST_VISIBLE
    buffer = device.allocator.allocate_buffer_copy(memory, runtime.BufferUsage.DEFAULT, device, data)
    return runtime.HalBufferView(buffer, array.shape, _CODES[array.dtype])


def _on_host(view: Any) -> Array:
    shape, dtype = tuple(view.shape), _DTYPES[int(view.element_type)]
    if 0 in shape:
        return np.empty(shape, dtype)
    data: Array = view.map().asarray([view.byte_length], np.dtype(np.uint8))
    return data.copy().view(dtype).reshape(shape)
