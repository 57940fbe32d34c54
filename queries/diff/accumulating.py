"""In which types does a program add and multiply?"""

from collections.abc import Iterable

from ...dialect.program import Operation, Program
from ...dialect.types import ScalarType, TensorType
from ...spec.batch_norm import BatchNorm
from ...spec.companions.contraction import Contraction
from ...spec.reduction import Reduction
from ...spec.registry import op_class


def narrows_an_accumulator(program: Program, other: Program) -> bool:
    """Whether it accumulates in a quantized or narrow float type in which the other program never does.

    What that loses is then a difference between the programs, although another order might lose less.
    """
    reductions = [each for each in program.walk() if (kind := op_class(each)) and issubclass(kind, Reduction)]
    steps = [step for reduction in reductions for step in reduction.regions[-1].walk()]
    return bool(_narrow_arithmetic(steps) - _narrow_arithmetic(other.walk()))


def _narrow_arithmetic(operations: Iterable[Operation]) -> set[tuple[bool, ScalarType]]:
    """Of each sum or product of quantized values or of floats under 32 bits: whether it is a product, and its type."""
    found = set()
    for operation in operations:
        kind = op_class(operation)
        if kind and (
            issubclass(kind, Contraction | BatchNorm) or (kind.traits.may_wrap and kind.traits.accuracy == "rounded")
        ):
            for type in (type.element for type in operation.result_types if isinstance(type, TensorType)):
                if type.kind == "quantized" or (type.kind == "float" and type.bits < 32):
                    found.add((kind.traits.identity == "one", type.storage))
    return found
