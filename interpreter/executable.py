"""A function of a verified program, ready to run on arrays."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..dialect.diagnostics import abbreviated, counted
from ..dialect.errors import InputError, LimitExceeded, Unsupported
from ..dialect.limits import DEFAULT_LIMITS, TOO_DEEP, Limits
from ..dialect.program import Function, Program
from ..dialect.types import (
    TOKEN,
    Array,
    QuantizedType,
    TensorType,
    TupleType,
    Type,
    shape_text,
    tensors_among,
    types_text,
)
from ..spec.collective import Collective
from ..spec.companions.manual_sharding import ManualBorder
from ..spec.companions.parallel import ManualComputation, RunParallel
from ..spec.companions.sources import PartitionId, ReplicaId
from ..spec.execution import Datum, Invoke, Launch
from ..spec.op import Op
from ..spec.process_grid import UNKNOWN_GRID, DeclaredGrid, Grid
from .arguments import to_tensor
from .evaluator import Frame
from .kernels.tiling import contiguous
from .memory import OUT_OF_MEMORY, Memory, owner_of
from .naming import Parameter, parameter_of
from .options import Options
from .plan import Plan, why_unrunnable
from .probes import with_probes


class Executable:
    """Tuples are flattened. On a grid, every argument and result has a leading axis, by flattened process id.

    A function that splits its own tensors over the partitions takes and gives them whole, and has no `grid`. Each of
    its `processes` gets all of them.
    """

    def __init__(self, program: Program, function: Function, declared: DeclaredGrid, *, on_grid: bool) -> None:
        """Without `on_grid`, a declared grid is used only if the function tells its processes apart."""
        self.program, self.function = program, function
        try:
            self.plan = Plan(program, function)
        except RecursionError:
            raise LimitExceeded(f"{program.place(function.operation)}: {TOO_DEEP}") from None
        if reason := next(filter(None, map(why_unrunnable, function.type.inputs + function.type.outputs)), None):
            raise Unsupported(f"{program.place(function.operation)}: cannot run @{function.name}: {reason}")
        grid = Grid(declared.replicas or 1, declared.partitions or 1)
        ops = list(self._ops_on_the_grid()) if grid.size > 1 else []
        is_global = grid.replicas == 1 and any(isinstance(op, ManualBorder) for op in ops)
        self.grid = grid if (on_grid or any(map(_tells_processes_apart, ops))) and not is_global else None
        self.processes = grid if self.grid or is_global else Grid()
        self.declared = DeclaredGrid(*grid) if self.grid or is_global else UNKNOWN_GRID  # for a twin of this one
        self.argument_types = [self._outer(type) for type in tensors_among(function.type.inputs)]
        self.result_types = [self._outer(type) for type in tensors_among(function.type.outputs)]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """One for each of `argument_types`."""
        assert self.function.body is not None
        rows = zip(self.function.body.arguments, self.function.argument_attributes, strict=True)
        return [parameter_of(value, own, self.program) for value, own in rows for _ in tensors_among([value.type])]

    def hoisting_note(self) -> str:
        """What to add to a message about missing arguments, if JAX has made some of constants."""
        if not (hoisted := [str(i) for i, parameter in enumerate(self.parameters) if parameter.is_hoisted]):
            return ""
        which = f"argument{'s' * (len(hoisted) > 1)} {abbreviated(', '.join(hoisted))}"
        return (
            f". JAX has hoisted constants that the function closes over into {which} (jax.const), so their data is "
            "not in the text. Pass them too, or keep them inside: use jax.export.export(jitted)(*args).mlir_module(), "
            "or set JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS=0"
        )

    def accepted(self, arguments: Sequence[object], limits: Limits = DEFAULT_LIMITS) -> list[Array]:
        """The arguments as read-only arrays of their types."""
        name, types = f"@{self.function.name}", self.argument_types
        note = f", with a leading axis for the {self.grid.size} processes" if self.grid else ""
        if len(arguments) != len(types):
            wanted = f"{counted(len(types), 'argument')}{f' {types_text(tuple(types))}{note}' if types else ''}"
            raise InputError(f"{name} takes {wanted}, but got {len(arguments)}{self.hoisting_note()}")
        names = [f"argument {i} of {name}{note and note + ','}" for i in range(len(types))]
        return [to_tensor(*row, limits) for row in zip(arguments, types, names, strict=True)]

    def run(self, arguments: Sequence[object], options: Options) -> list[Array]:
        """The results, which share memory with nothing."""
        grid, options = self.processes, with_probes(options, self.plan)
        options.limits.require("processes", grid.size, f"the grid has {grid.size:,} processes")
        arrays = self.accepted(arguments, options.limits)
        memory = Memory(options.limits)
        memory.in_use = sum(array.nbytes for array in arrays)
        options.limits.require_memory(memory.in_use, f"the argument list of @{self.function.name}")
        shares = [[array[i, ...] for array in arrays] for i in range(grid.size)] if self.grid else [arrays] * grid.size
        invocations = [Invoke(self.function, nested(iter(share), self.function.type.inputs)) for share in shares]
        root = Frame(self.plan, options, memory, grid, (0, 0), self.function)
        try:
            with np.errstate(all="ignore"):
                results = [list(flattened(own)) for own in root.launch(Launch(grid, invocations))]
                size = sum(result.nbytes for own in results for result in own)  # views and repeats are copied
                options.limits.require_memory(size, f"what @{self.function.name} returns")
                return _stacked(results) if self.grid else _unshared(results[0])
        except RecursionError:
            what = "regions and calls recurse deeper than Python's stack allows, whatever --max-call-depth says"
        except MemoryError:
            what = OUT_OF_MEMORY
        raise LimitExceeded(f"{self.program.place(self.function.operation)}: {what}")

    def _outer(self, type: TensorType) -> TensorType:
        if self.grid is None:
            return type
        element = type.element
        if isinstance(element, QuantizedType) and element.dimension is not None:
            parameters = element.scales, element.zero_points, element.min, element.max
            element = QuantizedType(element.storage, element.expressed, *parameters, element.dimension + 1)
        return TensorType((self.grid.size, *type.shape), element)

    def _ops_on_the_grid(self) -> Iterator[Op]:
        """A launch starts a grid of its own."""
        assert self.function.body is not None
        return self.plan.ops_within(
            [self.function.body], lambda op: not isinstance(op, ManualComputation | RunParallel)
        )


def _tells_processes_apart(op: Op) -> bool:
    return isinstance(op, Collective | ReplicaId | PartitionId) or op.reads_the_grid


def nested(arrays: Iterator[Array], types: Sequence[Type]) -> list[Datum]:
    """A token takes no array."""
    return [
        tuple(nested(arrays, type.elements)) if isinstance(type, TupleType) else () if type == TOKEN else next(arrays)
        for type in types
    ]


def flattened(data: Sequence[Datum]) -> Iterator[Array]:
    for datum in data:
        yield from flattened(datum) if isinstance(datum, tuple) else (datum,)


def _stacked(results: list[list[Array]]) -> list[Array]:
    for i, parts in enumerate(zip(*results, strict=True)):
        if len(shapes := dict.fromkeys(part.shape for part in parts)) > 1:
            found = " and ".join(map(shape_text, list(shapes)[:2]))
            raise Unsupported(f"result {i} has shapes {found} on different processes, which one array cannot hold")
    return [np.stack(parts) for parts in zip(*results, strict=True)]


def _unshared(results: list[Array]) -> list[Array]:
    """Arguments and constants are read-only, so whatever shows them is copied."""
    owners: set[int] = set()
    for i, result in enumerate(results):
        if not (result.flags.writeable and result.flags.c_contiguous) or id(owner_of(result)) in owners:
            results[i] = result.copy() if result.flags.c_contiguous else contiguous(result)
        owners.add(id(owner_of(results[i])))
    return results
