"""A `command:` backend to copy. Put your own tool in `is_valid` and `execute`.

    qreduce conform reduce_c5 --backend 'command:python examples/backend/backend.py'

Here the tool is qreduce with another reduction order than its default, which a correct backend is free to use.
"""

import sys
from pathlib import Path

import numpy as np

import qreduce

DONE, REJECTED, UNSUPPORTED = 0, 3, 4


def is_valid(text):
    errors = [found for found in qreduce.verify(text) if found.severity == "error"]
    for error in errors:
        print(f"error: {error.message}", file=sys.stderr)
    return not errors


def execute(text, arguments):
    return qreduce.run(text, *arguments, schedule="tree")


def storable(array):
    """NumPy's files have no name for bf16, f8 or i4, so those go as bare bytes."""
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"V{array.itemsize}")


def main(job, program, arguments=None, results=None):
    text = Path(program).read_text("utf-8")
    if job == "verify":
        return DONE if is_valid(text) else REJECTED
    if job != "run":
        return UNSUPPORTED
    with np.load(arguments) as given:
        outputs = execute(text, [given[f"arg{i}"] for i in range(len(given))])
    np.savez(results, **{f"result{i}": storable(output) for i, output in enumerate(outputs)})
    return DONE


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
