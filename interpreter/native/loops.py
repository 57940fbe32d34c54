"""A `while` loop whose regions are straight lines of nests, as one function."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...dialect.types import I1, TYPE_OF_DTYPE, Array, ScalarType
from ...spec.windows import sliced
from ..context import Context
from ..formulas import Term
from . import elements
from .code import Code, Register, State
from .engine import Kernel, kernel_for, linked
from .folds import Folds
from .nests import Combining, Nest, nest_of

_OPS_A_NEST = 12  # compiling a nest takes as long as compiling this many more ops


class Start(NamedTuple):
    type: ScalarType
    most: int
    stride: int


class Task(NamedTuple):
    """One operand may be a window, which is moved by starts that are first clamped from 0 to their `most`."""

    nest: Nest
    window: int = 0
    starts: tuple[Start, ...] = ()


class Line:
    """Tasks in their order. `arrays` has each one's operands, and then its starts."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.arrays: list[Array] = []

    def add(
        self, shape: Sequence[int], terms: Sequence[Term], results: Sequence[Array], combining: Combining | None = None
    ) -> None:
        nest, arrays = nest_of(shape, terms, results, combining)
        self.tasks.append(Task(nest))
        self.arrays += arrays

    def read(self, whole: Array, starts: Sequence[Array], result: Array) -> None:
        """As `dynamic_slice`."""
        self.add(result.shape, [_corner(whole, result.shape)], [result])
        self._move(0, whole, result.shape, starts)

    def write(self, whole: Array, starts: Sequence[Array], shape: Sequence[int], term: Term) -> None:
        """As `dynamic_update_slice`, in place."""
        self.add(shape, [term], [_corner(whole, shape)])
        self._move(-1, whole, shape, starts)

    def _move(self, window: int, whole: Array, shape: Sequence[int], starts: Sequence[Array]) -> None:
        rows = zip(starts, whole.shape, shape, whole.strides, strict=True)
        own = tuple(Start(TYPE_OF_DTYPE[start.dtype], size - part, stride) for start, size, part, stride in rows)
        self.tasks[-1] = Task(self.tasks[-1].nest, window, own)
        self.arrays += starts


def _corner(whole: Array, shape: Sequence[int]) -> Array:
    corner = sliced(whole, map(slice, shape))
    assert corner.shape == tuple(shape)
    return corner


def loop_kernel(frame: Context, cond: Line, body: Line, lost: float) -> Kernel | None:
    """`lost` is the time that the loop has taken without it."""
    tasks = tuple(cond.tasks), tuple(body.tasks)
    cost = sum(task.nest.cost + _OPS_A_NEST for task in (*cond.tasks, *body.tasks))
    return kernel_for(frame, tasks, lost, cost, lambda: _compiled(*tasks))


def run_loop(kernel: Kernel, cond: Line, pred: Array, body: Line, most: int) -> int:
    """Take turns while `cond` sets `pred`, but not more than `most`. It gives their number."""
    turns = np.array([min(most, 1 << 62)], np.int64)
    kernel.code.launch([turns, pred, *cond.arrays, *body.arrays], 1, math.inf)
    return int(turns[0])


def _compiled(cond: Sequence[Task], body: Sequence[Task]) -> Kernel:
    code, numbers = Code(), itertools.count(2)
    folds = {nest: Folds(nest) for nest in dict.fromkeys(task.nest for task in (*cond, *body))}
    names = {nest: f"nest{i}" for i, nest in enumerate(folds)}

    def run(tasks: Sequence[Task]) -> None:
        for task in tasks:
            units = [Register(str(number), "i64") for number in (0, folds[task.nest].units)]
            code.call(names[task.nest], [*units, *_pointers(code, task, numbers)])

    def turn(state: State) -> tuple[Register, State]:
        run(cond)
        is_true = elements.load(code, code.argument(1), I1)
        goes_on = code.op("and", code.op("and", is_true, code.op("icmp slt", state[0], most)), code.goes_on())
        code.when(goes_on, lambda: run(body))
        return goes_on, [code.op("add", state[0], code.resized(goes_on, 64))]

    most = code.load(code.argument(0), "i64")
    code.store(code.repeat([Register("0", "i64")], turn)[0], code.argument(0))
    return Kernel(linked(code, [(each.function(names[nest]), each.code) for nest, each in folds.items()]), 1, 0)


def _pointers(code: Code, task: Task, numbers: Iterator[int]) -> list[Register]:
    pointers = [code.argument(next(numbers)) for _ in task.nest.operands]
    for type, most, stride in task.starts:
        is_signed = type.kind == "signed"
        start = code.resized(elements.load(code, code.argument(next(numbers)), type), 64, is_signed=is_signed)
        start = code.intrinsic("umin", code.intrinsic("smax", start, 0) if is_signed else start, most)
        pointers[task.window] = code.offset(pointers[task.window], start, stride)
    return pointers
