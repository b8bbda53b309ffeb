"""Wires, registers and small combinational functions."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

SIGNS = ("plus", "minus")


def get_trit_layout(count: int) -> data.StructLayout:
    """Return the layout of `count` trits: a mask of the +1 trits, and a mask of the -1 trits."""
    return data.StructLayout(dict.fromkeys(SIGNS, count))


def add_wire(m: Module, name: str, value: Value) -> Signal:
    """Return a wire that `value` drives. Amaranth otherwise copies an expression for each use.

    Inside a conditional block of `m`, the wire is zero while the condition is false.
    """
    signal = Signal(Value.cast(value).shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def add_register(m: Module, domain: str, name: str, value: Value, enable: Value) -> Signal:
    """Return a register without reset, which loads `value` in each cycle with `enable` high."""
    signal = Signal(Value.cast(value).shape(), name=name, reset_less=True)
    with m.If(enable):
        m.d[domain] += signal.eq(value)
    return signal


def add_pipeline(m: Module, domain: str, source: data.View, *names: str) -> list[data.View]:
    """Return a stage for each name, each a cycle later. Fields hold while `valid` is low."""
    stages = [source]
    for name in names:
        previous, stage = stages[-1], Signal.like(source, name=f"{name}_stage")
        with m.If(previous.valid):
            m.d[domain] += stage.eq(previous)
        m.d[domain] += stage.valid.eq(previous.valid)
        stages.append(stage)
    return stages[1:]


def build_mux(index: Value, choices: Sequence[Value]) -> Value:
    """Return `choices[index]` as a multiplexer tree. An `index` out of range gives any choice."""
    for bit in Value.cast(index):
        pairs = zip(choices[::2], choices[1::2], strict=False)
        unpaired = [choices[-1]] if len(choices) % 2 else []
        choices = [*(Mux(bit, odd, even) for even, odd in pairs), *unpaired]
    return choices[0]


def add_barrel_shifter(
    m: Module, name: str, value: Value, count: Value, step: int, width: int
) -> Value:
    """Return the low `width` bits of `value >> count * step`, by a minimal-width barrel shifter."""
    value = add_wire(m, f"{name}_unshifted", value)
    for level in reversed(range(len(count))):
        level_width = width + step * ((1 << level) - 1)
        shifted = value[min(step << level, len(value)) :][:level_width]
        value = add_wire(m, f"{name}_shift{level}", Mux(count[level], shifted, value[:level_width]))
    return Cat(value, Const(0, width))[:width]


def extract_patch(
    m: Module, name: str, rows: Sequence[Value], y: Value, x: Value, height: int, width: int
) -> list[Signal]:
    """Return `height` rows of `width` bits of the bitmap `rows`, starting at (`y`, `x`).

    Bits outside the bitmap are undefined. `height` must be a power of two. Rows that are `height`
    apart are never in one patch, so they share one multiplexer and one shifter.
    """
    y_bits, x_bits = (height - 1).bit_length(), (len(rows[0]) - 1).bit_length()
    bank_rows = []
    for bank in range(height):
        prefix, choices = f"{name}_bank{bank}", rows[bank::height] or rows[:1]
        index = ((y + height - 1 - bank) >> y_bits)[: (len(choices) - 1).bit_length()]
        row = add_wire(m, prefix, build_mux(add_wire(m, f"{prefix}_index", index), choices))
        repeated = Cat(row, Const(0, (1 << x_bits) - len(row))).replicate(2 + (width >> x_bits))
        bank_rows.append(add_barrel_shifter(m, prefix, repeated, x[:x_bits], 1, width))
    return [
        add_wire(m, f"{name}_row{k}", build_mux(y[:y_bits], bank_rows[k:] + bank_rows[:k]))
        for k in range(height)
    ]


def build_thermometer_code(count: Value, width: int) -> Value:
    """Return `width` bits, of which the lowest `count` are set."""
    return ~(Const(-1, width) << count)[:width]


def find_lowest_bit(m: Module, name: str, mask: Value) -> Signal:
    """Return the index of the lowest set bit of `mask`, or 0 if none is set."""
    one_hot = add_wire(m, f"{name}_one_hot", (mask & -mask)[: len(mask)])
    encoder_masks = [
        sum(1 << index for index in range(len(mask)) if index >> bit & 1)
        for bit in range((len(mask) - 1).bit_length())
    ]
    return add_wire(m, name, Cat((one_hot & bits).any() for bits in encoder_masks))


def clear_lowest_bit(mask: Value) -> Value:
    return (mask & (mask - 1))[: len(mask)]


def build_or_tree(words: Sequence[Value]) -> Value:
    """Return the bitwise OR of `words`, as a balanced tree."""
    if len(words) == 1:
        return words[0]
    half = len(words) // 2
    return build_or_tree(words[:half]) | build_or_tree(words[half:])


def build_at_most(value: Value, limit: int) -> Value:
    """Return `value <= limit` for an unsigned `value`, as gates instead of a subtraction."""
    value, result = Value.cast(value), Const(1)
    if limit >> len(value):
        return result
    for index, bit in enumerate(value):
        result = ~bit | result if limit >> index & 1 else ~bit & result
    return result


def add_product(m: Module, name: str, addend: Value, a: Value, b: Value, width: int) -> Value:
    """Return the low `width` bits of `addend + a * b`, for unsigned values and a narrow `a`.

    Each bit of `a` takes one conditional adder, which an FPGA maps to one carry chain.
    """
    total = addend
    for index, bit in enumerate(a):
        total = add_wire(m, f"{name}{index}", Mux(bit, total + b.shift_left(index), total)[:width])
    return total


def add_modulo(m: Module, name: str, value: Value, modulus: int) -> Signal:
    """Return `value % modulus`, for `value < 2 * modulus`."""
    value, result = add_wire(m, f"{name}_unwrapped", value), Signal(range(modulus), name=name)
    m.d.comb += result.eq(Mux(value >= modulus, value - modulus, value))
    return result
