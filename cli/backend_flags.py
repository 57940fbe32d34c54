"""The flags of the commands that run a backend."""

import argparse

from ..conformance.backends.opening import DEFAULT_TIMEOUT
from .flags import add_time_limit, positive, seconds

BACKENDS = "qreduce, reference, xla, iree or command:CMD"


def add_workers(parser: argparse.ArgumentParser) -> None:
    help = "how many programs another backend than qreduce runs at once (default: one for each core)"
    parser.add_argument("--jobs", "-j", type=positive, metavar="N", help=help)
    add_timeout(parser, DEFAULT_TIMEOUT)
    add_time_limit(parser)


def add_timeout(parser: argparse.ArgumentParser, default: float) -> None:
    help = f"how long a backend may take over one program before that counts as a crash (default: {default:g})"
    parser.add_argument("--timeout", type=seconds, default=default, metavar="SECONDS", help=help)
