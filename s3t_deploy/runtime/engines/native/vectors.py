"""Writing a function in LLVM's portable vector types with Python's operators.

LLVM splits a vector into whatever registers the CPU has, so nothing here names an instruction set.
Addresses are plain 64-bit numbers, in bytes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar, cast

from llvmlite import ir

_WORD = ir.IntType(64)


def _type(bits: int, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes) if lanes else ir.IntType(bits)


def _operator(name: str, *options: str) -> Callable[["Value", "Value | int"], "Value"]:
    def apply(self: "Value", other: "Value | int") -> "Value":
        return Value(self.builder, getattr(self.builder, name)(*options, self.raw, self.like(other).raw))

    return apply


class Value:
    """A signed integer or a vector of them. Arithmetic wraps, in the width of the left operand."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw = builder, raw
        self.lanes: int = getattr(raw.type, "count", 0)
        self.bits: int = getattr(raw.type, "element", raw.type).width

    __add__, __sub__, __mul__, __and__ = _operator("add"), _operator("sub"), _operator("mul"), _operator("and_")
    __or__, __xor__ = _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("ashr")
    __gt__, __lt__ = _operator("icmp_signed", ">"), _operator("icmp_signed", "<")
    __ge__ = _operator("icmp_signed", ">=")
    above = _operator("icmp_unsigned", ">")
    shifted_down = _operator("lshr")  # with zeros coming in
    over = _operator("sdiv")  # rounds towards zero

    def __neg__(self) -> "Value":
        return self.like(0) - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def like(self, other: "Value | int") -> "Value":
        """`other` in this width, and copied into every lane."""
        if isinstance(other, int):
            return Value(self.builder, ir.Constant(self.raw.type, [other] * self.lanes if self.lanes else other))
        other = other.to(self.bits)
        if other.lanes == self.lanes:
            return other
        first = self.builder.insert_element(self.like(0).raw, other.raw, _WORD(0))
        return Value(self.builder, self.builder.shuffle_vector(first, first, _type(32, self.lanes)(None)))

    def to(self, bits: int, signed: bool = True) -> "Value":
        widen = self.builder.sext if signed and self.bits > 1 else self.builder.zext
        return Value(
            self.builder, (widen if bits > self.bits else self.builder.trunc)(self.raw, _type(bits, self.lanes))
        )

    def where(self, test: "Value", otherwise: "Value | int") -> "Value":
        return Value(self.builder, self.builder.select(test.raw, self.raw, self.like(otherwise).raw))

    def at_least(self, low: "Value | int") -> "Value":
        return self.where(self > low, low)

    def at_most(self, high: "Value | int") -> "Value":
        return self.where(self < high, high)

    def packed(self) -> "Value":
        """A vector of truths as one number, with lane 0 in the lowest bit."""
        return Value(self.builder, self.builder.bitcast(self.raw, ir.IntType(self.lanes)))

    def chosen(self, bits: "Value") -> "Value":
        """The lanes whose bit is set, moved to the front."""
        mask = self.builder.bitcast(bits.to(self.lanes).raw, _type(1, self.lanes))
        return self._intrinsic("experimental.vector.compress", self.raw, mask, self.raw)

    def _intrinsic(self, operation: str, *arguments: Any) -> "Value":
        name = f"llvm.{operation}.{f'v{self.lanes}' if self.lanes else ''}i{self.bits}"
        kind, module = ir.FunctionType(self.raw.type, [each.type for each in arguments]), self.builder.module
        function = module.globals.get(name) or ir.Function(module, kind, name)
        return Value(self.builder, self.builder.call(function, arguments))

    def part(self, first: int, lanes: int) -> "Value":
        return self._shuffled(self, range(first, first + lanes))

    def interleaved(self, other: "Value") -> "Value":
        return self._shuffled(other, (lane + side for lane in range(self.lanes) for side in (0, self.lanes)))

    def unpacked(self, other: "Value") -> tuple["Value", "Value"]:
        """Interleaves the lower, and the upper half of every 16 bytes. No lane moves far, which x86 does fastest."""
        group = 128 // self.bits
        lower = [lane for lane in range(self.lanes) if lane % group < group // 2]
        pairs = [lane + side for lane in lower for side in (0, self.lanes)]
        return self._shuffled(other, pairs), self._shuffled(other, (lane + group // 2 for lane in pairs))

    def as_written(self) -> "Value":
        """The same vector. LLVM cannot merge what made it into what uses it, which can hide the instruction meant."""
        floats = ir.VectorType(ir.FloatType(), self.lanes * self.bits // 32)
        name, module = f"llvm.arithmetic.fence.v{floats.count}f32", self.builder.module
        fence = module.globals.get(name) or ir.Function(module, ir.FunctionType(floats, [floats]), name)
        fenced = self.builder.call(fence, [self.builder.bitcast(self.raw, floats)])
        return Value(self.builder, self.builder.bitcast(fenced, self.raw.type))

    def as_lanes_of(self, bits: int) -> "Value":
        """The same bytes, cut otherwise."""
        return Value(self.builder, self.builder.bitcast(self.raw, _type(bits, self.lanes * self.bits // bits)))

    def _shuffled(self, other: "Value", lanes: Iterable[int]) -> "Value":
        """These lanes, counting on into `other`."""
        places = list(lanes)
        return Value(self.builder, self.builder.shuffle_vector(self.raw, other.raw, _type(32, len(places))(places)))

    def pair_products(self, signed: "Value") -> "Value":
        """Of bytes: own unsigned ones times `signed`, with each two neighbours added and saturated to 16 bits."""
        return self._pair_products(signed, is_signed=False).at_least(-(2**15)).at_most(2**15 - 1).to(16)

    def wide_pair_products(self, other: "Value") -> "Value":
        """Of 16-bit lanes: their products, with each two neighbours added in 32 bits."""
        return self.as_written()._pair_products(other.as_written(), is_signed=True).as_written()

    def _pair_products(self, other: "Value", is_signed: bool) -> "Value":
        even, odd = (
            self._shuffled(self, lanes).to(32, is_signed) * other._shuffled(other, lanes).to(32)
            for lanes in (range(0, self.lanes, 2), range(1, self.lanes, 2))
        )
        return even + odd

    def mean(self, other: "Value") -> "Value":
        """Of unsigned bytes, rounded up."""
        return ((self.to(16, signed=False) + other.to(16, signed=False) + 1) >> 1).to(8).as_written()

    def high_product(self, other: "Value") -> "Value":
        """The upper half of the product of two unsigned 16-bit numbers."""
        return ((self.to(32, signed=False) * other.to(32, signed=False)) >> 16).to(16)

    def lowest(self) -> "Value":
        """The place of the lowest bit that is set."""
        return Value(self.builder, self.builder.cttz(self.raw, ir.IntType(1)(1)))

    def times_in(self, whole: "Value") -> "Value":
        """whole // self for numbers of 23 bits, where float32 gives it exactly, and far sooner than integers do."""
        real = ir.VectorType(ir.FloatType(), self.lanes)
        quotient = self.builder.fdiv(self.builder.sitofp(whole.raw, real), self.builder.sitofp(self.raw, real))
        return Value(self.builder, self.builder.fptosi(quotient, self.raw.type))

    def ones(self) -> "Value":
        return self._intrinsic("ctpop", self.raw)


class Written(Protocol):
    builder: Any
    raw: Any


Kind = TypeVar("Kind", bound=Written)


class Variable(Generic[Kind]):
    """A value that loops change. LLVM keeps it in registers."""

    def __init__(self, first: Kind) -> None:
        self.builder, self.kind = first.builder, cast(Any, type(first))
        with self.builder.goto_entry_block():
            self.slot = self.builder.alloca(first.raw.type)
        self.value = first

    @property
    def value(self) -> Kind:
        return self.kind(self.builder, self.builder.load(self.slot))

    @value.setter
    def value(self, new: Kind) -> None:
        self.builder.store(new.raw, self.slot)


class Function:
    """`void name(int64 *arguments)`, being written. `function["frames"]` is the argument of that name."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), [_WORD]), name)
        function.attributes.add("nounwind")
        self.builder = ir.IRBuilder(function.append_basic_block())
        table = Value(self.builder, function.args[0])
        self.arguments = {argument: self.load(table + 8 * index, 64) for index, argument in enumerate(arguments)}

    def __getitem__(self, argument: str) -> Value:
        return self.arguments[argument]

    def zeros(self, bits: int, lanes: int = 0) -> Value:
        return Value(self.builder, _type(bits, lanes)(None))

    def count(self, bits: int, lanes: int) -> Value:
        return Value(self.builder, _type(bits, lanes)(list(range(lanes))))

    def load(self, address: Value, bits: int, lanes: int = 0) -> Value:
        pointer = self.builder.inttoptr(address.raw, _type(bits, lanes).as_pointer())
        return Value(self.builder, self.builder.load(pointer, align=1))

    def store(self, address: Value, value: Written) -> None:
        self.builder.store(value.raw, self.builder.inttoptr(address.raw, value.raw.type.as_pointer()), align=1)

    def prefetch(self, place: Variable[Value], size: Value) -> None:
        """Into the second-level cache, and move on. An address that holds nothing does no harm."""
        start, place.value = place.value, place.value + size
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind, name = ir.FunctionType(ir.VoidType(), [pointer, number, number, number]), "llvm.prefetch.p0"
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        with self.loop(start + size, start, 64) as address:
            self.builder.call(function, [self.builder.inttoptr(address.raw, pointer), number(0), number(2), number(1)])

    def in_order(self) -> None:
        """Later loads stay after this point. LLVM likes to make them early, even where registers then run out."""
        self.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    def call(self, address: Value, arguments: Value) -> None:
        callee = self.builder.inttoptr(address.raw, self.builder.function.function_type.as_pointer())
        self.builder.call(callee, [arguments.raw])

    @contextmanager
    def loop(self, stop: Value, start: Value | int = 0, step: Value | int = 1) -> Iterator[Value]:
        index = Variable(stop.like(start))
        with self.repeat(lambda: index.value < stop):
            yield index.value
            index.value += step

    @contextmanager
    def repeat(self, while_true: Callable[[], Value]) -> Iterator[None]:
        test, body, end = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(while_true().raw, body, end)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(end)

    @contextmanager
    def each_set_bit(self, bits: Value) -> Iterator[Value]:
        """A loop over their places."""
        left = Variable(bits.to(64, signed=False))
        with self.loop(left.value.ones()):
            place = left.value.lowest()
            left.value = left.value & left.value - 1
            yield place

    @contextmanager
    def when(self, test: Value) -> Iterator[None]:
        with self.builder.if_then(test.raw):
            yield

    def finish(self) -> str:
        self.builder.ret_void()
        return str(self.module)
