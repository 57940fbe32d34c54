"""Times `bisect` on a whole model beside one plain run of the backend: `bisecting.py BACKEND MODEL [int8]`."""

import sys
import time

import models

import qreduce
from qreduce.conformance.backends.opening import opened
from qreduce.conformance.backends.protocol import Request


def main(backend, model, element="f32"):
    """Both times include starting the backend and compiling."""
    job = getattr(models, model)(element == "int8")
    module = qreduce.lower(job.text) if element == "int8" else qreduce.parse(job.text)
    request = Request(str(module), tuple(job.arguments))
    start = time.perf_counter()
    with opened(backend, 1, 600) as worker:
        (answer,) = worker.ask([request])
    middle = time.perf_counter()
    report = qreduce.bisect(module, *job.arguments, backend=backend)
    print(report)
    print(f"plain run ({answer.status}): {middle - start:.1f} s, bisect: {time.perf_counter() - middle:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
