"""The sum of the weighted bands. `tritwave_sw.ir.denoising` defines it."""

from amaranth import Const, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.audio import MAX_FRACTION_BITS, SAMPLE_BITS

from ....config import Config
from ....target.geometry import ceil_div
from ...cells.ram import Ram
from ...engine.rams import get_ram_depth
from ...frontends.audio.bank import get_band_layout
from ...lib.bits import add_register, add_wire
from ...lib.saturation import add_saturated
from .gains import GAIN

OUTPUT_SAMPLE = data.StructLayout({"valid": 1, "value": signed(SAMPLE_BITS)})
_PRODUCT_SHIFT = 10


class BandMixer(wiring.Component):
    """Accumulates a hop's totals over the bands, at one sample a cycle.

    Even and odd samples have a RAM each, so that neither is read and written in one cycle.

    fraction_bits : In(range)
    band          : In(band)  Of a synthesis pass.
    gain          : In(GAIN)  One cycle after `band.y`.
    output        : Out(OUTPUT_SAMPLE)  Two cycles after each `band.y` of the last band.
    busy          : Out(1)    A sample is in the pipeline.
    """

    energy_block = "synthesis"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "fraction_bits": In(range(MAX_FRACTION_BITS + 1)),
                "band": In(get_band_layout(config)),
                "gain": In(GAIN),
                "output": Out(OUTPUT_SAMPLE),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, band, y = Module(), self._config, self.band, self.band.y
        product_bits = config.filter_bits + GAIN.width - _PRODUCT_SHIFT
        total = Signal(signed(product_bits + (config.bands - 1).bit_length()))
        index = Signal(range(max(config.hop, 4)), reset_less=True)
        is_adding, is_first_band = Signal(), add_wire(m, "is_first_band", ~band.index.any())
        with m.If(band.start | y.valid):
            m.d.sync += index.eq(Mux(band.start, 0, index + 1))
        value = add_register(m, "sync", "value", y.value, y.valid)
        write_index = add_register(m, "sync", "write_index", index, y.valid)
        depth = get_ram_depth(config, ceil_div(config.hop, 2))
        stored_totals = []
        for parity, name in enumerate(("even_totals", "odd_totals")):
            ram = Ram(depth, len(total), write="sync", read="sync", ports=config.ram_ports)
            m.submodules[name] = ram
            m.d.comb += [
                ram.read_enable.eq(y.valid & ~is_first_band & (index[0] == parity)),
                ram.read_address.eq(index[1:]),
                ram.write_enable.eq(is_adding & ~band.is_last & (write_index[0] == parity)),
                ram.write_address.eq(write_index[1:]),
                ram.write_data.eq(total),
            ]
            stored_totals.append(ram.read_data.as_signed())
        previous = Mux(is_first_band, 0, Mux(write_index[0], stored_totals[1], stored_totals[0]))
        product = add_wire(m, "product", value * self.gain + (1 << _PRODUCT_SHIFT - 1))
        is_complete = add_wire(m, "is_complete", is_adding & band.is_last)
        final_total = add_register(m, "sync", "final_total", total, is_complete)
        rounding = (Const(1) << self.fraction_bits).shift_right(1)
        rounded = (final_total + rounding) >> self.fraction_bits
        m.d.sync += [is_adding.eq(y.valid), self.output.valid.eq(is_complete)]
        m.d.comb += [
            total.eq(previous + product.shift_right(_PRODUCT_SHIFT)),
            self.output.value.eq(add_saturated(m, "sample", rounded, SAMPLE_BITS)),
            self.busy.eq(is_adding | self.output.valid),
        ]
        return m
