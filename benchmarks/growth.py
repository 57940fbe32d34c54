"""Peak memory, and how it and the time grow with the tensors."""

import tracemalloc

from jobs import least_times
from workloads import WORKLOADS


def peak_bytes(job):
    """The arguments and all that a run allocates; and the arguments and results alone."""
    run, arguments = job.runner(), sum(x.nbytes for x in job.arguments)
    run()
    tracemalloc.start()
    results = sum(x.nbytes for x in run())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return arguments + peak, arguments + results


def table():
    rows = []
    for workload in WORKLOADS:
        small, large = workload.job(workload.size), workload.job(10 * workload.size)
        (peak, own), (large_peak, _) = peak_bytes(small), peak_bytes(large)
        short, long = least_times(small.runner(), large.runner(), turns=5)
        rows.append([workload.name, f"{peak / own:.2f}", f"{long / short:.1f}", f"{large_peak / peak:.1f}"])
    return ["Workload", "peak / (inputs + results)", "time at 10 times the size", "peak at 10 times the size"], rows
