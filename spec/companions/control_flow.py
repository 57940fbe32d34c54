"""Branches, loops, calls and tuples."""

import re
from collections.abc import Sequence
from typing import Any

from ...dialect.attributes import Attribute
from ...dialect.program import Function
from ...dialect.types import I1, I32, TupleType, Type, scalar_tensor
from ..attribute_fields import AttributeField, FunctionName, Integer32, Text
from ..constraints import Findings, Unevaluable
from ..execution import Datum, Execution, Invoke, Steps
from ..op import Control, Op
from ..signature import BOOLEAN, SIGNED, AnyValue, AnyValues, Bodies, Body, Tensor
from ..traits import MOVES_APART, OPAQUE
from .rules import Rule, holds, require, same_types

_OPERANDS = ("the operands are", lambda op: op.operand_types)
_RESULTS = ("the results are", lambda op: op.result_types)


def _takes(name: str) -> tuple[str, Any]:
    return f"{name} takes", lambda op: getattr(op, name).type.inputs


def _returns(name: str) -> tuple[str, Any]:
    return f"{name} returns", lambda op: getattr(op, name).type.outputs


class If(Control, name="if"):
    """Runs `true_branch` or `false_branch`, as `pred` says."""

    pred = Tensor("i1", BOOLEAN, rank=0)
    true_branch = Body("i2")
    false_branch = Body("i3")
    results = AnyValues(None)

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        return (yield Invoke(self.true_branch if operands[0] else self.false_branch, ()))


require(
    If,
    c1=holds("the branches take no arguments", lambda op: not op.true_branch.arguments + op.false_branch.arguments),
    c2=same_types(
        "output_types(true_branch) = output_types(false_branch)", _returns("true_branch"), _returns("false_branch")
    ),
    c3=same_types("type(results...) = output_types(true_branch)", _RESULTS, _returns("true_branch")).after("c2"),
)


class _Index(Tensor):
    description = "a tensor<i32>"

    def faults(self, op: Op) -> Findings:
        if (type := op.types_in(self)[0]) != scalar_tensor(I32):
            yield f"{self.name} must be a tensor<i32>, but is {type}"


class Case(Control, name="case"):
    """Runs the branch that `index` names, or the last one if there is no such branch."""

    index = _Index("i1", SIGNED)
    branches = Bodies("i2")
    results = AnyValues(None)

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        index = int(operands[0])
        return (yield Invoke(self.branches[index if 0 <= index < len(self.branches) else -1], ()))


def _branches_agree(op: Case) -> Findings:
    for i, branch in enumerate(op.branches):
        ours = f"branch {i} returns", lambda op, branch=branch: branch.type.outputs
        yield from same_types("", ours, ("branch 0 returns", lambda op: op.branches[0].type.outputs)).check(op)


require(
    Case,
    c1=holds("0 < size(branches)", lambda op: op.branches),
    c2=holds("the branches take no arguments", lambda op: not any(branch.arguments for branch in op.branches)),
    c3=Rule("same(output_types(branches...))", _branches_agree, "c1"),
    c4=same_types(
        "type(results...) = output_types(branches[0])",
        _RESULTS,
        ("branch 0 returns", lambda op: op.branches[0].type.outputs),
    ).after("c3"),
)


class While(Control, name="while"):
    """Runs `body` on the state for as long as `cond` is true of it."""

    operand = AnyValues("i1")
    cond = Body("i2")
    body = Body("i3")
    results = AnyValues(None)

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        state, count, limit = list(operands), 0, execution.limits.loop_steps
        while (yield Invoke(self.cond, state))[0]:
            count += 1
            if count > limit:
                execution.limits.require("loop_steps", count, "the loop goes on")
            state = yield Invoke(self.body, state)
        return state


_ONE_BOOLEAN = ("it must return", lambda op: [scalar_tensor(I1)])
require(
    While,
    c1=same_types("cond takes type(operand...)", _takes("cond"), _OPERANDS)
    & same_types("returns tensor<i1>", _returns("cond"), _ONE_BOOLEAN),
    c2=same_types("body takes type(operand...)", _takes("body"), _OPERANDS)
    & same_types("returns type(operand...)", _returns("body"), _OPERANDS),
    c3=same_types("type(results...) = type(operand...)", _RESULTS, _OPERANDS),
)


