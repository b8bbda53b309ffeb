"""One two-pole band-pass section. `tritwave_sw.ir.audio` defines its arithmetic."""

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.audio import SECTION
from ...lib.bits import add_wire


def get_signal_layout(config: Config) -> data.StructLayout:
    """Return the layout of a section's input and output. `last` marks a hop's last sample."""
    return data.StructLayout({"valid": 1, "last": 1, "value": signed(config.filter_bits)})


def get_state_layout(config: Config) -> data.StructLayout:
    return data.StructLayout({"v": signed(config.filter_bits), "u": signed(config.integrator_bits)})


class Section(wiring.Component):
    """Filters one sample a cycle, with a latency of one cycle and no back-pressure.

    x            : In(signal)
    y            : Out(signal)
    load         : In(1)        Loads `coefficients` and `loaded_state`.
    coefficients : In(SECTION)
    loaded_state : In(state)
    state        : Out(state)
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "x": In(get_signal_layout(config)),
                "y": Out(get_signal_layout(config)),
                "load": In(1),
                "coefficients": In(SECTION),
                "loaded_state": In(get_state_layout(config)),
                "state": Out(get_state_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, width, x, y = Module(), self._config.filter_bits, self.x, self.y
        section = Signal(SECTION, reset_less=True)
        state = Signal.like(self.state, name="stored_state", reset_less=True)
        output = Signal(signed(width), reset_less=True)
        difference, scaled_u, next_v = (
            Signal(signed(width), name=name) for name in ("difference", "scaled_u", "next_v")
        )
        m.d.comb += [
            difference.eq(x.value - state.v),
            scaled_u.eq(state.u.shift_left(2) >> section.shift),
        ]
        # A product of zero rounds to zero either way, so the operand's sign selects the rounding.
        rounding = (~difference[-1]).replicate(8)
        damped = add_wire(m, "damped", difference * section.damping + rounding)
        feedback = add_wire(m, "feedback", scaled_u * section.tuning)
        m.d.comb += [
            next_v.eq(state.v + damped.shift_right(8) - feedback.shift_right(8)),
            self.state.eq(state),
            y.value.eq(output),
        ]
        with m.If(self.load):
            m.d.sync += [section.eq(self.coefficients), state.eq(self.loaded_state)]
        with m.Elif(x.valid):
            m.d.sync += [state.v.eq(next_v), state.u.eq(state.u + next_v)]
        with m.If(x.valid):
            filtered = (state.v + next_v).shift_right(1)
            m.d.sync += output.eq(Mux(section.damping.any(), filtered, x.value))
        m.d.sync += [y.valid.eq(x.valid), y.last.eq(x.valid & x.last)]
        return m
