"""Peak memory, and how it and the time grow with the tensors."""

import operator
import tracemalloc

from jobs import least_times
from workloads import WORKLOADS


def peak_bytes(job, engine):
    """The arguments and all that a run allocates; and the arguments and results alone."""
    run, arguments = job.runner(engine=engine), sum(x.nbytes for x in job.arguments)
    run()
    tracemalloc.start()
    results = sum(x.nbytes for x in run())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return arguments + peak, arguments + results


def summary():
    shares, growths = {"fast": [], "numpy": []}, []
    for workload in WORKLOADS:
        small, large = workload.job(workload.size), workload.job(10 * workload.size)
        short, long = least_times(small.runner(), large.runner(), turns=5)
        growths.append(long / short)
        for engine, own in shares.items():
            own.append(operator.truediv(*peak_bytes(small, engine)))
    return (
        f"On the core workloads, peak memory is at most {max(shares['fast']):.2f} times inputs plus results, or "
        f"{max(shares['numpy']):.2f} without the extra.\nTen times the elements take "
        f"{min(growths):.0f} to {max(growths):.0f} times as long."
    )
