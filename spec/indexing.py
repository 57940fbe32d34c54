"""How scatter and gather map the elements of a tensor of windows into an operand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..dialect.diagnostics import counted
from ..dialect.types import Array, Shape, TensorType
from .constraints import Findings, Unevaluable
from .conversion import widen
from .predicates import dim, listed, sizes_differ

_FAR = 1 << 62  # outside every tensor, and still safe to add an offset to


class IndexMap(NamedTuple):
    """The dimension numbers, by the roles that scatter's and gather's have in common."""

    window_dims: Sequence[int]
    collapsed_dims: Sequence[int]
    operand_batching_dims: Sequence[int]
    indices_batching_dims: Sequence[int]
    indexed_dims: Sequence[int]
    index_vector_dim: int

    def spanned_dims(self, operand_rank: int) -> list[int]:
        """The operand's axes along which a window extends: one for each of `window_dims`."""
        return [d for d in range(operand_rank) if d not in (*self.collapsed_dims, *self.operand_batching_dims)]

    def window_dim_of(self, operand_rank: int) -> dict[int, int]:
        """For each of `spanned_dims`."""
        return dict(zip(self.spanned_dims(operand_rank), self.window_dims, strict=True))

    def combine(self, batch_sizes: Shape, window_sizes: Shape) -> Shape:
        """The standard's `combine`: the window's sizes at `window_dims`, and the others between them."""
        batch, window = iter(batch_sizes), iter(window_sizes)
        return tuple(next(window if d in self.window_dims else batch) for d in range(len(batch_sizes + window_sizes)))

    def positions(
        self, indices: Array, type: TensorType, shape: Sequence[int], operand_rank: int
    ) -> list[tuple[Array, Array]]:
        """For each axis of the operand, a start and an offset that broadcast to the windows' tensor of `shape`."""
        vectors = widen(indices, type.element.storage)
        if vectors.dtype == np.uint64:  # an unsigned index stays unsigned
            vectors = np.minimum(vectors, np.uint64(_FAR))
        vectors = vectors.astype(np.int64, copy=False)
        if type.element.bits == 64:
            vectors = np.clip(vectors, -_FAR, _FAR)
        vectors = (
            np.moveaxis(vectors, self.index_vector_dim, 0) if self.index_vector_dim < indices.ndim else vectors[None]
        )
        batch_dims = [d for d in range(len(shape)) if d not in self.window_dims]

        def along(axis: int) -> Array:
            return np.arange(shape[axis]).reshape([-1 if d == axis else 1 for d in range(len(shape))])

        starts = [np.zeros((1,) * len(shape), np.int64)] * operand_rank
        offsets = starts.copy()
        for d_start, d in enumerate(self.indexed_dims):
            starts[d] = np.expand_dims(vectors[d_start], tuple(self.window_dims))
        for d, d_start in zip(self.operand_batching_dims, self.indices_batching_dims, strict=True):
            offsets[d] = along(batch_dims[d_start - (d_start >= self.index_vector_dim)])
        for d, window_dim in self.window_dim_of(operand_rank).items():
            offsets[d] = along(window_dim)
        return list(zip(starts, offsets, strict=True))


def batch_sizes(indices: TensorType, index_vector_dim: int) -> Shape:
    return tuple(size for d, size in enumerate(indices.shape) if d != index_vector_dim)


def account_for_axes(owner: str, rank: int, **lists: Sequence[int]) -> Findings:
    if sum(map(len, lists.values())) != rank:
        sizes = " + ".join(f"{len(axes)} {name}" for name, axes in lists.items())
        yield f"{owner} has rank {rank}, but the dimension numbers account for {sizes}"


def is_index_vector_dim(index_vector_dim: int, name: str, indices: TensorType) -> Findings:
    if not 0 <= index_vector_dim <= indices.rank:
        yield f"index_vector_dim {index_vector_dim} is not between 0 and {indices.rank}, the rank of {name}"


def maps_each_component(name: str, axes: Sequence[int], indices: TensorType, index_vector_dim: int) -> Findings:
    components = dim(indices, index_vector_dim) if index_vector_dim < indices.rank else 1
    if components is not None and components != len(axes):
        found = f"{name} {listed(axes)} has {counted(len(axes), 'value')}"
        yield f"{found}, but each index vector has {counted(components, 'component')}"


def excludes_index_vector_dim(name: str, axes: Sequence[int], index_vector_dim: int) -> Findings:
    if index_vector_dim in axes:
        yield f"{name} {listed(axes)} holds index_vector_dim {index_vector_dim}"


def have_same_length(**lists: Sequence[int]) -> Findings:
    if len(set(map(len, lists.values()))) > 1:
        yield " and ".join(f"{name} {listed(axes)}" for name, axes in lists.items()) + " differ in length"


def paired_sizes_agree(
    name: str, tensor: TensorType, axes: Sequence[int], other_name: str, other: TensorType, other_axes: Sequence[int]
) -> Findings:
    if len(axes) != len(other_axes):
        raise Unevaluable
    for axis, other_axis in zip(axes, other_axes, strict=True):
        size, other_size = dim(tensor, axis), dim(other, other_axis)
        if sizes_differ(size, other_size):
            partner = f"its partner, axis {other_axis} of {other_name}"
            yield f"axis {axis} of {name} has size {size}, but {partner}, has {other_size}"
