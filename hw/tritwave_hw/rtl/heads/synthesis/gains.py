"""Each band's gain, and its ramp over a hop. `tritwave_sw.ir.denoising` defines both."""

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.audio import count_ramp_bits
from ...cells.ram import Ram
from ...engine.rams import get_ram_depth
from ...frontends.audio.bank import get_band_layout
from ...lib.bits import add_wire

GAIN = signed(12)
_CODE_BITS = 8
_TARGET_SHIFT = 12


class GainRamp(wiring.Component):
    """Stores the last layer's codes, and ramps a band's gain from its previous target.

    code       : In(struct)  A value of the last layer, while no band is in progress.
    ramp_shift : In(4)       `count_ramp_bits` - log2(hop).
    band       : In(band)    Of a synthesis pass.
    gain       : Out(GAIN)   For the sample that was on `band.y` in the previous cycle.
    """

    energy_block = "synthesis"

    def __init__(self, config: Config) -> None:
        self._config = config
        code = data.StructLayout({"valid": 1, "index": range(config.bands), "value": _CODE_BITS})
        super().__init__(
            {
                "code": In(code),
                "ramp_shift": In(4),
                "band": In(get_band_layout(config)),
                "gain": Out(GAIN),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, band = Module(), self._config, self.band
        codes, targets = (
            Ram(
                get_ram_depth(config, config.bands),
                width,
                write="sync",
                read="sync",
                ports=config.ram_ports,
            )
            for width in (_CODE_BITS, GAIN.width)
        )
        m.submodules.codes, m.submodules.targets = codes, targets
        ramp_bits, is_loading = count_ramp_bits(config), Signal()
        ramp = Signal(signed(GAIN.width + ramp_bits), reset_less=True)
        slope = Signal(signed(GAIN.width + 1 + ramp_bits), reset_less=True)
        square = add_wire(m, "square", codes.read_data * codes.read_data)
        target, previous = Signal(GAIN), Signal(GAIN)
        m.d.comb += [
            codes.write_enable.eq(self.code.valid),
            codes.write_address.eq(self.code.index),
            codes.write_data.eq(self.code.value),
            codes.read_enable.eq(band.start),
            codes.read_address.eq(band.index),
            targets.read_enable.eq(band.start & ~band.is_first_hop),
            targets.read_address.eq(band.index),
            targets.write_enable.eq(band.y.last),
            targets.write_address.eq(band.index),
            targets.write_data.eq(target),
            target.eq((square * band.weight).shift_right(_TARGET_SHIFT)),
            previous.eq(Mux(band.is_first_hop, 0, targets.read_data)),
            self.gain.eq(ramp.shift_right(ramp_bits)),
        ]
        m.d.sync += is_loading.eq(band.start)
        with m.If(is_loading):
            m.d.sync += ramp.eq(previous.shift_left(ramp_bits))
            m.d.sync += slope.eq((target - previous) << self.ramp_shift)
        with m.Elif(band.y.valid):
            m.d.sync += ramp.eq(ramp + slope)
        return m
