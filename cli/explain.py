"""Show a label's rule, its reason, and a valid and an invalid example; or an op's semantics and constraints."""

import argparse

from ..conformance.explaining import explain, topics
from .status import DONE

EXAMPLE = "qreduce explain reduce_c6"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("topic", nargs="?", metavar="LABEL|OP", help="without one, list what can be explained")


def execute(options: argparse.Namespace) -> int:
    print(topics() if options.topic is None else explain(options.topic))
    return DONE
