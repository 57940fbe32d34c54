"""Records what every command gives on the examples, the suite and generated programs, to compare two checkouts.

python tests/recording.py record OUT.json [--generated N]     with the qreduce that Python imports
python tests/recording.py compare OLD.json NEW.json           lists each answer that changed
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np

import qreduce
from qreduce.conformance.generator.choices import Choices
from qreduce.conformance.generator.ops import generate
from qreduce.conformance.suite import SUBJECTS, all_cases

EXAMPLES = Path(__file__).parent.parent / "examples"
STATISTICS = ("name", "elements", "minimum", "maximum", "saturated", "wrapped")


def programs(generated):
    for path in sorted(EXAMPLES.rglob("*.mlir")):
        yield path.name, path.read_text(encoding="utf-8"), ()
    for case in all_cases():
        yield case.id, case.text, None if case.kind != "value" else case.arguments
    ops = [subject for subject in SUBJECTS if subject != "quantized_type"]
    for number in range(generated):
        sample = generate(ops[number % len(ops)], Choices(f"recording {number}"))
        yield f"generated {number}", sample.text, sample.arguments


def digest(arrays):
    return hashlib.sha1(b"".join(str(x.shape).encode() + x.tobytes() for x in arrays)).hexdigest()[:12]


def questions(text, arguments):
    yield "lint", lambda: [f"{found.line} {found.label} {found.message}" for found in qreduce.verify(text)]
    if arguments is None:
        return

    def run(**options):
        return qreduce.run(text, *arguments, **options)

    def verdict(claim):
        return qreduce.judge(text, *arguments, claim=claim).verdict

    yield "run", lambda: digest(run())
    yield "run by definition", lambda: digest(run(engine="definition", schedule="tree"))
    yield "stats", lambda: [[repr(getattr(row, f)) for f in STATISTICS] for row in qreduce.stats(text, *arguments)]
    yield "orders", lambda: qreduce.orders(text, *arguments).differs
    yield "judge another order", lambda: verdict(run(schedule="random:77"))
    yield "judge flipped results", lambda: verdict([np.flip(result) for result in run()])
    yield "diff", lambda: qreduce.diff(text, text, *arguments, cases=1).differs


def answer(question):
    try:
        return question()
    except qreduce.Error as error:
        return type(error).__name__


def record(generated):
    return {
        f"{name}: {command}": answer(question)
        for name, text, arguments in programs(generated)
        for command, question in questions(text, arguments)
    }


def changes(old, new):
    return [f"{key}\n  was {old[key]}\n  now {new[key]}" for key in old if key in new and old[key] != new[key]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--generated", type=int, default=2200)
    options = parser.parse_args()
    if options.action == "record":
        options.files[0].write_text(json.dumps(record(options.generated), indent=0))
        return 0
    old, new = (json.loads(path.read_text()) for path in options.files)
    found = changes(old, new)
    print(*found, f"{len(found)} of {len(old.keys() & new.keys())} answers changed", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
