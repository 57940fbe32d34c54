"""What depends on one term of few values is a table of it, however it is written. Most quantization is."""

from collections.abc import Sequence

import numpy as np

from ....analysis.bits import order_key, same
from ....dialect.types import I1, TYPE_OF_DTYPE, Array
from ....spec.conversion import widen
from .budget import Budget
from .heads import Head, applying
from .terms import Term, Terms, narrowest, wrapping

MOST_ENTRIES = 512


class Tables(Terms):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self._views: dict[Term, tuple[Term, Array] | None] = {}

    def view(self, term: Term) -> tuple[Term, Array] | None:
        """A term of few values, and this one's value for each of those."""
        if term not in self._views:
            is_unary = term.name in ("table", "polynomial") or (term.name == "not" and term.type is I1)
            inner = self.view(term.operands[0]) if is_unary and len(term.operands) == 1 else None
            if inner:
                self._views[term] = inner[0], term.evaluate([inner[1]])
            else:
                self._views[term] = (term, term.nth(np.arange(term.count))) if term.count <= MOST_ENTRIES else None
        return self._views[term]

    def tabulated(self, head: Head, operands: Sequence[Term]) -> Term | None:
        """The op, if all operands but constants depend on one term of few values."""
        base, arrays = None, []
        for operand in operands:
            if operand.name == "constant":
                arrays.append(operand.data)
            elif (found := self.view(operand)) and base in (None, found[0]):
                base = found[0]
                arrays.append(found[1])
            else:
                return None
        assert head.function is not None
        values = np.asarray(head.function(*arrays))
        return self.constant(values) if base is None else self.table(base, values)

    def table(self, base: Term, values: Array) -> Term:
        """An integer table starts from 0 and a boolean one with false. A straight line is a polynomial."""
        type, data = TYPE_OF_DTYPE[values.dtype], values.tobytes()
        if data == data[: values.itemsize] * len(values):
            return self.constant(values[0])
        if type is I1 and values[0]:
            return self.op(applying("not", I1, 1), [self.table(base, ~values)])
        if type is base.type and not type.is_integer and same(values, base.nth(np.arange(len(values)))).all():
            return base
        if not type.is_integer:
            return self.made("table", type, [base], data, values)
        numbers = widen(values, type)
        first, step = int(numbers[0]), int(numbers[1]) - int(numbers[0])
        steps = np.diff(wrapping(values, type)) - np.uint64(step % (1 << 64))
        if base.is_whole and not steps.any():
            line = {monomial: c * step for monomial, c in self.polynomial_of(base).items()}
            return self.polynomial(type, line | {(): line.get((), 0) + first - step * base.low})
        low, high = int(numbers.min()), int(numbers.max())
        narrow = narrowest(0, high - low)
        entries = (wrapping(values, type) - np.uint64(low % (1 << 64))).astype(narrow.dtype)
        atom = self.made("table", narrow, [base], entries.tobytes(), entries, (0, high - low))
        return self.polynomial(type, {(atom,): 1, (): low})

    def common_table(self, terms: Sequence[Term]) -> tuple[list[Term], Array] | None:
        """Integers with one range, if the terms are one table of each, and not just those integers."""
        views = [self.view(term) for term in terms]
        found = [view for view in views if view and view[0].type.is_integer]
        if len(found) < len(terms) or len({(base.low, base.high, x.tobytes()) for base, x in found}) > 1:
            return None
        base, values = found[0]
        is_itself = terms[0].type.is_integer and widen(values, terms[0].type).tolist() == [
            *range(base.low, base.high + 1)
        ]
        return None if is_itself else ([base for base, _ in found], values)

    def looked_up(self, values: Array, low: int, term: Term) -> Term | None:
        """`values[term - low]`."""
        if term.name == "constant":
            return self.constant(values[term.low - low])
        found = self.view(term)
        if not found or term.low < low or term.high >= low + len(values):
            return None
        return self.table(found[0], values[wrapping(found[1], term.type) - np.uint64(low % (1 << 64))])


def slope(values: Array) -> int:
    """1 for values that never fall, -1 for those that never rise, and 0 for any others or a NaN."""
    type = TYPE_OF_DTYPE[values.dtype]
    if type.kind == "complex" or np.any(values != values):
        return 0
    keys = order_key(values, type)
    return 1 if np.all(keys[1:] >= keys[:-1]) else -1 if np.all(keys[1:] <= keys[:-1]) else 0
