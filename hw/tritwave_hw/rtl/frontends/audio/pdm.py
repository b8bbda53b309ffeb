"""The PDM microphone port. `tritwave_sw.reference.pdm` defines its arithmetic."""

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.bits import add_wire
from .clock import BIT_CLOCK

_CIC_ORDER = 4
_CIC_BITS = 26  # the integrators wrap, and the combs' output is within +-2^24
_ALLPASS_BITS = 24
_OFFSET_SHIFT = 7
_OUTPUT_BITS = 27  # full scale is +-2^23


class PdmPort(wiring.Component):
    """Clocks a PDM microphone, and decimates its bits by 128 or 64, without a multiplier.

    The stages are a CIC filter, a polyphase all-pass half-band filter, a DC blocker and a
    three-tap droop equaliser.

    pins.clk  : Out(1)  Low unless `enable`.
    pins.data : In(1)   Sampled at the falling edge of `pins.clk`, or with `right` the rising edge.
    enable    : In(1)   This port is selected.
    right     : In(1)
    slow      : In(1)   `pins.clk` is `clock.level`, and not `clock.doubled`.
    clock     : In(BIT_CLOCK)
    valid     : Out(1)  Pulse, three cycles after a frame's last bit, without back-pressure.
    word      : Out(signed(27))
    active    : Out(1)  The domain `sync` must run.
    """

    energy_block = "sensor port"
    PINS = wiring.Signature({"clk": Out(1), "data": In(1)})

    def __init__(self) -> None:
        super().__init__(
            {
                "pins": Out(self.PINS),
                "enable": In(1),
                "right": In(1),
                "slow": In(1),
                "clock": In(BIT_CLOCK),
                "valid": Out(1),
                "word": Out(signed(_OUTPUT_BITS)),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, clock = Module(), self.clock
        bit_valid, integral_valid, pair_valid, is_odd = Signal(), Signal(), Signal(), Signal()
        is_last_bit = clock.index[:-1].all() & (self.slow | clock.level)
        block_end = add_wire(m, "block_end", bit_valid & is_last_bit)
        rise = Mux(self.slow, clock.rise, clock.midpoint)
        fall = clock.fall | clock.rise & ~self.slow
        m.d.comb += [
            self.pins.clk.eq(self.enable & Mux(self.slow, clock.level, clock.doubled)),
            bit_valid.eq(self.enable & Mux(self.right, rise, fall)),
            self.active.eq(bit_valid | integral_valid | pair_valid | self.valid),
        ]
        m.d.sync += [
            integral_valid.eq(block_end),
            pair_valid.eq(integral_valid & is_odd),
            self.valid.eq(pair_valid),
        ]
        with m.If(block_end):
            m.d.sync += is_odd.eq(clock.index[-1])

        value: Value = Mux(self.slow, Mux(self.pins.data, 16, -16), Mux(self.pins.data, 1, -1))
        for order in range(_CIC_ORDER):
            integrator = Signal(signed(_CIC_BITS), name=f"integrator{order}")
            with m.If(bit_valid):
                m.d.sync += integrator.eq(integrator + value)
            value = integrator
        value = _add_delay(m, "integral", value, block_end)
        for order in range(_CIC_ORDER):
            difference = value - _add_delay(m, f"comb{order}", value, integral_valid)
            value = add_wire(m, f"difference{order}", difference[:_CIC_BITS].as_signed())
        value = value.shift_right(_CIC_ORDER)

        even = _add_allpass(m, "even", value, (1, 4), integral_valid & ~is_odd)
        odd = _add_allpass(m, "odd", value, (3,), integral_valid & is_odd)
        pair = Signal(signed(_ALLPASS_BITS))
        with m.If(integral_valid):
            m.d.sync += pair.eq(Mux(is_odd, pair + odd, even))

        offset, newest = Signal(signed(_ALLPASS_BITS + _OFFSET_SHIFT)), Signal.like(pair)
        centred = add_wire(m, "centred", pair - offset.shift_right(_OFFSET_SHIFT))
        with m.If(pair_valid):
            m.d.sync += [offset.eq(offset + centred), newest.eq(centred)]
        middle = _add_delay(m, "middle", newest, pair_valid)
        oldest = _add_delay(m, "oldest", middle, pair_valid)
        equalised = middle.shift_left(4) + middle.shift_left(1) - newest - oldest
        m.d.comb += self.word.eq(equalised.shift_right(2))
        return m


def _add_delay(m: Module, name: str, value: Value, enable: Value) -> Signal:
    """Return a register that resets to 0, and loads `value` with `enable`."""
    register = Signal(value.shape(), name=name)
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register


def _add_allpass(m: Module, name: str, x: Value, shifts: tuple[int, ...], enable: Value) -> Value:
    """Return the output of a first-order all-pass whose coefficient is the sum of 2^-shift."""
    state, node = (Signal(signed(_ALLPASS_BITS), name=f"{name}_{k}") for k in ("state", "node"))
    m.d.comb += node.eq(x - sum(state.shift_right(shift) for shift in shifts))
    with m.If(enable):
        m.d.sync += state.eq(node)
    return add_wire(m, name, state + sum(node.shift_right(shift) for shift in shifts))
