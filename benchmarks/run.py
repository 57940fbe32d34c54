"""Times qreduce beside NumPy, XLA CPU and the official interpreter, and checks the results. It needs qreduce[jax]."""

import argparse
import importlib.util
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from qreduce.files.writing import replacing

DOCS = Path(__file__).parents[1] / "docs"


def markdown(headers, rows):
    alignment = ["right" if re.fullmatch(r"[*0-9,.]+", cell) else "left" for cell in rows[0]]
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=alignment)


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "jaxlib"))
    hardware = f"{os.cpu_count()} virtual cores of {model[1] if model else platform.machine()}"
    return f"Measured on {hardware}, with {platform.system()}, Python {platform.python_version()}, {libraries}."


def sections(files):
    """Each part of the page by its name, as soon as it is measured. The chart goes into `files`."""
    import chart
    import cliffs
    import growth
    import peers
    import reading

    yield "machine", machine()
    times = peers.measure_all()
    files["performance.svg"] = chart.svg(peers.TOOLS, times)
    yield "workloads", markdown(*peers.table(times))
    yield "losses", peers.losses(times)
    yield "cliffs", markdown(*cliffs.table())
    yield "growth", markdown(*growth.table())
    yield "reading", markdown(*reading.table())


def with_section(page, name, text):
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page, count = pattern.subn(lambda marks: f"{marks[1]}\n{text}\n\n{marks[2]}", page)
    if count != 1:
        raise SystemExit(f"docs/performance.md must have one <!-- {name} --> section")
    return page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="also put the tables and the chart into docs/")
    options = parser.parse_args()
    if importlib.util.find_spec("jax") is None:
        sys.exit("the benchmarks need jax: pip install '.[jax]'")
    files = {"performance.md": (DOCS / "performance.md").read_text("utf-8")}
    for name, text in sections(files):
        print(text, end="\n\n", flush=True)
        files["performance.md"] = with_section(files["performance.md"], name, text)
    for name, text in files.items() if options.write else ():
        with replacing(DOCS / name) as file:
            file.write(text.encode())


if __name__ == "__main__":
    main()
