"""A program's data flow with its calls expanded, so that a function's values are seen as each caller makes them."""

import builtins
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ...dialect.attributes import Attribute, DenseArray
from ...dialect.program import Function, Operation, Program, Region, Value
from ...dialect.types import I64, UNKNOWN, ElementType, TensorType, Type
from ...spec.companions.asynchronous import AsyncDone, AsyncStart
from ...spec.companions.control_flow import Caller, Case, GetTupleElement, Identity, If, While
from ...spec.companions.layout import BroadcastInDim
from ...spec.companions.parallel import ManualComputation, RunParallel
from ...spec.companions.shorthands import Shorthand
from ...spec.op import Op
from ...spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ...spec.registry import op_class
from ...spec.traits import OPAQUE, Traits

T = TypeVar("T")

_DEEPEST = 48  # calls and regions inside each other; what lies deeper waits its turn, off Python's stack
_SMALL_FUNCTION = 32  # ops. One that calls no other is always expanded: jnp.where and jnp.clip are such
_GROWTH, _SPARE_OPS = 8, 2000  # how far repeated calls may grow the graph beyond the text

_FOLLOWED = Caller, If, Case, While, ManualComputation, RunParallel, GetTupleElement, AsyncStart, AsyncDone, Shorthand


@dataclass(eq=False, slots=True)
class Node:
    """One result of one op, in one call. `name` is the op's without its dialect, or one of three others.

    An `unknown` may be anything of its type. A `merge` takes its elements from its inputs. A future is a `tuple`.
    """

    type: Type
    name: str = "unknown"
    inputs: Sequence["Node"] = ()
    index: int = 0
    operation: Operation | None = None
    captured: Sequence["Node"] = ()  # what the op's regions use from outside, region after region
    grid: DeclaredGrid = UNKNOWN_GRID

    @property
    def kind(self) -> "builtins.type[Op]":
        return (self.operation and op_class(self.operation)) or Op

    @property
    def traits(self) -> Traits:
        return self.kind.traits if self.operation else OPAQUE

    @property
    def tensor(self) -> TensorType:
        assert isinstance(self.type, TensorType)
        return self.type

    @property
    def element(self) -> ElementType:
        return self.tensor.element


Scope = dict[Value, Node]


