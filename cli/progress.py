"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from tqdm import tqdm


@contextmanager
def progress(
    description: str, total: int | None = None, unit: str = "it", delay: float = 0.5
) -> Iterator["tqdm[NoReturn]"]:
    """The bar appears after `delay` seconds, so a quick job shows none, and it is wiped when the block ends."""
    hidden = sys.stderr is None or not sys.stderr.isatty()
    with tqdm(
        desc=description, total=total, unit=unit, delay=delay, disable=hidden, leave=False, dynamic_ncols=True
    ) as bar:
        yield bar
