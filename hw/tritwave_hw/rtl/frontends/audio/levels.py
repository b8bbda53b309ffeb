"""The conversion of each band's output to a log level. `tritwave_sw.ir.audio` defines it."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.audio import MAX_LOG_BITS

from ....config import Config
from ....target.audio import count_sum_bits, get_settings_layout
from ...lib.bits import add_wire
from ..interface import get_activity_range
from .bank import get_band_layout

LEVEL = signed(9)


class LevelMeter(wiring.Component):
    """Sums a band's magnitudes over a hop, and normalises the sum by one bit a cycle.

    settings : In(layout)
    enable   : In(1)       The bank's pass is an analysis.
    band     : In(band)
    busy     : Out(1)      From the cycle after `band.y.last`, up to and including `valid`.
    valid    : Out(1)      Pulse: `level` is that of `band.index`.
    level    : Out(LEVEL)
    activity : Out(range)  The frame's activity, from the cycle after its last level.
    """

    energy_block = "filter bank"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                "enable": In(1),
                "band": In(get_band_layout(config)),
                **dict.fromkeys(("busy", "valid"), Out(1)),
                "level": Out(LEVEL),
                "activity": Out(get_activity_range(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, settings, band, y = Module(), self.settings, self.band, self.band.y
        sum_bits = count_sum_bits(self._config)
        total = Signal(sum_bits, reset_less=True)
        exponent = Signal(range(sum_bits), reset_less=True)
        m.d.comb += self.valid.eq(self.busy & (total[-1] | ~exponent.any()))
        with m.If(self.enable & band.start):
            m.d.sync += [total.eq(0), exponent.eq(sum_bits - 1)]
        with m.Elif(self.enable & y.valid):
            sign = y.value[-1]
            inverted = y.value[:-1] ^ sign.replicate(len(y.value) - 1)
            m.d.sync += [total.eq(total + inverted + sign), self.busy.eq(y.last)]
        with m.Elif(self.valid):
            m.d.sync += self.busy.eq(0)
        with m.Elif(self.busy):
            m.d.sync += [total.eq(total.shift_left(1)), exponent.eq(exponent - 1)]

        mantissa = total[-1 - MAX_LOG_BITS : -1]
        log = add_wire(m, "log", Cat(mantissa, exponent) >> settings.log_shift)
        level = add_wire(m, "unclipped_level", log - settings.offset)
        at_least_low = Mux(level < settings.low, settings.low, level)
        m.d.comb += self.level.eq(Mux(level > settings.high, settings.high, at_least_low))
        excess = add_wire(m, "excess", self.level - settings.activity_level)
        with m.If(self.valid):
            previous = Mux(band.index.any(), self.activity, 0)
            m.d.sync += self.activity.eq(previous + Mux(excess[-1], 0, excess))
        return m
