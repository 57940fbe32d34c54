"""Judges each op on the values that a device dumped, which are named as in a trace."""

import math
from collections.abc import Mapping

import numpy as np

from ...analysis.bits import same
from ...dialect.diagnostics import abbreviated
from ...dialect.errors import InputError
from ...dialect.program import Value
from ...dialect.types import Array, TensorType, Type, index_of
from ...interpreter.arguments import to_tensor
from ...spec.pointwise import Pointwise
from ..judge.one_op import ResultVerdict
from ..wording import element_name, value_text
from .model import Blame, Model, named_tensors
from .steps import Step, in_order, results_of
from .trials import Case, Fault

_FUSED = 32  # how many cheap ops before an op a device may have computed again, unrounded


class Dump:
    def __init__(self, model: Model, arrays: Mapping[str, object]) -> None:
        self.model, self._arrays = model, arrays
        self._keys = {_bare(name): name for name in arrays}
        self._opened = {name[:end] for name in self._keys for end, char in enumerate(name) if char == "/"}
        self._dumped: set[Value] = set(model.steps.arguments)
        self._read: set[str] = set()

    @property
    def unread(self) -> list[str]:
        """The names that belong to no value of the run."""
        return [name for name in self._arrays if name not in self._read]

    def first_illegal(self) -> Blame | None:
        for argument in self.model.steps.arguments:
            if difference := self._difference(argument.name, argument):
                name, verdict = difference
                element = element_name(name, verdict.index or ())
                raise InputError(
                    f"the values are of another input: {element} is {verdict.claimed}, but {verdict.allowed}"
                )
        blame = next(filter(None, map(self._checked, self.model.steps.top)), None)
        if blame is None and not any(step in self._dumped for step in self.model.steps.step_of):
            names = abbreviated(", ".join(self.unread[:5])) or "none, beside the arguments'"
            example = next((result.name for result in results_of(self.model.steps.top)), "%0")
            raise InputError(f"no value is named as in a trace, such as {example}; the names are: {names}")
        return blame

    def _checked(self, step: Step) -> Blame | None:
        """A call or a loop is opened only if the dump has values from inside it."""
        if not (step.can_unroll and _bare(step.name) in self._opened):
            return self._judged(step)
        passed = self.model.steps.passed
        for inner in self.model.steps.unrolled(step):
            if blame := self._passed_on() or self._checked(inner):
                return blame
        passed += [(step, result.name, result) for result in step.operation.results]
        return self._passed_on()

    def _passed_on(self) -> Blame | None:
        """What goes into a region or comes out of it has a second name, and must be the same under both."""
        passed = self.model.steps.passed
        while passed:
            step, name, value = passed.pop(0)
            root = self.model.steps.root(value)
            if root not in self._dumped:
                if (arrays := self._tensors(name, root.type)) is not None:
                    self.model.keep([root], arrays)
                    self._dumped.add(root)
                    if blame := self._judged_result(self.model.steps.step_of[root]):
                        return blame
            elif difference := self._difference(name, root):
                self.model.record(step, [difference[1]])
                fault = Fault(self.model.case([step], step.operation.results), "illegal", verdict=difference[1])
                return Blame(step, [step], fault, difference[0])
        return None

    def _judged(self, step: Step) -> Blame | None:
        for result in step.operation.results:
            if (arrays := self._tensors(result.name, result.type)) is not None:
                self.model.keep([result], arrays)
                self._dumped.add(result)
        return self._judged_result(step)

    def _judged_result(self, step: Step) -> Blame | None:
        """With the ops before it whose results the dump lacks. An op stays open until a later one covers it."""
        model = self.model
        model.trials.progress("judging ops")
        outputs = [result for result in step.operation.results if result in self._dumped]
        if not outputs:
            if step.operation.results:
                model.record(step, [], "open")
            return None
        steps = model.cone(step, self._is_missing, math.inf)
        claim = model.arrays_of(outputs)
        verdicts = model.trials.judge_case(model.case(steps, outputs), claim)
        if any(verdict.is_illegal for verdict in verdicts):
            verdicts = self._if_fused(step, steps, outputs) or verdicts
        model.record(step, verdicts)
        if model.judged[step].status == "bounded":
            for covered in steps[:-1]:
                model.record(covered, [], "bounded")
        if model.judged[step].status != "illegal":
            return None
        i = next(i for i, verdict in enumerate(verdicts) if verdict.is_illegal)

        def known(case: Case) -> Fault:
            return Fault(case, "illegal", results=claim, result=i, verdict=verdicts[i])

        return model.attempt(steps, known, outputs)

    def _if_fused(self, step: Step, steps: list[Step], outputs: list[Value]) -> list[ResultVerdict] | None:
        """No run can show whether the device fused the op with those before it, so that is taken to be so."""
        model = self.model
        cheap = model.cone(step, lambda maker: self._is_missing(maker) or _is_cheap(maker), len(steps) + _FUSED)
        wider = in_order({own for each in cheap for own in model.cone(each, self._is_missing, math.inf)})
        for block in (steps, wider):
            verdicts = model.trials.judge_case(model.case(block, outputs), model.arrays_of(outputs), may_be_fused=True)
            if not any(verdict.is_illegal for verdict in verdicts):
                return verdicts
        return None

    def _is_missing(self, step: Step) -> bool:
        return not self._dumped.issuperset(step.operation.results)

    def _tensors(self, name: str, type: Type) -> list[Array] | None:
        wanted = [(self._keys.get(_bare(key), key), own) for key, own in named_tensors(name, type)]
        self._read.update(key for key, _ in wanted)
        if not all(key in self._arrays and isinstance(own, TensorType) for key, own in wanted):
            return None
        stored = [
            (key, TensorType(own.shape, own.element.storage)) for key, own in wanted if isinstance(own, TensorType)
        ]
        limits = self.model.trials.limits
        return [
            to_tensor(_from_buffer(self._arrays[key], own), own, f"{key} of the values", limits) for key, own in stored
        ]

    def _difference(self, name: str, value: Value) -> tuple[str, ResultVerdict] | None:
        found, given = self._tensors(name, value.type) or [], self.model.arrays_of([value])
        for (key, type), ours, theirs in zip(named_tensors(name, value.type), found, given, strict=False):
            assert isinstance(type, TensorType)
            if ours.shape == theirs.shape and (differs := ~same(ours, theirs)).any():
                index = index_of(np.argmax(differs), ours.shape)
                claimed, allowed = (value_text(array[index], type.element) for array in (ours, theirs))
                clause = f"it must be what {value.name} is there, {allowed}"
                return key, ResultVerdict(int(differs.sum()), True, math.inf, index, claimed, clause)
        return None


def _bare(name: str) -> str:
    return name.replace("%", "")


def _from_buffer(given: object, type: TensorType) -> object:
    """A device dumps buffers: with no shape, and with the bits of a float that NumPy lacks as unsigned integers."""
    if not isinstance(given, np.ndarray):
        return given
    dtype = type.element.dtype
    is_foreign = type.element.kind == "float" and dtype.type.__module__ == "ml_dtypes"
    array = given.view(dtype) if is_foreign and given.dtype == np.dtype(f"u{dtype.itemsize}") else given
    return array.reshape(type.static_shape) if type.is_static and array.shape == (type.size,) else array


def _is_cheap(step: Step) -> bool:
    return step.is_constant or isinstance(step.op, Pointwise) or bool(step.op and step.op.traits.moves)
