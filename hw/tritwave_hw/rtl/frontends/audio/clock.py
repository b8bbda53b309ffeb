"""The bit clock of the I2S and PDM ports."""

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....target.audio import FRAME_CLOCKS, MAX_HALF_PERIOD

# `level` is the clock. `rise` and `fall` are high in the cycle that ends with that edge of `level`,
# so a register that they enable samples a pin at the edge. `index` counts periods, at each fall.
# `doubled` has twice the frequency. It rises after `midpoint`, and falls at each edge of `level`.
BIT_CLOCK = data.StructLayout(
    {
        **dict.fromkeys(("level", "rise", "fall", "doubled", "midpoint"), 1),
        "index": range(FRAME_CLOCKS),
    }
)


class BitClock(wiring.Component):
    """Divides the clock by 2 * `half_period`. It starts and stops low, without a short pulse.

    enable      : In(1)   The clock runs. It starts at `index` 0.
    half_period : In(8)   The cycles of each level: 1 or more.
    double      : In(1)   `clock.doubled` runs too. `half_period` must then be even.
    clock       : Out(BIT_CLOCK)
    active      : Out(1)  The domain `sync` must run. `enable` must not rise while it is high.
    """

    energy_block = "sensor port"

    def __init__(self) -> None:
        super().__init__(
            {
                "enable": In(1),
                "half_period": In(range(MAX_HALF_PERIOD + 1)),
                "double": In(1),
                "clock": Out(BIT_CLOCK),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, clock = Module(), self.clock
        cycle_count = Signal.like(self.half_period, name="cycle_count", init=1)
        is_counting, is_last_cycle, was_counting = Signal(), Signal(), Signal()
        m.d.comb += [
            is_counting.eq(self.enable | clock.level | clock.doubled),
            is_last_cycle.eq(is_counting & (cycle_count == self.half_period)),
            clock.rise.eq(is_last_cycle & ~clock.level),
            clock.fall.eq(is_last_cycle & clock.level),
            clock.midpoint.eq(is_counting & self.double & (cycle_count == self.half_period[1:])),
            self.active.eq(is_counting | was_counting),
        ]
        m.d.sync += was_counting.eq(is_counting)
        with m.If(is_last_cycle):
            m.d.sync += [cycle_count.eq(1), clock.level.eq(~clock.level)]
        with m.Elif(is_counting):
            m.d.sync += cycle_count.eq(cycle_count + 1)
        with m.Elif(was_counting):
            m.d.sync += [cycle_count.eq(1), clock.index.eq(0)]
        with m.If(clock.midpoint | is_last_cycle):
            m.d.sync += clock.doubled.eq(clock.midpoint)
        with m.If(clock.fall):
            m.d.sync += clock.index.eq(clock.index + 1)
        return m
