"""The search for the op to blame."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from ...dialect.builder import Builder, program_of
from ...dialect.diagnostics import abbreviated, counted
from ...dialect.errors import Error, LimitExceeded
from ...dialect.limits import TOO_DEEP
from ...dialect.printer import print_program
from ...dialect.program import Function, Program
from ...dialect.types import F32, Array, TensorType, scalar_tensor
from ...transforms.cutting import MAIN
from ..wording import element_name
from .dumps import Dump
from .exposing import first_illegal
from .gaps import FAR, gap
from .halving import Fusions, cause_of, fails_alike
from .model import Blame, Model
from .report import Bisection
from .shrinking import shrunk
from .steps import Step, in_order
from .trials import Case, Failure, Fault, Trials

_FAILS = {"crash": "crashes on", "refusal": "refuses", "illegal": "gives results of another type for"}
_NO_BLAME = "no op gave a result that the standard forbids"
_MOST_LISTED = 6


def bisect(program: Program, function: Function, arguments: Sequence[Array], trials: Trials) -> Bisection:
    with _model(program, function, arguments, trials) as model:
        whole = _whole(model, function, arguments)
        try:
            results = trials.run(whole, print_program(program) if whole.program is program else None)
        except Failure as failure:
            return _of_failure(model, failure)
        blame = first_illegal(model)
        width = 0.0 if blame else gap(results, model.arrays_of(model.steps.returned))
        fusions = Fusions(model)
        if width and model.steps.top:
            blame = fusions.search(model.steps.top, width)
            if blame is None and width > FAR and (fault := trials.refuted(whole, results)):
                blame = model.blame(fault, model.steps.top, model.steps.returned)
                return _blaming(model, blame, f"{_illegal_element(blame)}. It shows only in the whole model", fault)
        if blame is None:
            return _report(model, ". ".join([_NO_BLAME, *_doubts(model, width, fusions.narrowest)]))
        reason = _illegal_element(blame)
        if others := _others(model, blame):
            reason += f". It shows only together with {others}"
        trials.doing = "shrinking the reproducer"
        return _blaming(model, blame, reason, shrunk(blame.fault, trials.illegality))


def bisect_dump(
    program: Program, function: Function, arguments: Sequence[Array], values: Mapping[str, object], trials: Trials
) -> Bisection:
    with _model(program, function, arguments, trials) as model:
        dump = Dump(model, values)
        if blame := dump.first_illegal():
            reason = _illegal_element(blame)
            if others := _others(model, blame):
                reason += f". The fault may also lie in {others}, as the values lack what is between"
            return _blaming(model, blame, reason, blame.fault)
        reason = _NO_BLAME
        if unread := dump.unread:
            reason += f". {counted(len(unread), 'name')} fit no value of this run, such as {abbreviated(unread[0])}"
        return _report(model, reason)


@contextmanager
def _model(program: Program, function: Function, arguments: Sequence[Array], trials: Trials) -> Iterator[Model]:
    try:
        model = Model(program, function, arguments, trials)
        with closing(model.store):
            yield model
    except RecursionError:
        raise LimitExceeded(f"{program.place(function.operation)}: {TOO_DEEP}") from None


def _whole(model: Model, function: Function, arguments: Sequence[Array]) -> Case:
    """With the attributes that a cut would lose, wherever a backend can call the function."""
    if function.name == MAIN and all(isinstance(t, TensorType) for t in function.type.inputs + function.type.outputs):
        return Case(model.program, arguments)
    return model.case(model.steps.top, model.steps.returned)


def _doubts(model: Model, width: float, narrowest: Sequence[Step]) -> Iterator[str]:
    """What proves no fault, but is where to look if the model's results are wrong."""
    if width:
        yield (
            f"With no value exposed, the results differ by {width:.2g} of their greatest magnitude, "
            "and halving found no ops whose bounds exclude that"
        )
    if narrowest:
        first, last = (model.place(step)[0] for step in (narrowest[0], narrowest[-1]))
        yield f"The smallest part that differs has {counted(len(narrowest), 'op')}, from line {first} to line {last}"
    if steps := model.unconfirmed:
        yield (
            f"With all values exposed, {counted(len(steps), 'op')} gave a result far outside its bound that no smaller "
            f"run repeats, the first being {steps[0].operation.name} at line {model.place(steps[0])[0]}"
        )


def _of_failure(model: Model, failure: Failure) -> Bisection:
    builder = Builder()
    x = builder.value(scalar_tensor(F32))
    if fault := model.trials.failure(Case(program_of([builder.function(MAIN, [x], [x])]), [np.zeros((), np.float32)])):
        raise Error(f"the backend {_FAILS[fault.outcome]} even a program with no op: {fault.reason}")
    blame = cause_of(model, failure)
    if blame is None:
        raise Error(
            f"the backend {_FAILS[failure.outcome]} the model, but not its ops, so the cause may be an attribute, "
            f"an argument or a function that is never called: {failure.reason}"
        )
    others = _others(model, blame)
    fails = "hangs on" if blame.fault.is_hang else _FAILS[blame.fault.outcome]
    reason = f"the backend {fails} this op{f' together with {others}' if others else ''}"
    reason += f": {blame.fault.reason}" if blame.fault.reason else ""
    model.trials.doing = "shrinking the reproducer"
    fault = shrunk(blame.fault, fails_alike(model, blame.fault))
    if "!quant." in fault.case.as_given()[0]:
        reason += ". If it has no quantized types, --lower gives it the same model on plain ones"
    return _blaming(model, blame, reason, fault)


def _illegal_element(blame: Blame) -> str:
    verdict = blame.fault.verdict
    assert verdict is not None
    count = f" ({verdict.wrong:,} of its elements cannot be right)" if verdict.wrong > 1 else ""
    return f"{element_name(blame.tensor, verdict.index or ())} is {verdict.claimed}, but {verdict.allowed}{count}"


def _others(model: Model, blame: Blame) -> str:
    others = [step for step in blame.steps if step is not blame.step and not step.is_constant]
    names = [f"{step.operation.name} at line {model.place(step)[0]}" for step in others[-_MOST_LISTED:]]
    return ", ".join(names) + (f" and {len(others) - len(names):,} more" if len(others) > len(names) else "")


def _report(model: Model, reason: str) -> Bisection:
    ops = tuple(model.judged[step] for step in in_order(model.judged))
    return Bisection(reason=reason, file=model.program.source.name, ops=ops, runs=model.trials.runs)


def _blaming(model: Model, blame: Blame, reason: str, smallest: Fault) -> Bisection:
    step, verdict = blame.step, blame.fault.verdict
    if verdict:
        model.record(step, [verdict])
    (line, origin), (text, arguments) = model.place(step), smallest.case.as_given()
    if smallest.case.is_looped:
        reason += ". It shows only inside a loop"
    return replace(
        _report(model, reason),
        op=step.operation.name,
        outcome=blame.fault.outcome,
        line=line,
        origin=origin,
        name=step.name,
        index=verdict.index if verdict else None,
        reproducer=text,
        arguments=tuple(map(np.array, arguments)),
        results=tuple(map(np.array, smallest.results)),
    )
