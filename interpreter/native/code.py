"""Writes LLVM IR as text. A register is a scalar or a vector, and every instruction works on both."""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

STOP = 128  # the byte offset, in a launch's control block, of the word that tells every loop to end
_BYTES = {"float": 4, "double": 8, "ptr": 8}
_SUFFIXES = {"float": "f32", "double": "f64"}
_FARTHEST_SHUFFLED = 4  # elements between those of a vector that is still loaded at once


class Uncompilable(Exception):
    """The kernels run it with NumPy."""


class Register(NamedTuple):
    name: str  # or a constant
    element: str
    width: int = 1

    @property
    def type(self) -> str:
        return vector_of(self.element, self.width)

    @property
    def bits(self) -> int:
        return 8 * _BYTES[self.element] if self.element in _BYTES else int(self.element[1:])

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


Index: TypeAlias = Register | int
State: TypeAlias = Sequence[Register]


def vector_of(element: str, width: int) -> str:
    return element if width == 1 else f"<{width} x {element}>"


def literal(number: float, element: str, width: int = 1) -> Register:
    """A float must be a value of its type."""
    if element in _SUFFIXES:
        text = "0x" + struct.pack(">d", number).hex()
    else:
        half = 1 << int(element[1:]) - 1
        text = str((int(number) + half) % (2 * half) - half)
    return Register(text if width == 1 else f"splat ({element} {text})", element, width)


def address(number: int) -> Register:
    """Of memory that outlives all code."""
    return Register(f"inttoptr (i64 {number} to ptr)", "ptr")


def as_register(index: Index) -> Register:
    return index if isinstance(index, Register) else literal(index, "i64")


