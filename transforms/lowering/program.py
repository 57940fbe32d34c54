"""The walk over a program."""

import re
from dataclasses import replace
from itertools import chain

import numpy as np

from ...dialect.builder import Builder, program_of
from ...dialect.errors import Unsupported
from ...dialect.program import TERMINATORS, Operation, Program, Region, Value
from ...dialect.types import FunctionType
from ...spec.batch_norm import BatchNorm
from ...spec.companions.parallel import ManualComputation, RunParallel
from ...spec.emitting import Emitting
from ...spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ...spec.reduction import Reduction
from ...spec.registry import full_name, op_class
from ..cleanup import clean
from .batch_norm import batch_norm
from .companions import computed
from .elementwise import storage_of, stored_type
from .reductions import reduction


def lower(program: Program, grid: DeclaredGrid = UNKNOWN_GRID) -> Program:
    """The program must be valid. Its types say which arithmetic it has."""
    with np.errstate(all="ignore"):
        lowered = _Lowering(program, grid).region(Region([], program.operations))
    clean(lowered)
    plain = program_of(lowered.operations, program)
    _keep_names(plain)
    return plain


def _keep_names(program: Program) -> None:
    """Printing numbers the values afresh, and a checkpoint's keys must still fit an argument such as %dense.bias."""
    for function in program.functions.values():
        for argument in function.body.arguments if function.body else ():
            if argument.location is None and not re.fullmatch(r"%(arg)?[0-9]+", argument.name):
                argument.location = f'loc("{argument.name[1:]}")'


class _Lowering:
    def __init__(self, program: Program, grid: DeclaredGrid) -> None:
        self.program, self.values = program, dict[Value, Value]()
        # The grid tells how many values a collective sums, but a launch has a grid of its own.
        launches = any(op_class(op) in (ManualComputation, RunParallel) for op in program.walk())
        self.grid = UNKNOWN_GRID if launches else grid

    def region(self, region: Region) -> Region:
        builder = Builder()
        self.values.update({old: replace(old, type=stored_type(old.type)) for old in region.arguments})
        for operation in region.operations:
            builder.origin = operation
            regions = list(map(self.region, operation.regions))
            try:
                results = self._results(operation, regions, Emitting(builder))
            except Unsupported as error:
                place = self.program.place(operation)
                raise Unsupported(f"{place}: cannot lower {full_name(operation)}: {error}") from None
            for old, new in zip(operation.results, results, strict=True):
                type = stored_type(old.type)  # it may know a size or a bound that its operands leave open
                is_same = new.type == type and getattr(new.type, "encoding", "") == getattr(type, "encoding", "")
                self.values[old] = new if is_same else builder.op("convert", [new], type)
        return replace(region, arguments=[self.values[old] for old in region.arguments], operations=builder.operations)

    def _results(self, operation: Operation, regions: list[Region], ops: Emitting) -> list[Value]:
        kind, operands = op_class(operation), [self.values.get(operand, operand) for operand in operation.operands]
        op = kind(operation, self.program, self.grid) if kind else None
        types = operation.operand_types + operation.result_types
        is_quantized = any(stored_type(type) != type for type in types)
        signatures = [each for each in operation.attributes.values() if isinstance(each, FunctionType)]
        for type in chain(types, *(each.inputs + each.outputs for each in signatures)):
            if "!quant." in str(stored_type(type)):
                raise Unsupported(f"qreduce does not know how {type} is stored")
        if isinstance(op, Reduction):
            return reduction(op, operands, regions, ops)
        if isinstance(op, BatchNorm):
            return batch_norm(op, operands, ops)
        if is_quantized and op and (results := computed(op, operands, ops)) is not None:
            return results
        if is_quantized and op is None and operation.name not in TERMINATORS:
            raise Unsupported("it takes quantized values, and qreduce does not know what it computes")
        return ops.builder.copy(operation, self.values, storage_of, regions)
