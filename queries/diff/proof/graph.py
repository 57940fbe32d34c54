"""Terms by the million. A term is a number, equal terms have one number, and operands have lower numbers."""

from collections.abc import Iterator

import numpy as np

from ....dialect.types import TYPE_OF_DTYPE, Array, ScalarType
from ....spec.conversion import from_bits, to_bits
from .budget import Budget, Stopped
from .heads import Head

_TERMS_A_STEP = 100
_BYTES_A_TERM = 100


def scrambled(numbers: Array) -> Array:
    """A hash of each number, with which sums make good hashes too."""
    x = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        x ^= x >> np.uint64(30)
        x *= np.uint64(factor)
    x ^= x >> np.uint64(31)
    return x


class Graph:
    def __init__(self, budget: Budget, memory: int) -> None:
        self.budget, self.size = budget, 0
        self.heads: list[Head] = []
        self.kinds = np.empty(256, np.int32)  # of each term, the position of its head
        self.batches: list[tuple[Head, range]] = []  # the terms, as they were made
        self._kind_of: dict[Head, int] = {}
        self._starts, self._hashes = np.empty(256, np.int64), np.empty(256, np.uint64)
        self._operands, self._used = np.empty(256, np.int32), 0
        self._slots = np.full(1024, -1, np.int32)  # an open hash table
        self._most = min(memory // _BYTES_A_TERM, 1 << 27)

    def kind(self, head: Head) -> int:
        if head not in self._kind_of:
            self._kind_of[head] = len(self.heads)
            self.heads.append(head)
        return self._kind_of[head]

    def head(self, term: int) -> Head:
        head: Head = self.heads[self.kinds[term]]
        return head

    def operands(self, terms: Array, arity: int) -> Array:
        """A last axis is added."""
        return np.asarray(self._operands[self._starts[terms][..., None] + np.arange(arity)])

    def operand(self, terms: Array, position: int) -> Array:
        return np.asarray(self._operands[self._starts[terms] + position])

    def operands_of(self, term: int) -> Array:
        head, start = self.head(term), self._starts[term]
        return self._operands[start : start + (0 if head.name == "constant" else head.arity)]

    def by_head(self, terms: Array) -> Iterator[tuple[Head, Array]]:
        """Each head among some terms, with the mask of those that have it."""
        kinds = self.kinds[terms]
        for kind in np.flatnonzero(np.bincount(kinds.reshape(-1))):
            yield self.heads[kind], kinds == kind

    def admit(self, terms: int, operands: int = 0) -> None:
        """Refuse work that is too large before it starts."""
        if self.size + terms + (self._used + operands) // 8 > self._most:
            raise Stopped(f"the programs need over {self._most:,} terms")
        self.budget.spend(3 + (terms + operands / 4) / _TERMS_A_STEP)

    def variables(self, head: Head, count: int) -> Array:
        """Each is equal to no other term."""
        self._reserve(count, 0)
        self._hashes[self.size : self.size + count] = 0
        return self._appended(head, np.empty((count, 0), np.int32))

    def constants(self, values: Array) -> Array:
        """Of a real type."""
        type = TYPE_OF_DTYPE[values.dtype]
        halves = to_bits(values, type).astype(np.uint64).reshape(-1, 1).view(np.int32)
        return self.terms(Head("constant", type, 2), halves).reshape(values.shape)

    def values(self, constants: Array, type: ScalarType) -> Array:
        return from_bits(np.ascontiguousarray(self.operands(constants, 2)).view(np.uint64)[..., 0], type)

    def terms(self, head: Head, operands: Array) -> Array:
        """The last axis lists the operands of one term."""
        shape = operands.shape[:-1]
        rows = operands.reshape(int(np.prod(shape)), head.arity)
        self._reserve(len(rows), rows.size)
        kind, base = self.kind(head), self.size
        salts = scrambled(np.arange(head.arity) + (kind << 32)).view(np.int64)
        hashes = (scrambled(rows + salts).sum(1, dtype=np.uint64) + np.uint64(2 * kind)) | np.uint64(1)
        self._hashes[base : base + len(rows)] = hashes
        numbers = np.arange(base, base + len(rows), dtype=np.int32)
        found, slots = self._placed(numbers, hashes)
        is_new = found == numbers
        if is_new.all():
            return self._appended(head, rows).reshape(shape)
        final = (base - 1 + np.cumsum(is_new)).astype(np.int32)
        self._slots[slots[is_new]] = final[is_new]
        self._hashes[base : base + np.count_nonzero(is_new)] = hashes[is_new]
        found = np.where(found >= base, final[np.maximum(found - base, 0)], found)
        self._appended(head, rows[is_new])
        if np.any(self.kinds[found] != kind) or not np.array_equal(self.operands(found, head.arity), rows):
            raise Stopped("two terms have one hash")  # so a hash is never trusted
        return found.reshape(shape)

    def inputs_under(self, terms: Array) -> Array:
        """The variables on which some terms depend, in ascending order."""
        is_needed, inputs = np.zeros(self.size, bool), [np.empty(0, np.int64)]
        is_needed[terms] = True
        for head, batch in reversed(self.batches):
            if head.name != "constant" and len(
                own := batch.start + np.flatnonzero(is_needed[batch.start : batch.stop])
            ):
                is_needed[self.operands(own, head.arity)] = True
                inputs += [own] * (head.name == "input")
        return np.concatenate(inputs[::-1])

    def _placed(self, numbers: Array, hashes: Array) -> tuple[Array, Array]:
        """Enter terms in the table. For each, the term with its hash that stands there, and where."""
        mask = len(self._slots) - 1
        slots, found = (hashes >> np.uint64(8)).view(np.int64) & mask, numbers.copy()
        pending, at = np.arange(len(numbers)), slots
        while len(pending):
            is_free = self._slots[at] < 0
            self._slots[at[is_free]] = numbers[pending[is_free]]
            found[pending] = occupants = self._slots[at]
            pending = pending[self._hashes[occupants] != hashes[pending]]
            slots[pending] = at = (slots[pending] + 1) & mask
        return found, slots

    def _reserve(self, terms: int, operands: int) -> None:
        self.admit(terms, operands)
        size = self.size + terms
        if size > len(self.kinds):
            self.kinds, self._starts, self._hashes = (_grown(x, size) for x in (self.kinds, self._starts, self._hashes))
        if self._used + operands > len(self._operands):
            self._operands = _grown(self._operands, self._used + operands)
        if 2 * size > len(self._slots):
            self._slots = np.full(4 << size.bit_length(), -1, np.int32)
            known = np.flatnonzero(self._hashes[: self.size]).astype(np.int32)
            self._placed(known, self._hashes[known])

    def _appended(self, head: Head, rows: Array) -> Array:
        batch = range(self.size, self.size + len(rows))
        self.kinds[batch.start : batch.stop] = self.kind(head)
        self._starts[batch.start : batch.stop] = self._used + head.arity * np.arange(len(rows))
        self._operands[self._used : self._used + rows.size] = rows.reshape(-1)
        self.size, self._used = batch.stop, self._used + rows.size
        if batch:
            self.batches.append((head, batch))
        return np.arange(batch.start, batch.stop, dtype=np.int32)


def _grown(array: Array, size: int) -> Array:
    grown = np.empty(2 * size, array.dtype)
    grown[: len(array)] = array
    return grown
