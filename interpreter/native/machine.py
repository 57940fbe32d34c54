"""Turns LLVM IR into code for this processor, and runs it on all cores. llvmlite is imported on first use."""

import _thread
import ctypes
import importlib
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from ...dialect.types import Array
from ..cores import cores, hand_off, wait_for
from .code import STOP

_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_CONTROL = ctypes.c_int64 * 32
_ATTRIBUTES = 'attributes #0 = { nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" }'
_SECONDS_A_THREAD = 1e-4  # less work does not pay for waking one
_SECONDS_UNINTERRUPTED = 0.02
_TURNS_A_THREAD = 16


class Host(NamedTuple):
    llvm: Any
    features: str
    vector_bytes: int
    converts_f16: bool

    @property
    def state_bytes(self) -> int:
        """Half of the vector registers."""
        return self.vector_bytes * (8 if self.vector_bytes == 32 else 16)


@cache
def host() -> Host:
    llvm = importlib.import_module("llvmlite.binding")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    vector_bytes = 64 if features.get("avx512f") else 32 if features.get("avx2") else 16
    is_arm = llvm.get_process_triple().startswith(("aarch64", "arm64"))
    return Host(llvm, features.flatten(), vector_bytes, is_arm or bool(features.get("f16c")))


def is_loaded() -> bool:
    return host.cache_info().currsize > 0


class Compiled:
    """A module whose `@main` takes a control block, the arrays' addresses, a number of units and how many a turn has.

    The first word of the control block counts the units that threads have taken.
    """

    def __init__(self, text: str) -> None:
        llvm = host().llvm
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(llvm.get_host_cpu_name(), host().features, opt=2, jit=True)
        module = llvm.parse_assembly(f"{text}\n{_ATTRIBUTES}")
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # The loops are vectorised as they are written. No instruction has a fast-math flag, so none is fused or moved.
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._main = _ENTRY(self._engine.get_function_address("main"))

    def launch(self, arrays: Sequence[Array], units: int, seconds: float) -> None:
        """`seconds` guesses the time on one core. Long work is left to other threads, so that this one hears Ctrl-C."""
        control, addresses = _CONTROL(), struct.pack(f"{len(arrays)}P", *[x.ctypes.data for x in arrays])
        threads = max(int(min(cores(), units, seconds / _SECONDS_A_THREAD)), 1)
        arguments = control, addresses, units, -(-units // (_TURNS_A_THREAD * threads))
        is_long = seconds > _SECONDS_UNINTERRUPTED
        if threads == 1 and not is_long:
            self._main(*arguments)
            return
        # Whatever happens to this thread, the memory lives as long as one of the others may touch it.
        held, has_ended = list(arrays), _thread.allocate_lock()
        has_ended.acquire()

        def work(lock: _thread.LockType, _: object) -> None:
            with lock:
                self._main(*arguments)
            with suppress(RuntimeError):  # another was first
                has_ended.release()

        locks = [_thread.allocate_lock() for _ in range(threads - (not is_long))]
        try:
            started = sum([hand_off(partial(work, lock, held)) for lock in locks])
            if is_long and started:
                wait_for([has_ended])
            else:
                self._main(*arguments)
            wait_for(locks)
        except BaseException:
            control[STOP // 8] = 1
            raise
        held.clear()  # a thread that starts only now finds no unit left
