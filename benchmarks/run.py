"""Times qreduce beside NumPy, XLA CPU and the official interpreter, and checks the results."""

import argparse
import importlib.util
import os
import platform
import re
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from qreduce.files.writing import replacing

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def markdown(headers, rows):
    alignment = ["right" if re.fullmatch(r"[*0-9,.]+", cell) else "left" for cell in rows[0]]
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=alignment)


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "llvmlite", "jaxlib"))
    hardware = f"{os.cpu_count()} virtual cores of {model[1] if model else platform.machine()}"
    return f"Measured on {hardware}, with {platform.system()}, Python {platform.python_version()}, {libraries}."


SECTIONS = {
    "machine": machine,
    "workloads": lambda: markdown(*import_module("peers").table()),
    "models": lambda: markdown(*import_module("whole_models").table()),
    "cliffs": lambda: markdown(*import_module("cliffs").table()),
    "growth": lambda: import_module("growth").summary(),
    "reading": lambda: markdown(*import_module("reading").table()),
}


def with_section(page, name, text):
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page, count = pattern.subn(lambda marks: f"{marks[1]}\n{text}\n\n{marks[2]}", page)
    if count != 1:
        raise SystemExit(f"docs/performance.md must have one <!-- {name} --> section")
    return page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"by default all of: {', '.join(SECTIONS)}")
    parser.add_argument("--write", action="store_true", help="also put the figures into docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    if not all(map(importlib.util.find_spec, ("jax", "llvmlite"))):
        sys.exit("the benchmarks need two extras: pip install '.[jax,native]'")
    for name in options.sections or SECTIONS:
        print(text := SECTIONS[name](), end="\n\n", flush=True)
        if options.write:
            page = with_section(PAGE.read_text("utf-8"), name, text)
            with replacing(PAGE) as file:
                file.write(page.encode())


if __name__ == "__main__":
    main()
