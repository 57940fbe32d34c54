"""Serve the Language Server Protocol on standard input and output: findings, fixes, hover and go to definition."""

import argparse
import gc
import signal
import sys
from contextlib import redirect_stdout

from ..files.extras import require
from . import flags
from .status import DONE, FOUND

EXAMPLE = "qreduce lsp"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="changes nothing; some editors always pass it")
    flags.add_grid(parser)
    flags.add_limits(parser, reading_only=True, timed=False)


def execute(options: argparse.Namespace) -> int:
    require("pygls", "lsp", "the language server")
    from ..api.drafts import Checks
    from .server.protocol import Server

    for number in (signal.SIGINT, signal.SIGTERM):  # there is nothing to clean up, and unwinding would wait for input
        signal.signal(number, signal.SIG_DFL)
    server = Server(Checks(replicas=options.replicas, partitions=options.partitions, limits=flags.limits_of(options)))
    gc.freeze()  # the protocol has thousands of classes, which each collection would visit
    with open(sys.stdout.fileno(), "wb", closefd=False) as output, redirect_stdout(sys.stderr):
        server.start_io(sys.stdin.buffer, output)
    return DONE if server.was_shut_down else FOUND  # as the protocol has it
