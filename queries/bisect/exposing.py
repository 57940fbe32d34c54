"""Has the backend return every value, and judges each op on the backend's own operands."""

from collections.abc import Iterator, Sequence

from ...dialect.program import Value, values_used_by
from ...dialect.types import Array, TensorType
from ...interpreter.executable import flattened, nested
from ...interpreter.memory import bytes_of
from ...spec.execution import Datum
from ...spec.pointwise import Pointwise
from .gaps import FAR, gap, noise_of
from .halving import fewest
from .model import SHARES, Blame, Model, named_tensors
from .steps import Step, in_order, results_of
from .trials import Failure

_MOST_STEPS = 1000  # in a run, as compilers take more than linear time
_MOST_BYTES = 1 << 30
_NEIGHBOURS = 12  # how many ops around a suspect may share its fault
_MOST_NEIGHBOURHOODS = 8  # that are tried for each run


def first_illegal(model: Model) -> Blame | None:
    hidden: set[object] = set()
    for batch in _batches(model):
        model.trials.doing = "exposing values"
        suspects = [step for step in list(_exposed(model, batch, hidden)) if _is_suspect(model, step)]
        if blame := _confirmed(model, suspects, batch):
            return blame
    return None


def _batches(model: Model) -> Iterator[list[Step]]:
    limits = model.trials.limits
    room = min(limits.memory // SHARES, _MOST_BYTES)
    batch: list[Step] = []
    touched: set[Value] = set()
    size = 0
    for step in model.steps.walk(model.steps.top):
        if not step.operation.results:
            continue
        own = {*map(model.steps.root, values_used_by(step.operation)), *step.operation.results}
        limits.require_memory(_bytes_of(own), f"{model.program.place(step.operation)}: {step.operation.name}")
        if batch and (len(batch) == _MOST_STEPS or size + _bytes_of(own - touched) > room):
            yield batch
            batch, touched, size = [], set(), 0
        batch.append(step)
        size += _bytes_of(own - touched)
        touched |= own
    if batch:
        yield batch


def _bytes_of(values: set[Value]) -> int:
    return sum(bytes_of(type) for value in values for _, type in named_tensors("", value.type))


def _exposed(model: Model, steps: Sequence[Step], hidden: set[object]) -> Iterator[Step]:
    """The steps whose results are now the backend's. It runs the model, yet may be unable to return some of them.

    `hidden` gains the kinds of those, so that each kind is searched for only once.
    """
    if len(steps) == 1 and _kind(steps[0]) in hidden:
        model.evaluate(steps[0])
        model.record(steps[0], [], "open")
        return
    shown = [step for step in steps if _kind(step) not in hidden]
    try:
        if shown:
            outputs = results_of(shown)
            model.keep(outputs, model.trials.run(model.case(model.steps.with_constants(steps), outputs)))
    except Failure:
        if len(steps) == 1:
            hidden.add(_kind(steps[0]))
            yield from _exposed(model, steps, hidden)
        else:
            yield from _exposed(model, steps[: len(steps) // 2], hidden)
            yield from _exposed(model, steps[len(steps) // 2 :], hidden)
        return
    for step in steps:
        if _kind(step) in hidden:
            yield from _exposed(model, [step], hidden)
    yield from shown


def _kind(step: Step) -> object:
    return step.operation.name, step.operation.operand_types, step.operation.result_types


def _is_suspect(model: Model, step: Step) -> bool:
    model.trials.progress("judging ops")
    model.record(step, model.judge(step))
    return model.judged[step].status == "illegal"


def _confirmed(model: Model, suspects: Sequence[Step], batch: Sequence[Step]) -> Blame | None:
    """A compiler may compute an operand again, unrounded, beside returning it. So only a run alone blames an op."""
    model.trials.doing = "running suspects alone"
    gaps: dict[Step, float] = {}
    for step, results in _apart(model, suspects):
        width = gap(model.arrays_of(results_of([step])), list(flattened(results))) if results else 1.0
        noises = [noise_of(type.element) for type in step.operation.operand_types if isinstance(type, TensorType)]
        gaps[step] = width * (width > max(noises, default=0))
        if results:
            model.record(step, model.judge(step, results))
    widest = sorted(suspects, key=lambda step: -gaps[step])[: _MOST_NEIGHBOURHOODS // 2]
    widest += [step for step in suspects if gaps[step]][: _MOST_NEIGHBOURHOODS // 2]
    for step in suspects:
        if model.judged[step].status == "illegal":
            # A division by a constant may become a product.
            alone = [step] if isinstance(step.op, Pointwise) else _with_scalars(model, step)
            if blame := model.attempt(alone, model.trials.illegality, results_of([step])):
                return blame
        elif not gaps[step]:
            continue
        if step in widest and (blame := _among_neighbours(model, step, batch)):
            return blame
        model.record(step, [], "open")
        model.unconfirmed += [step] * (gaps[step] > FAR)
    return None


def _apart(model: Model, steps: Sequence[Step]) -> Iterator[tuple[Step, list[Datum]]]:
    """Each op's results when all its operands are arguments, or none if the backend cannot run it so."""
    if not steps:
        return
    try:
        arrays: Iterator[Array] = iter(model.trials.run(model.case(steps, results_of(steps), apart=True)))
    except Failure:
        if len(steps) == 1:
            yield steps[0], []
        else:
            yield from _apart(model, steps[: len(steps) // 2])
            yield from _apart(model, steps[len(steps) // 2 :])
        return
    for step in steps:
        yield step, nested(arrays, step.operation.result_types)


def _with_scalars(model: Model, step: Step) -> list[Step]:
    return [own for own in model.steps.with_constants([step]) if own is step or own.is_scalar]


def _among_neighbours(model: Model, step: Step, batch: Sequence[Step]) -> Blame | None:
    """The op is right alone, and far off here. Those before it may share the fault, or a later one overwrite it."""
    model.trials.doing = "running a suspect among its neighbours"
    before = model.cone(step, lambda maker: not maker.is_constant, _NEIGHBOURS)
    shared = {*step.operation.results, *map(model.steps.root, step.operation.operands)}
    users = [user for user in batch if shared & set(map(model.steps.root, values_used_by(user.operation)))]

    def attempt(steps: Sequence[Step], is_looped: bool = False) -> Blame | None:
        return model.attempt(steps, model.trials.illegality, results_of(own for own in steps if not own.is_constant))

    blame = attempt(model.steps.with_constants(in_order({*before, *users[:_NEIGHBOURS]})))
    return blame and fewest(model, blame, attempt)
