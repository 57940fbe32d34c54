"""Fuzz the readers, the verifier and the interpreter, and keep the shortest file for each kind of finding.

The seeds are .mlir text, and with jaxlib .mlirbc, .export and .hlo files. Arrays have seeds of their own.

python tests/robustness/fuzz.py examples tests/dialect --seconds 600 --findings findings
python tests/robustness/fuzz.py examples --seconds 600 --findings findings --atheris
"""

import argparse
import collections
import contextlib
import os
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

_ADDRESS_SPACE = 4 << 30
_CPU_SECONDS_A_TEXT = 5
_LONGEST_SEED = 8000
_SHARES = {".mlir": 10, ".mlirbc": 2, ".export": 1, ".hlo": 3, ".arrays": 1}  # of the time


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


class Campaign:
    def __init__(self, folder):
        self.folder, self.start = folder, time.monotonic()
        self.outcomes = collections.defaultdict(collections.Counter)
        self.seconds = collections.Counter()

    def attempt(self, suffix, exercise, content):
        start = time.monotonic()
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_A_TEXT)
        try:
            outcome = exercise(content)
        except (Exception, TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            outcome = "findings"
            self.keep(suffix, content, error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.seconds[suffix] += time.monotonic() - start
        self.outcomes[suffix][outcome] += 1
        if suffix == ".mlir" and self.outcomes[suffix].total() % 1000 == 0:
            self.report()

    def keep(self, suffix, content, error):
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "/lib/python" not in frame.filename and frame.filename != __file__]
        path = self.folder / f"{type(error).__name__}-{Path(own[-1].filename).stem}-{own[-1].name.strip('<>')}{suffix}"
        data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
        if not path.exists() or len(data) < path.stat().st_size:
            path.write_bytes(data)
            Path(f"{path}.txt").write_text("".join(traceback.format_exception(error)), "utf-8", "replace")

    def report(self):
        counts = "; ".join(f"{suffix} {dict(outcomes)}" for suffix, outcomes in self.outcomes.items())
        print(f"{time.monotonic() - self.start:.0f} s ({sum(os.times()[:4]):.0f} s of CPU): {counts}", flush=True)


def _formats(folders):
    """For each suffix that has seeds: the seeds, how to change one, and how to try it."""
    from robustness import other_formats as other
    from robustness.mutations import exercise, mutated

    def seeds(suffix):
        files = sorted(path for folder in folders for path in folder.rglob(f"*{suffix}"))
        return [path.read_bytes() for path in files if path.stat().st_size <= _LONGEST_SEED]

    formats = {
        ".mlir": ([seed.decode() for seed in seeds(".mlir")], mutated, exercise),
        ".mlirbc": (seeds(".mlirbc"), other.damaged, other.exercise_program),
        ".export": (seeds(".export"), other.damaged, other.exercise_program),
        ".hlo": (seeds(".hlo"), other.mutated_hlo, other.exercise_program),
        ".arrays": (other.array_files(), other.damaged_arrays, other.exercise_arrays),
    }
    return {suffix: format for suffix, format in formats.items() if format[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", nargs="+", type=Path, help="folders of programs")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--findings", type=Path, required=True, help="the folder for files that break a promise")
    parser.add_argument("--atheris", action="store_true", help="let coverage guide the text (pip install atheris)")
    options = parser.parse_args()
    options.findings.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, _too_slow)
    sys.path.insert(0, str(Path(__file__).parents[1]))
    if options.atheris:
        import atheris
    with atheris.instrument_imports(include=["qreduce"]) if options.atheris else contextlib.nullcontext():
        formats = _formats(options.seeds)
    if ".mlir" not in formats:
        parser.error("the folders hold no short .mlir file")
    warnings.simplefilter("error", RuntimeWarning)
    campaign = Campaign(options.findings)
    if options.atheris:
        _guided(atheris, campaign, options, *formats[".mlir"])
    chance = random.Random(options.seed)
    while time.monotonic() < campaign.start + options.seconds:
        suffix = min(formats, key=lambda suffix: campaign.seconds[suffix] / _SHARES[suffix])
        seeds, mutate, exercise = formats[suffix]
        campaign.attempt(suffix, exercise, mutate(chance.choice(seeds), chance.choice(seeds), chance))
    campaign.report()
    return int(any(outcomes["findings"] for outcomes in campaign.outcomes.values()))


def _guided(atheris, campaign, options, seeds, mutated, exercise):
    """It ends the process."""

    def mutate(data, longest, seed):
        chance = random.Random(seed)
        if chance.random() < 0.5:
            return atheris.Mutate(data, longest)
        return mutated(data.decode("utf-8", "replace"), chance.choice(seeds), chance).encode()[:longest]

    def attempt(data):
        campaign.attempt(".mlir", exercise, data.decode("utf-8", "replace"))

    corpus = options.findings / "corpus"
    corpus.mkdir(exist_ok=True)
    flags = [f"-max_total_time={options.seconds}", f"-seed={options.seed}", f"-max_len={_LONGEST_SEED}"]
    flags += [f"-artifact_prefix={options.findings}/", str(corpus), *map(str, options.seeds)]
    atheris.Setup([__file__, *flags], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
