"""Keeps OpenBLAS on the thread that calls it. Its own threads spin long after a call, and take the cores from ours."""

import _thread
import ctypes
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_in_use = _thread.allocate_lock()


@cache
def _controls() -> tuple[Callable[[], int], Callable[[int], object]] | None:
    """As NumPy's wheels name them."""
    try:
        library = ctypes.PyDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
        return library.scipy_openblas_get_num_threads64_, library.scipy_openblas_set_num_threads64_
    except (ImportError, OSError, AttributeError):
        return None


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """It gives the number of threads that BLAS had, and gets back afterwards; or 1 if it stays as it is."""
    if (controls := _controls()) is None or _in_use.locked():
        yield 1
        return
    with _in_use:
        threads = controls[0]()
        try:
            controls[1](1)
            yield threads
        finally:
            controls[1](threads)