class Caller(Control):
    """An op that stands for a call of one function."""

    callee: FunctionName

    @property
    def function(self) -> Function:
        if self.callee not in self.program.functions:
            raise Unevaluable
        return self.program.functions[self.callee]

    def callees(self) -> list[str]:
        return [self.callee]

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        return (yield Invoke(self.function, operands))


def are_defined(op: Control) -> Findings:
    for name in dict.fromkeys(op.callees()):
        if name not in op.program.functions:
            yield f"there is no function @{name}"


_IS_DEFINED = Rule("the function is defined in the same module", are_defined)
_PASSES_ITS_INPUTS = same_types("type(inputs...) = input_types(function)", _OPERANDS, _takes("function"))
_GETS_ITS_OUTPUTS = same_types("type(results...) = output_types(function)", _RESULTS, _returns("function"))


class Call(Caller, name="func.call"):
    """Runs a function."""

    ignored_attributes = ("no_inline", "arg_attrs", "res_attrs")

    inputs = AnyValues("i1")
    callee = FunctionName("i2")
    results = AnyValues(None)


require(Call, undefined_function=_IS_DEFINED, call_signature=_PASSES_ITS_INPUTS & _GETS_ITS_OUTPUTS)


class _Dictionary(AttributeField[dict[str, Attribute]]):
    description = "a dictionary of attributes"

    def decode(self, attribute: Attribute) -> dict[str, Attribute] | None:
        return attribute if isinstance(attribute, dict) else None


class Composite(Caller, name="composite"):
    """An op of another library, with a function that does the same. That function is what runs."""

    inputs = AnyValues("i1")
    op_name = Text("i2", key="name")
    composite_attributes = _Dictionary("i3", default={})
    callee = FunctionName("i4", key="decomposition")
    version = Integer32("i5", default=0)
    regions = Bodies("i6")
    results = AnyValues(None)


_NAMESPACED = re.compile(r"[a-zA-Z][a-zA-Z0-9_]*([.][a-zA-Z0-9_$]+)+")
require(
    Composite,
    c1=holds("is_namespaced_op_name(name)", lambda op: _NAMESPACED.fullmatch(op.op_name), "op_name"),
    c2=_IS_DEFINED,
    c3=_PASSES_ITS_INPUTS,
    c4=_GETS_ITS_OUTPUTS,
)


class Identity(Op):
    """An op that only tells a compiler something."""

    traits = MOVES_APART
    operand = AnyValues("i1")
    result = AnyValues(None)

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return list(operands)


KEEPS_ITS_TYPES = same_types("type(operand...) = type(result...)", _OPERANDS, _RESULTS)


class OptimizationBarrier(Identity, name="optimization_barrier"):
    """Gives its operands back. A compiler may not move ops across it."""


require(OptimizationBarrier, c1=KEEPS_ITS_TYPES)


class Tuple(Op, name="tuple"):
    """Packs values into a tuple."""

    traits = OPAQUE
    val = AnyValues("i1")
    result = AnyValue(None)

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return [tuple(operands)]


require(
    Tuple,
    c1=same_types(
        "type(result) = tuple<type(val...)>", _RESULTS, ("the operands make", lambda op: [TupleType(op.val)])
    ),
)


class _TupleOperand(AnyValue):
    description = "a tuple"

    def faults(self, op: Op) -> Findings:
        if not isinstance(type := op.types_in(self)[0], TupleType):
            yield f"{self.name} must be a tuple, but is {type}"


class GetTupleElement(Op, name="get_tuple_element"):
    """One element of a tuple."""

    traits = OPAQUE
    operand = _TupleOperand("i1")
    index = Integer32("i2")
    result = AnyValue(None)

    @property
    def elements(self) -> tuple[Type, ...]:
        if not isinstance(self.operand, TupleType):
            raise Unevaluable
        return self.operand.elements

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return [operands[0][self.index]]


require(
    GetTupleElement,
    c1=holds("0 <= index < size(operand)", lambda op: 0 <= op.index < len(op.elements), "index", "operand"),
    c2=same_types(
        "type(result) = tuple_element_types(operand)[index]",
        _RESULTS,
        ("the element is", lambda op: [op.elements[op.index]]),
    ).after("c1"),
)
