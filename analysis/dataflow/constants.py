"""The values that a program computes from constants alone, such as an init value or a scatter's indices."""

from typing import cast

from ...dialect.attributes import Dense
from ...dialect.types import Array, TensorType, Type
from ...spec.companions.sources import Constant
from ...spec.execution import Execution
from ...spec.pointwise import Pointwise
from .graph import Analysis, Graph, Node

_SPARE_ELEMENTS = 1 << 21
_PER_WRITTEN_ELEMENT = 16  # a constant that the text spells out pays for the ops that are folded on it
HIGHEST_RANK = 30


class Constants:
    """A declared shape can be of any size, so all folding in a program shares one allowance of elements."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._spare = graph, _SPARE_ELEMENTS
        self._values: Analysis[Array | None] = Analysis(lambda node: node.inputs, self._fold)
        self._is_constant: Analysis[bool] = Analysis(
            lambda node: node.inputs if self._is_foldable(node) else (),
            lambda node, operands: all(operands) and self._is_foldable(node),
        )
        self._written: set[Dense] = set()

    def __getitem__(self, node: Node) -> Array | None:
        return self._values[node] if self._is_constant[node] else None

    def afford(self, elements: int) -> bool:
        """Take work on this many elements from the allowance, if it is there."""
        if elements > max(self._spare, 1):
            return False
        self._spare -= elements
        return True

    def _is_foldable(self, node: Node) -> bool:
        if node.name == "merge":  # into or out of a manual computation, without being split
            return [each.type for each in node.inputs] == [node.type]
        if node.operation is None or not all(map(_is_array, (node.type, *node.operation.operand_types))):
            return False
        op = self._graph.op(node)
        is_foldable = (op.traits.is_foldable and not op.reads_operand_values) or isinstance(op, Pointwise)
        return is_foldable and not op.why_unsupported()

    def _fold(self, node: Node, operands: list[Array | None]) -> Array | None:
        if any(operand is None for operand in operands):
            return None
        if node.name == "merge":
            return operands[0]
        op = self._graph.op(node)
        if isinstance(op, Constant) and isinstance(op.value, Dense) and op.value not in self._written:
            self._written.add(op.value)
            self._spare += _PER_WRITTEN_ELEMENT * op.value.data.size
        if not self.afford(node.tensor.size or 0):
            return None
        value: Array = op.evaluate(operands, cast(Execution, None))[0]  # these ops ask nothing of an execution
        return value


def _is_array(type: Type) -> bool:
    return isinstance(type, TensorType) and type.rank <= HIGHEST_RANK and bool(type.size)
