"""Saturation of a signed value."""

from amaranth import Cat, Module, Mux, Signal, Value, signed

from .bits import add_wire


def add_saturated(m: Module, name: str, value: Value, width: int) -> Signal:
    """Return the signed `value`, limited to the range of `width` bits."""
    value, result = add_wire(m, f"{name}_unsaturated", value), Signal(signed(width), name=name)
    sign, upper_bits = value[-1], value[width - 1 :]
    limit = Cat((~sign).replicate(width - 1), sign)
    m.d.comb += result.eq(Mux(upper_bits.all() | ~upper_bits.any(), value, limit))
    return result
