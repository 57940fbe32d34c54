"""How quickly qreduce reads and starts: `python benchmarks/reading.py`. Each time is the least CPU time of five."""

import math
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jobs
from tabulate import tabulate

import qreduce

EXAMPLES = Path(__file__).parents[1] / "examples"
TYPE = "tensor<64x64xf32>"


def cpu_time():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


least_times = partial(jobs.least_times, turns=5, seconds=math.inf, clock=cpu_time)


def lint(program):
    assert not [found for found in qreduce.verify(program) if found.severity == "error"]


def elementwise_chain(count):
    ops = "".join(f"%{i + 1} = stablehlo.add %{i}, %0 : {TYPE}\n" for i in range(count))
    return f"func.func @main(%0: {TYPE}) -> {TYPE} {{\n{ops}return %{count} : {TYPE}\n}}"


def examples_repeated(times):
    return "// -----\n".join([path.read_text("utf-8") for path in sorted(EXAMPLES.glob("*.mlir"))] * times)


def op_rate(name, small, large):
    ops = sum(line.lstrip().startswith(("%", '"')) for line in str(qreduce.parse(large)).split("\n"))
    short, long = least_times(lambda: lint(small), lambda: lint(large))
    return name, f"{ops / long:,.0f} ops a second; ten times the text takes {long / short:.1f} times as long"


def hex_constant(folder):
    digits = os.urandom(50_000_000).hex()
    path = Path(folder, "constant.mlir")
    path.write_text(f'func.func @f() {{ %c = stablehlo.constant dense<"0x{digits}"> : tensor<50000000xi8>\n return }}')
    ours, plain = least_times(lambda: lint(path), lambda: bytes.fromhex(digits))
    return "A file with a 100 MB hex constant", f"{ours:.2f} s, {ours / plain:.1f} times bytes.fromhex"


def start_up():
    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    linting = python("-m", "qreduce", "lint", EXAMPLES / "reduce.mlir")
    ours, plain = least_times(linting, python("-c", "import numpy, lark, ml_dtypes"))
    return "qreduce lint of a small file", f"{ours:.2f} s, {ours / plain:.1f} times importing numpy, lark and ml_dtypes"


def table():
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            op_rate("A chain of elementwise ops", elementwise_chain(2000), elementwise_chain(20_000)),
            op_rate("The examples, as many programs in one file", examples_repeated(20), examples_repeated(200)),
            hex_constant(folder),
            start_up(),
        ]
    return ("Job", "Measured"), rows


if __name__ == "__main__":
    headers, rows = table()
    print(tabulate(rows, headers, tablefmt="github"))
