"""Rewrites that hold for real numbers, and that compilers apply to floats. The result of either side is allowed.

The sides differ by more than rounding where a step of only one of them overflows, underflows or gives NaN.
"""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...analysis.arrays import compact
from ...analysis.bounds.assumptions import Assumptions
from ...analysis.bounds.bounds import Bounds
from ...analysis.bounds.value_sets import Form, Possible, united
from ...analysis.regions.scalar_programs import pointwise_op
from ...dialect.types import ScalarType
from ...spec.conversion import constant
from ...spec.pointwise import Pointwise
from ...spec.registry import traits_of
from .elementwise import elementwise, loosened

# A capital stands for one known number in every element.
_RULES = """
(a / b) / (c / d) = (a * d) / (b * c)
(a / b) / c = a / (b * c)
a / (b / c) = (a * c) / b
a / exponential(b) = a * exponential(negate(b))
a / power(b, c) = a * power(b, negate(c))
exponential(a) * exponential(b) = exponential(a + b)
exponential(a) / exponential(b) = exponential(a - b)
power(exponential(a), b) = exponential(a * b)
log(power(a, b)) = log(abs(a)) * b
(a * K) * (b * L) = (a * b) * (K * L)
(a * K) * b = a * (b * K)
a * K + b * K = (a + b) * K
"""
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}

Term = str | tuple[str, Sequence["Term"]]
Bindings = dict[str, Possible]


def _term(node: ast.expr) -> Term:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)], [_term(node.left), _term(node.right)]
    return (ast.unparse(node.func), list(map(_term, node.args))) if isinstance(node, ast.Call) else ast.unparse(node)


RULES = [[_term(ast.parse(side, mode="eval").body) for side in rule.split(" = ")] for rule in _RULES.split("\n")[1:-1]]
_INNER = {part[0] for before, _ in RULES for part in before[1] if not isinstance(part, str)}


def with_rewrites(
    op: Pointwise, operands: Sequence[Possible], result: Possible, why: str, assumptions: Assumptions
) -> Possible:
    """`result` is that of the op as it is written."""
    type = op.result.element
    if not isinstance(type, ScalarType) or type.kind != "float" or op.elements[0] is not type or not result.low.size:
        return result

    def applied(form: Form) -> Possible:
        return elementwise(pointwise_op(form.label, [type] * len(form.operands), type), form.operands, why, assumptions)

    def built(term: Term, bindings: Bindings) -> Form:
        parts = [bindings[part] if isinstance(part, str) else applied(built(part, bindings)) for part in term[1]]
        return Form(term[0], parts)

    forms = [Form(op.label, operands)]
    for before, after in RULES:
        forms += [built(after, bindings) for bindings in itertools.islice(_matches(before, forms[0], {}), 4)]
    if len(forms) > 1:
        result = united([result, *map(applied, forms[1:])], type, why)
    result = _with_masks(op, operands, result, why)
    kept = [form for form in forms[:1] + forms[1:][-1:] if form.label in _INNER]
    return replace(result, forms=[Form(label, [replace(x, forms=()) for x in own]) for label, own, _ in kept])


def _matches(term: Term, form: Form, bindings: Bindings) -> Iterator[Bindings]:
    if term[0] != form.label:
        return
    for operands in (form.operands, form.operands[::-1])[: 1 + traits_of(form.label).is_commutative]:
        found = [bindings]
        for part, operand in zip(term[1], operands, strict=True):
            found = [more for own in found for more in _bound(part, operand, own)]
        yield from found


def _bound(term: Term, operand: Possible, bindings: Bindings) -> Iterator[Bindings]:
    if not isinstance(term, str):
        for form in operand.forms:
            yield from _matches(term, form, bindings)
    elif term.islower() or _is_number(operand, bindings.get(term, operand)):
        yield {**bindings, term: operand}


def _is_number(*tensors: Possible) -> bool:
    """The same one in all of them."""
    values = [compact(tensor.value) for tensor in tensors]
    return all(not x.why and value.size == 1 and value == values[0] for x, value in zip(tensors, values, strict=True))


def _with_masks(op: Pointwise, operands: Sequence[Possible], result: Possible, why: str) -> Possible:
    """A product with a mask of zeros and ones becomes a `select`, which gives 0 where the product is NaN."""
    is_quotient = op.traits.divides and op.traits.accuracy == "rounded"
    if not (op.traits.identity == "one" or is_quotient) or not np.any(is_nan := result.low != result.low):
        return result
    type, is_masked = op.result.element.storage, np.array(False)
    for mask in operands[: 1 if is_quotient else 2]:
        if all(np.all((end == 0) | (end == 1)) for end in (mask.low, mask.high)):
            is_masked = is_masked | (is_nan & (mask.low == 0))
    zero = constant(0, type)
    return loosened(result, result.bounds.unless(is_masked, Bounds(zero, zero, np.array(True))), type, why)
