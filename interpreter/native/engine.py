"""Runs a nest as compiled code, where that is possible and pays. Each function says whether it did."""

import math
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from ...dialect.types import TYPE_OF_DTYPE, Array
from ...files.extras import is_installed
from ..context import Context
from ..cores import cores
from ..formulas import Graph, Term
from . import machine
from .code import Code, Register, State, Uncompilable
from .folds import Folds
from .nests import Combining, Nest, Operand, nest_of
from .updates import Updates

Passes: TypeAlias = Callable[[int], float]  # NumPy's time as passes over the points, given the plain ops at each

FEWEST_POINTS = 1 << 13  # fewer take NumPy about as long as it takes to find their code
_MOST_KEPT = 1024
# Seconds, as on the machine of docs/performance.md. They only choose between two ways to the same bits.
_TO_LOAD, _TO_COMPILE, _TO_COMPILE_AN_OP = 0.09, 0.02, 3e-4
_NUMPY_A_PASS, _VECTOR_AN_OP, _SCALAR_AN_OP = 2.5e-10, 3e-11, 1e-9
_LATER_RUNS = 60  # a program that runs a second time is taken to run this many times more


class Kernel(NamedTuple):
    code: machine.Compiled
    units: int
    seconds: float  # at each point


@dataclass
class _Account:
    """What the nests of one form have cost so far by not being compiled."""

    runs: list[Callable[[], object]]  # the first two
    lost: float = 0
    is_tried: bool = False
    kernel: Kernel | None = None


@dataclass
class _Books:
    accounts: OrderedDict[Hashable, _Account] = field(default_factory=OrderedDict)
    lost: float = 0


_books = _Books()


def may_compile(frame: Context, points: int) -> bool:
    engine = frame.options.engine
    return points > 0 if engine == "native" else engine == "fast" and points >= FEWEST_POINTS and _is_installed()


@cache
def _is_installed() -> bool:
    return is_installed("llvmlite")


def compute(
    frame: Context,
    shape: Sequence[int],
    terms: Sequence[Term],
    results: Sequence[Array],
    combining: Combining | None = None,
    passes: Passes = float,
) -> bool:
    """Fill the results, which nothing else shows."""
    if not may_compile(frame, math.prod(shape)):
        return False
    nest, arrays = nest_of(shape, terms, results, combining)
    return Layout(nest, arrays, ()).run(frame, (), passes)


class Layout:
    """A nest that can run again with other arrays in the places of `varying`, if they have their shapes and strides."""

    def __init__(self, nest: Nest, arrays: Sequence[Array], varying: Sequence[Array]) -> None:
        places = {id(x): i for i, x in enumerate(varying)}
        self._nest, self._operands = nest, [places.get(id(x), x) for x in arrays]
        self._kernel: Kernel | None = None

    def run(self, frame: Context, varying: Sequence[Array], passes: Passes) -> bool:
        nest, points = self._nest, math.prod(self._nest.sizes)
        if self._kernel is None:
            cost = nest.cost
            self._kernel = kernel_for(frame, nest, _lost(cost, points, passes), cost, lambda: _compiled(Folds(nest)))
        if kernel := self._kernel:
            arrays = [varying[x] if isinstance(x, int) else x for x in self._operands]
            kernel.code.launch(arrays, kernel.units, points * kernel.seconds)
        return kernel is not None


def update(
    frame: Context, tables: Sequence[Array], targets: Array, terms: Sequence[Term], combining: Combining, passes: Passes
) -> bool:
    """Combine row `i` of the terms into row `targets[i]` of the tables, for ascending `i`."""
    count, (rows, width) = len(targets), tables[0].shape
    graph = Graph(
        [*terms, np.array(count, np.int64), targets.astype(np.int64, copy=False)[:, None], *combining.captured]
    )
    views = [*(np.broadcast_to(x, (count, width)) for x in graph.arrays), *tables]
    assert all(table.shape == (rows, width) and table.flags.writeable for table in tables)
    operands = tuple(Operand(TYPE_OF_DTYPE[x.dtype], x.strides) for x in views)
    steps, roots = tuple((mapping.recipe, reads) for mapping, reads in graph.steps), graph.roots
    own = len(terms)
    nest = Nest(
        (rows, width), operands, steps, roots[:own], 0, combining.recipe, roots[own : own + 2], roots[own + 2 :]
    )
    units = cores() if width * (nest.cost + 2) >= 1024 else 1  # each looks at all the targets
    lost = _lost(nest.cost, count * width, passes)
    kernel = kernel_for(frame, (nest, units), lost, nest.cost, lambda: _compiled(Updates(nest, units)))
    if kernel:
        kernel.code.launch(views, units, count * width * kernel.seconds)
    return kernel is not None


def _lost(cost: int, points: int, passes: Passes) -> float:
    return points * max(passes(cost) * _NUMPY_A_PASS - (cost + 4) * _VECTOR_AN_OP / 2, 0)


def kernel_for(frame: Context, form: Hashable, lost: float, cost: int, make: Callable[[], Kernel]) -> Kernel | None:
    """Code is compiled once the time that is lost without it would have paid for it, and then kept."""
    accounts = _books.accounts
    account = accounts.pop(form, None) or _Account([])
    accounts[form] = account
    if len(accounts) > _MOST_KEPT:
        accounts.popitem(last=False)
    if not account.is_tried:
        if len(account.runs) < 2 and not any(run() is frame.memory for run in account.runs):
            account.runs.append(weakref.ref(frame.memory))
        lost *= _LATER_RUNS if len(account.runs) == 2 and account.runs[1]() is frame.memory else 1
        account.lost += lost
        _books.lost += lost
        price = _TO_COMPILE + cost * _TO_COMPILE_AN_OP
        pays = account.lost >= price and (machine.is_loaded() or _books.lost >= price + _TO_LOAD)
        if pays or frame.options.engine == "native":
            try:
                account.kernel = make()
            except (Uncompilable, ImportError, OSError):  # also an llvmlite that does not work here
                account.kernel = None
            account.is_tried = True
    return account.kernel


def _compiled(loops: Folds | Updates) -> Kernel:
    code, operands = Code(), range(len(loops.nest.operands))
    units, turn = Register("%units", "i64"), Register("%turn", "i64")

    def take_a_turn(_: State) -> tuple[Register, State]:
        first = code.emit(f"atomicrmw add ptr %control, {turn} monotonic", "i64")
        is_left = code.op("and", code.op("icmp slt", first, units), code.goes_on())
        last = code.intrinsic("smin", code.op("add", first, turn), units)
        code.when(is_left, lambda: code.call("nest", [first, last, *map(code.argument, operands)]))
        return is_left, ()

    code.repeat((), take_a_turn)
    is_scalar = loops.width < 4 or loops.calls_out
    seconds = (loops.nest.cost + 2) * (_SCALAR_AN_OP if is_scalar else _VECTOR_AN_OP)
    return Kernel(linked(code, [(loops.function("nest"), loops.code)]), loops.units, seconds)


def linked(main: Code, functions: Sequence[tuple[str, Code]]) -> machine.Compiled:
    declarations = sorted(main.declarations.union(*(code.declarations for _, code in functions)))
    entry = main.function("main", ["ptr %arrays", "i64 %units", "i64 %turn"], is_public=True)
    return machine.Compiled("\n".join([*declarations, *(text for text, _ in functions), entry]))