class Graph:
    """A public function may get any arguments. A private one gets what its callers give it."""

    def __init__(self, program: Program, grid: DeclaredGrid) -> None:
        self.program = program
        self.nodes: list[Node] = []
        self.scopes: list[Scope] = []  # the node of each value, for each time that a function is expanded
        self._ops: dict[tuple[Operation, DeclaredGrid], Op] = {}
        self._waiting: deque[tuple[Region, Scope, DeclaredGrid]] = deque()
        self._expanded: set[Function] = set()
        self._entered: set[tuple[Function, DeclaredGrid]] = set()
        bodies = {function: list(function.body.walk()) for function in program.functions.values() if function.body}
        self._costs = {function: _cost(operations) for function, operations in bodies.items()}
        self._spare = _GROWTH * sum(map(len, bodies.values())) + _SPARE_OPS
        for function in sorted(bodies, key=lambda function: not function.is_public):
            if function.is_public or function not in self._expanded:
                self._enter(function, grid)
            while self._waiting:
                self._visit(*self._waiting.popleft(), depth=0)

    def op(self, node: Node) -> Op:
        assert node.operation is not None
        return self._op(node.operation, node.grid)

    def _op(self, operation: Operation, grid: DeclaredGrid) -> Op:
        if (operation, grid) not in self._ops:
            kind = op_class(operation)
            assert kind is not None
            self._ops[operation, grid] = kind(operation, self.program, grid)
        return self._ops[operation, grid]

    def _enter(self, function: Function, grid: DeclaredGrid) -> None:
        """Have a function visited once with unknown arguments."""
        if function.body and (function, grid) not in self._entered:
            self._entered.add((function, grid))
            self._expanded.add(function)
            self.scopes.append({})
            self._waiting.append((function.body, self.scopes[-1], grid))

    def _visit(self, region: Region, scope: Scope, grid: DeclaredGrid, depth: int) -> list[Node]:
        """What the region returns. An argument that is not in `scope` is unknown."""
        if depth > _DEEPEST:
            self._waiting.append((region, scope, grid))
            return [Node(type) for type in region.type.outputs]
        for operation in region.operations:
            if operation is region.terminator:
                return _operands(operation, scope)
            results = self._results(operation, scope, grid, depth + 1)
            scope.update(zip(operation.results, results, strict=False))
        return []

    def _results(self, operation: Operation, scope: Scope, grid: DeclaredGrid, depth: int) -> Sequence[Node]:
        """The nodes of the op's results, or none if nothing is known of them."""
        kind, inputs = op_class(operation), _operands(operation, scope)
        if kind is None:
            for region in operation.regions:
                self._visit(region, scope, grid, depth)
            return ()
        if issubclass(kind, Identity):
            return inputs
        if issubclass(kind, _FOLLOWED):
            return self._follow(self._op(operation, grid), inputs, scope, depth)
        captured = []
        for region in operation.regions:
            if _cost(region.operations):
                self._visit(region, scope, grid, depth)
            captured += [_node(value, value.type, scope) for value in region.captured]
        results = [
            Node(result.type, kind.label, inputs, index, operation, captured, grid)
            for index, result in enumerate(operation.results)
        ]
        self.nodes += results
        return results

    def _follow(self, op: Op, inputs: list[Node], scope: Scope, depth: int) -> Sequence[Node]:
        if isinstance(op, Caller):
            return self._call(op.function, inputs, op.grid, depth)
        if isinstance(op, Shorthand):
            return self._twin(op, inputs)
        if isinstance(op, AsyncStart):
            results = self._visit(op.body, dict(zip(op.body.arguments, inputs, strict=True)), op.grid, depth)
            return [Node(op.result_types[0], "tuple", results)]
        if isinstance(op, GetTupleElement | AsyncDone):
            index = op.index if isinstance(op, GetTupleElement) else 0
            return [inputs[0].inputs[index]] if inputs[0].name == "tuple" else ()
        if isinstance(op, RunParallel):
            for function in op.functions:
                self._enter(function, DeclaredGrid(len(op.programs), len(op.programs[0])))
            return ()
        if isinstance(op, While):
            state = zip(inputs, op.body.arguments, op.body.returned, strict=True)
            kept = [input if argument is returned else Node(input.type) for input, argument, returned in state]
            for region in (op.cond, op.body):
                scope.update(zip(region.arguments, kept, strict=True))
                self._visit(region, scope, op.grid, depth)
            return kept
        grid = op.grid
        if isinstance(op, ManualComputation):
            grid = DeclaredGrid(1, op.mesh.size)
            for argument, input in zip(op.body.arguments, inputs, strict=True):
                scope[argument] = Node(argument.type, "merge", [input])
        branches = [self._visit(region, scope, grid, depth) for region in op.operation.regions]
        return [Node(type, "merge", sources) for type, *sources in zip(op.result_types, *branches, strict=False)]

    def _twin(self, op: Shorthand, inputs: list[Node]) -> Sequence[Node]:
        """The standard's op that it stands for, on its operands as that op takes them."""

        def node_of(standard: Op, operands: Sequence[Node]) -> Node:
            return Node(standard.result_types[0], standard.label, operands, 0, standard.operation, (), op.grid)

        def operand(position: int, type: Type) -> Node:
            input, axes = inputs[position], op.twin_axes(position)
            if axes is None or not isinstance(type, TensorType):
                return Node(type, "merge", [input])
            if input.type == type and list(axes) == sorted(axes):
                return input
            attributes: dict[str, Attribute] = {"broadcast_dimensions": DenseArray(I64, tuple(axes))}
            return node_of(op.as_op(BroadcastInDim.name, [input.tensor], type, attributes), [input])

        types = op.twin.operand_types
        if len(inputs) < len(types) or op.why_unsupported():
            return ()
        self.nodes.append(node := node_of(op.twin, [operand(*each) for each in enumerate(types)]))
        return [Node(op.result_types[0], "merge", [node])]

    def _call(self, function: Function, inputs: list[Node], grid: DeclaredGrid, depth: int) -> Sequence[Node]:
        if function.body is None:
            return ()
        cost = self._costs[function] if function in self._expanded else 0
        if cost > self._spare or depth > _DEEPEST:
            self._enter(function, grid)
            return ()
        self._spare -= cost
        self._expanded.add(function)
        self.scopes.append(dict(zip(function.body.arguments, inputs, strict=True)))
        return self._visit(function.body, self.scopes[-1], grid, depth)


def _cost(operations: Sequence[Operation]) -> int:
    """Nothing for a few ops that lead to no others."""
    leads_on = any(each.regions or issubclass(op_class(each) or Op, Caller) for each in operations)
    return len(operations) if leads_on or len(operations) > _SMALL_FUNCTION else 0


def _operands(operation: Operation, scope: Scope) -> list[Node]:
    return [_node(value, type, scope) for value, type in zip(operation.operands, operation.operand_types, strict=False)]


def _node(value: Value, stated: Type, scope: Scope) -> Node:
    node = scope.get(value)
    if node is None or node.type is UNKNOWN:
        node = scope[value] = Node(stated)
    return node


def moved_from(node: Node) -> Sequence[Node]:
    """The nodes whose elements this one only picks or moves, if that is all it does."""
    if not isinstance(node.type, TensorType):
        return ()
    if node.name == "merge":
        return node.inputs
    moved = node.inputs[node.traits.moves or slice(0)]
    return moved[node.index : node.index + 1] if node.traits.moves_apart else moved


class Analysis(Generic[T]):
    """A fact about each node, worked out on demand from those of the nodes that it needs, without recursion."""

    def __init__(self, needs: Callable[[Node], Sequence[Node]], derive: Callable[[Node, list[T]], T]) -> None:
        self._needs, self._derive = needs, derive
        self._facts: dict[Node, T] = {}

    def so_far(self, node: Node) -> T | None:
        """So that one fact can decide whether another is needed."""
        return self._facts.get(node)

    def __getitem__(self, wanted: Node) -> T:
        facts, stack = self._facts, [wanted]
        while stack:
            node = stack.pop()
            if node not in facts:
                needed = self._needs(node)
                if missing := [each for each in needed if each not in facts]:
                    stack += [node, *missing]
                else:
                    facts[node] = self._derive(node, [facts[each] for each in needed])
        return facts[wanted]
