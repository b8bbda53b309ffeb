"""The frame timer."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import MIN_PERIOD
from ...domains import TIMER
from ...lib.bits import add_wire
from ...lib.synchroniser import WakeUpSynchroniser
from .settings import is_at_most

LOW_BITS, MIDDLE_BITS = 2, 3  # the count is split so that its upper bits are rarely clocked


def get_timer_settings_layout(config: Config) -> data.StructLayout:
    fraction = dict.fromkeys(("numerator", "denominator"), config.fraction_bits)
    return data.StructLayout({"period": config.period_bits, **fraction, "use_rtc": 1})


class FrameTimer(wiring.Component):
    """Ticks once per frame. It counts clock cycles or, with `use_rtc`, rising edges of `rtc`.

    settings       : In(layout)  The period, as in `FractionalDivider`, and the time base.
    rtc            : In(1)   Asynchronous. Each level must last at least two clock cycles.
    restart        : In(1)   Starts the first period.
    enable         : In(1)   Count enable.
    tick           : Out(1)  One-cycle pulse at the end of each period.
    settings_valid : Out(1)  `period` is at least `MIN_PERIOD`, and the fraction is below 1.
    timer_enable   : Out(1)  Clock enable of the domain `TIMER`.
    wake           : Out(1)  Asynchronous clock enable of the domain `sync`.
    """

    energy_block = "frame timer"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(get_timer_settings_layout(config)),
                **dict.fromkeys(("rtc", "restart", "enable"), In(1)),
                **dict.fromkeys(("tick", "settings_valid", "timer_enable", "wake"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, settings = Module(), self.settings
        m.submodules.divider = divider = FractionalDivider(self._config)
        m.submodules.synchroniser = synchroniser = WakeUpSynchroniser()
        previous_level = Signal()
        m.d.sync += previous_level.eq(synchroniser.level)
        rtc_rose = add_wire(m, "rtc_rose", synchroniser.level & ~previous_level)
        rtc_changed = add_wire(m, "rtc_changed", synchroniser.level != previous_level)
        fraction_valid = add_wire(m, "fraction_valid", settings.numerator < settings.denominator)
        m.d.comb += [
            synchroniser.pin.eq(self.rtc & settings.use_rtc),
            divider.period.eq(settings.period),
            divider.numerator.eq(settings.numerator),
            divider.denominator.eq(settings.denominator),
            divider.restart.eq(self.restart),
            divider.step.eq(self.enable & (~settings.use_rtc | rtc_rose)),
            self.tick.eq(divider.tick),
            self.settings_valid.eq(~is_at_most(settings.period, MIN_PERIOD - 1) & fraction_valid),
            self.timer_enable.eq(divider.timer_enable),
            self.wake.eq(divider.step | synchroniser.wake | rtc_changed),
        ]
        return m


class FractionalDivider(wiring.Component):
    """Ticks every `period + numerator / denominator` steps, without cumulative error.

    Tick k occurs k periods after `restart`, rounded up. Only the lowest bits of the count are
    clocked on every step. They are Gray-coded, so one of them toggles.

    period                 : In      Integer part of the period, at least `MIN_PERIOD`.
    numerator, denominator : In      Fractional part of the period, below 1.
    restart                : In(1)   Starts the first period.
    step                   : In(1)   Count enable.
    tick                   : Out(1)  High with the last `step` of each period.
    timer_enable           : Out(1)  Clock enable of the domain `TIMER`.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "period": In(config.period_bits),
                "numerator": In(config.fraction_bits),
                "denominator": In(config.fraction_bits),
                "restart": In(1),
                "step": In(1),
                "tick": Out(1),
                "timer_enable": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count_low, count_middle = Signal(LOW_BITS), Signal(MIDDLE_BITS)
        count_high = Signal(len(self.period) - LOW_BITS - MIDDLE_BITS)
        # `phase` is the delay of the next tick from its exact time, in units of 1 / `denominator`.
        # A long period counts down from `period` to 0, and the others to 1.
        phase, is_long = Signal(len(self.denominator)), Signal()
        remainder = add_wire(m, "remainder", Mux(self.restart, 0, phase) - self.numerator)
        next_phase = add_wire(m, "next_phase", remainder + Mux(remainder[-1], self.denominator, 0))
        low_borrow = add_wire(m, "low_borrow", self.step & (count_low == 0))
        middle_borrow = add_wire(m, "middle_borrow", low_borrow & (count_middle == 0))
        upper_bits_zero = add_wire(m, "upper_bits_zero", Cat(count_middle, count_high) == 0)
        m.d.comb += [
            self.tick.eq(self.step & upper_bits_zero & (count_low == ~is_long)),
            self.timer_enable.eq(self.restart | self.tick | low_borrow),
        ]
        with m.If(self.restart | self.tick):
            m.d.sync += count_low.eq(self.period[:LOW_BITS] ^ self.period[1:LOW_BITS])
            m.d[TIMER] += [phase.eq(next_phase), is_long.eq(remainder[-1])]
            m.d[TIMER] += Cat(count_middle, count_high).eq(self.period[LOW_BITS:])
        with m.Elif(self.step):
            m.d.sync += count_low.eq(Cat(count_low[1], ~count_low[0]))
            with m.If(low_borrow):
                m.d[TIMER] += count_middle.eq(count_middle - 1)
            with m.If(middle_borrow):
                m.d[TIMER] += count_high.eq(count_high - 1)
        return m
