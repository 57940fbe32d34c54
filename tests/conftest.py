import gc
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

# Hundreds of tests start the command, and each would compile it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Workers inherit these. glibc would give each large temporary back to the system, and fault its pages in again.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 << 20))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 << 20))
# The workers already fill the cores, and each new process would start BLAS threads that spin.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.register_profile("thorough", parent=settings.get_profile("seeded"), derandomize=False, max_examples=3000)
settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_sessionstart():
    # Hypothesis parses every loaded file for constants to draw. That takes seconds in each worker, and makes a seed's
    # examples depend on which tests ran before.
    if settings().derandomize:
        with suppress(ImportError):  # it is private
            from hypothesis.internal.conjecture import providers

            providers.is_local_module_file = lambda path: False
    gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests stay to the end
