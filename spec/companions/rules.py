"""Constraints of companion ops, built from the names of the rows that they relate."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...dialect.types import Size, TensorType, types_text
from .. import predicates
from ..constraints import Constraint, Finding, Findings, Unevaluable
from ..op import Op
from ..signature import INTEGER, Slot

_LONGEST_SHAPE = 1 << 10  # far above any rank


class Rule(NamedTuple):
    formula: str
    check: Callable[[Any], Iterable[str | Finding]]
    needs: str = ""

    def after(self, needs: str) -> "Rule":
        return self._replace(needs=needs)

    def __and__(self, other: "Rule") -> "Rule":
        formula, needs = f"{self.formula} and {other.formula}", f"{self.needs} {other.needs}"
        return Rule(formula, lambda op: [*self.check(op)] or other.check(op), needs)


def require(op: type[Op], **rules: Rule) -> None:
    """A key is a number of the standard, such as `c1`, or a label of qreduce's own with `_` for `-`."""
    for key, rule in rules.items():
        label = key.replace("_", "-") if "_" in key else f"{op.label}_{key}"
        op.constraints[key] = Constraint(label, rule.formula, "", rule.check, tuple(rule.needs.split()))


class SizesOperand(Slot[tuple[Size, ...]]):
    """An operand that lists one integer for each axis. An entry is None until its value is known."""

    def __init__(self, label: str) -> None:
        super().__init__(label, INTEGER, rank=1)

    def read(self, op: Op) -> tuple[Size, ...]:
        (type,) = self.tensors(op)
        if type.rank != 1 or type.size is None or type.size > _LONGEST_SHAPE or type.element not in INTEGER:
            raise Unevaluable
        value = op.known_value(op.operand_fields.index(self))
        return (None,) * type.size if value is None else tuple(map(int, value))

    def faults(self, op: Op) -> Findings:
        yield from super().faults(op)
        if isinstance(type := op.types_in(self)[0], TensorType) and (type.size or 0) > _LONGEST_SHAPE:
            yield f"{self.name} must have one entry for each axis, but is {type}"


def tensors(op: Op, names: str) -> dict[str, TensorType]:
    found: dict[str, TensorType] = {}
    for name in names.split():
        row = getattr(op, name)
        found.update(predicates.numbered(name, row) if isinstance(row, tuple) else {name: row})
    return found


def values(op: Op, names: str) -> list[int]:
    """The known entries of some lists or integers, joined."""
    rows = [getattr(op, name) for name in names.split()]
    return [entry for row in rows for entry in (row if isinstance(row, tuple) else [row]) if entry is not None]


def _equal(function: str, names: str) -> str:
    each = [f"{function}({name})" for name in names.split()]
    return " = ".join(each) if len(each) > 1 else f"same({function}({names}...))"


def holds(formula: str, test: Callable[[Any], object], *shown: str) -> Rule:
    """A rule whose message is its formula, with the values of the rows in `shown`."""

    def check(op: Op) -> Findings:
        if not test(op):
            facts = ", ".join(f"{name} is {_text(getattr(op, name))}" for name in shown)
            yield f"{formula} must hold, but {facts}" if facts else f"{formula} must hold"

    return Rule(formula, check)


def _text(value: object) -> str:
    return (
        predicates.listed("?" if entry is None else entry for entry in value)
        if isinstance(value, tuple)
        else str(value)
    )


def same_shape(names: str) -> Rule:
    return Rule(_equal("shape", names), lambda op: predicates.have_same_shape(tensors(op, names)))


def same_element(names: str) -> Rule:
    return Rule(_equal("element_type", names), lambda op: predicates.have_same_element(tensors(op, names)))


def same_baseline_element(names: str) -> Rule:
    formula = _equal("baseline_element_type", names)
    return Rule(formula, lambda op: predicates.have_same_element(tensors(op, names), up_to_baseline=True))


def same_type(names: str) -> Rule:
    return (same_shape(names) & same_element(names))._replace(formula=_equal("type", names))


def same_baseline_type(names: str) -> Rule:
    return (same_shape(names) & same_baseline_element(names))._replace(formula=_equal("baseline_type", names))


def same_types(formula: str, one: tuple[str, Callable[[Any], Any]], other: tuple[str, Callable[[Any], Any]]) -> Rule:
    """Two lists of types, each given by a phrase and a way to read it, are equal."""

    def check(op: Op) -> Findings:
        some, others = tuple(one[1](op)), tuple(other[1](op))
        if not predicates.all_compatible(some, others):
            yield f"{one[0]} {types_text(some)}, but {other[0]} {types_text(others)}"

    return Rule(formula, check)


def unique(names: str) -> Rule:
    formula = f"is_unique({' + '.join(names.split())})"
    return Rule(formula, lambda op: predicates.is_unique(" with ".join(names.split()), values(op, names)))


def ascending(name: str) -> Rule:
    return Rule(f"is_sorted({name})", lambda op: predicates.is_sorted(name, values(op, name)))


def positive(name: str) -> Rule:
    return holds(f"0 < {name}", lambda op: all(value > 0 for value in values(op, name)), name)


def not_negative(name: str) -> Rule:
    return holds(f"0 <= {name}", lambda op: all(value >= 0 for value in values(op, name)), name)


def axes(name: str, of: str) -> Rule:
    def check(op: Op) -> Findings:
        row = getattr(op, name)
        for owner, tensor in tensors(op, of).items():
            if isinstance(row, tuple):
                yield from predicates.are_axes(name, row, owner, tensor.rank)
            else:
                yield from predicates.is_axis(name, row, owner, tensor.rank)

    return Rule(f"0 <= {name} < rank({of})", check)


def one_per_axis(names: str, of: str) -> Rule:
    def check(op: Op) -> Findings:
        for name in names.split():
            entries = ["?" if entry is None else entry for entry in getattr(op, name)]
            yield from predicates.has_one_per_axis(name, entries, of, getattr(op, of).rank)

    return Rule(" = ".join([*(f"size({name})" for name in names.split()), f"rank({of})"]), check)


def within_shape(name: str, of: str = "operand") -> Rule:
    def test(op: Op) -> bool:
        pairs = zip(getattr(op, name), getattr(op, of).shape, strict=False)
        return all(size is None or 0 <= size <= (size if bound is None else bound) for size, bound in pairs)

    return holds(f"0 <= {name} <= shape({of})", test, name, of)


def result_shape(formula: str, needs: str = "") -> Rule:
    """The result has the shape that the op's `result_shapes` gives."""
    return Rule(
        f"shape(result) = {formula}", lambda op: predicates.has_shape("result", op.result, op.result_shapes()[0]), needs
    )