class Code:
    """The body of one function, which has the control block as `%control`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._buffers: list[str] = []
        self._block = "entry"

    def function(self, name: str, parameters: Sequence[str], *, is_public: bool = False) -> str:
        head = f"define {'' if is_public else 'internal '}void @{name}(ptr %control, {', '.join(parameters)}) #0 {{"
        return "\n".join([head, "entry:", *self._buffers, *self.lines, "ret void", "}"])

    def emit(self, text: str, element: str, width: int = 1) -> Register:
        self.lines.append(f"%r{len(self.lines)} = {text}")
        return Register(f"%r{len(self.lines) - 1}", element, width)

    def op(self, name: str, lhs: Index, rhs: Register | float) -> Register:
        """With a name such as `icmp slt`, a comparison."""
        lhs = as_register(lhs)
        element = "i1" if name[1:4] == "cmp" else lhs.element
        return self.emit(f"{name} {lhs}, {_like(rhs, lhs).name}", element, lhs.width)

    def select(self, pred: Register, on_true: Register | float, on_false: Register) -> Register:
        return self.emit(f"select {pred}, {_like(on_true, on_false)}, {on_false}", *on_false[1:])

    def cast(self, name: str, x: Register, element: str) -> Register:
        if x.element == element:
            return x
        return self.emit(f"{name} {x} to {vector_of(element, x.width)}", element, x.width)

    def resized(self, x: Register, bits: int, *, is_signed: bool = False) -> Register:
        return self.cast("trunc" if bits < x.bits else "sext" if is_signed else "zext", x, f"i{bits}")

    def intrinsic(self, name: str, x: Register, *others: Register | float) -> Register:
        operands = [x, *[_like(other, x) for other in others]]
        callee = f"{x.type} @llvm.{name}.{f'v{x.width}' * (x.width > 1)}{_SUFFIXES.get(x.element, x.element)}"
        self.declarations.add(f"declare {callee}({', '.join(operand.type for operand in operands)})")
        return self.emit(f"call {callee}({', '.join(map(str, operands))})", *x[1:])

    def shuffle(self, first: Register, second: Register, places: Sequence[int]) -> Register:
        if len(places) == 1:
            return self.emit(f"extractelement {first}, i32 {places[0]}", first.element)
        mask = f"<{len(places)} x i32> <{', '.join(f'i32 {place}' for place in places)}>"
        return self.emit(f"shufflevector {first}, {second}, {mask}", first.element, len(places))

    def joined(self, parts: Sequence[Register]) -> Register:
        """Vectors of one width, whose number is a power of two."""
        if len(parts) == 1:
            return parts[0]
        low, high = self.joined(parts[: len(parts) // 2]), self.joined(parts[len(parts) // 2 :])
        return self.shuffle(low, high, range(2 * low.width))

    def splat(self, x: Register, width: int) -> Register:
        if width == 1:
            return x
        one = self.emit(f"insertelement {vector_of(x.element, width)} poison, {x}, i32 0", x.element, width)
        return self.shuffle(one, one, [0] * width)

    def any(self, pred: Register) -> Register:
        if pred.width == 1:
            return pred
        return self.op("icmp ne", self.emit(f"bitcast {pred} to i{pred.width}", f"i{pred.width}"), 0)

    def buffer(self, size: int) -> Register:
        """Bytes on the stack."""
        self._buffers.append(f"%b{len(self._buffers)} = alloca [{size} x i8], align 64")
        return Register(f"%b{len(self._buffers) - 1}", "ptr")

    def offset(self, pointer: Register, index: Index, stride: int = 1) -> Register:
        if not stride or index == 0:
            return pointer
        distance = self.op("mul", index, stride) if isinstance(index, Register) else as_register(index * stride)
        return self.emit(f"getelementptr i8, {pointer}, {distance}", "ptr")

    def load(self, pointer: Register, element: str, width: int = 1, stride: int | None = None) -> Register:
        """Elements that lie `stride` bytes apart. It reads nothing before the first of them or beyond the last."""
        size = Register("", element).bits // 8
        if width == 1 or stride is None or stride == size:
            return self.emit(f"load {vector_of(element, width)}, {pointer}, align 1", element, width)
        if not stride:
            return self.splat(self.load(pointer, element), width)
        if stride == -size:
            backward = self.load(self.offset(pointer, width - 1, stride), element, width)
            return self.shuffle(backward, backward, range(width)[::-1])
        if is_near(stride, size):  # in two halves that overlap, as the span is no power of two
            span = (width - 1) * stride // size + 1
            half = 1 << (span - 1).bit_length() - 1
            low, high = (self.load(self.offset(pointer, start, size), element, half) for start in (0, span - half))
            return self.shuffle(
                low, high, [i + (2 * half - span) * (i >= half) for i in range(0, span, stride // size)]
            )
        vector = Register("poison", element, width)
        for lane in range(width):
            one = self.load(self.offset(pointer, lane, stride), element)
            vector = self.emit(f"insertelement {vector}, {one}, i32 {lane}", element, width)
        return vector

    def store(self, x: Register, pointer: Register, stride: int | None = None) -> None:
        if x.width == 1 or stride is None or 8 * stride == x.bits:
            self.lines.append(f"store {x}, {pointer}, align 1")
        else:
            for lane in range(x.width):
                self.store(self.shuffle(x, x, [lane]), self.offset(pointer, lane, stride))

    def argument(self, number: int) -> Register:
        """In `@main`, the address of one of the launch's arrays."""
        return self.load(self.offset(Register("%arrays", "ptr"), number, 8), "ptr")

    def call(self, name: str, arguments: Sequence[Register]) -> None:
        self.lines.append(f"call void @{name}(ptr %control, {', '.join(map(str, arguments))})")

    def goes_on(self) -> Register:
        flag = self.offset(Register("%control", "ptr"), STOP)
        return self.op("icmp eq", self.emit(f"load volatile i64, {flag}", "i64"), 0)

    def repeat(self, state: State, body: Callable[[State], tuple[Register, State]]) -> State:
        """Run `body` on its own last state, for as long as it says so."""
        before, head = self._block, f"loop{len(self.lines)}"
        self._enter(head, f"br label %{head}")
        place, current = len(self.lines), [self.emit("", *x[1:]) for x in state]
        is_repeated, following = body(current)
        for i, (own, first, later) in enumerate(zip(current, state, following, strict=True)):
            self.lines[place + i] += f"phi {own.type} [{first.name}, %{before}], [{later.name}, %{self._block}]"
        self._enter(f"{head}.end", f"br {is_repeated}, label %{head}, label %{head}.end")
        return following

    def loop(
        self,
        start: Index,
        stop: Index,
        body: Callable[[Register, State], State | None],
        state: State = (),
        *,
        is_unrolled: bool = False,
    ) -> State:
        """`start` is below `stop`. Unless the loop is short, it also ends when the launch is stopped."""
        if is_unrolled and isinstance(start, int) and isinstance(stop, int):
            for index in range(start, stop):
                state = body(as_register(index), state) or ()
            return state
        is_short = isinstance(start, int) and isinstance(stop, int) and stop - start <= 64

        def turn(current: State) -> tuple[Register, State]:
            before = len(self.lines)
            following, index = body(current[0], current[1:]) or (), self.op("add", current[0], 1)
            has_more = self.op("icmp slt", index, as_register(stop))
            if not is_short or any(line.endswith(":") for line in self.lines[before:]):
                has_more = self.op("and", has_more, self.goes_on())
            return has_more, [index, *following]

        return self.repeat([as_register(start), *state], turn)[1:]

    def when(self, pred: Register, body: Callable[[], object], *, is_rare: bool = False) -> None:
        pred = self.intrinsic("expect", pred, 0) if is_rare else pred
        name = f"when{len(self.lines)}"
        self._enter(name, f"br {pred}, label %{name}, label %{name}.end")
        body()
        self._enter(f"{name}.end", f"br label %{name}.end")

    def _enter(self, block: str, branch: str) -> None:
        self.lines += [branch, f"{block}:"]
        self._block = block


def is_near(stride: int, size: int) -> bool:
    """Whether a vector of such elements is quick to load."""
    return stride % size == 0 and -1 <= stride // size <= _FARTHEST_SHUFFLED


def _like(x: Register | float, other: Register) -> Register:
    return x if isinstance(x, Register) else literal(x, *other[1:])
