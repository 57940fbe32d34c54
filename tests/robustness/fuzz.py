"""Fuzz the parser, the verifier and the interpreter, and keep the shortest text for each kind of finding.

python tests/robustness/fuzz.py examples --seconds 600 --findings findings
python tests/robustness/fuzz.py examples --seconds 600 --findings findings --atheris
"""

import argparse
import collections
import contextlib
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


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


class Campaign:
    def __init__(self, exercise, folder):
        self.exercise, self.folder = exercise, folder
        self.outcomes, self.start = collections.Counter(), time.monotonic()

    def attempt(self, text):
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_A_TEXT)
        try:
            outcome = self.exercise(text)
        except (Exception, TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            outcome = "findings"
            self.keep(text, error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.outcomes[outcome] += 1
        if self.outcomes.total() % 1000 == 0:
            self.report()

    def keep(self, text, error):
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "/lib/python" not in frame.filename and frame.filename != __file__]
        path = self.folder / f"{type(error).__name__}-{Path(own[-1].filename).stem}-{own[-1].name.strip('<>')}.mlir"
        if not path.exists() or len(text) < path.stat().st_size:
            path.write_text(text, "utf-8", "backslashreplace")
            path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), "utf-8", "replace")

    def report(self):
        seconds = f"{time.monotonic() - self.start:.0f} s ({time.process_time():.0f} s of CPU)"
        print(f"{seconds}, {self.outcomes.total()} texts: {dict(self.outcomes)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", nargs="+", type=Path, help="folders of .mlir files")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--findings", type=Path, required=True, help="the folder for texts that break a promise")
    parser.add_argument("--atheris", action="store_true", help="let coverage guide the search (pip install atheris)")
    options = parser.parse_args()
    files = sorted(path for folder in options.seeds for path in folder.rglob("*.mlir"))
    seeds = [path.read_text("utf-8") for path in files if path.stat().st_size <= _LONGEST_SEED]
    if not seeds:
        parser.error("the folders hold no short .mlir file")
    options.findings.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
    signal.signal(signal.SIGPROF, _too_slow)
    sys.path.insert(0, str(Path(__file__).parents[1]))
    if options.atheris:
        import atheris
    with atheris.instrument_imports(include=["qreduce"]) if options.atheris else contextlib.nullcontext():
        from robustness.mutations import exercise, mutated
    warnings.simplefilter("error", RuntimeWarning)
    campaign = Campaign(exercise, options.findings)

    def mutate(data, longest, seed):
        chance = random.Random(seed)
        if chance.random() < 0.5:
            return atheris.Mutate(data, longest)
        return mutated(data.decode("utf-8", "replace"), chance.choice(seeds), chance).encode()[:longest]

    if options.atheris:
        corpus = options.findings / "corpus"
        corpus.mkdir(exist_ok=True)
        flags = [f"-max_total_time={options.seconds}", f"-seed={options.seed}", f"-max_len={_LONGEST_SEED}"]
        flags += [f"-artifact_prefix={options.findings}/", str(corpus), *map(str, options.seeds)]
        atheris.Setup(
            [__file__, *flags], lambda data: campaign.attempt(data.decode("utf-8", "replace")), custom_mutator=mutate
        )
        atheris.Fuzz()  # it ends the process
    chance = random.Random(options.seed)
    while time.monotonic() < campaign.start + options.seconds:
        campaign.attempt(mutated(chance.choice(seeds), chance.choice(seeds), chance))
    campaign.report()
    return int(campaign.outcomes["findings"] > 0)


if __name__ == "__main__":
    sys.exit(main())
