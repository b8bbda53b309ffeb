"""The conversion of the units' outputs to memory writes."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import descriptor_layout
from ..lib.bits import (
    SIGNS,
    add_barrel_shifter,
    add_wire,
    build_mux,
    build_thermometer_code,
    get_trit_layout,
)
from .layouts import get_block_layout, get_channel_tile_layout, get_write_layout


class OutputWriter(wiring.Component):
    """Rotates the units' trits into channel order, and aligns them in a memory word.

    It is combinational. Index 1 of an array port is the second pixel of a dual-output layer.

    Ports:
        layer        : In(descriptor)    The current layer.
        tile         : In(channel_tile)  The channels that the units compute.
        valid        : In(1)             `unit_outputs` holds a result.
        block        : In(block)         The result's block.
        unit_outputs : In(trits)[2]      One trit of each unit.
        pixels       : Out(trits)[2]     The same trits, from `tile.first_channel` up.
        second_valid : Out(1)            The second pixel exists and is inside the feature map.
        write        : Out(write)        The write of both pixels.
    """

    energy_block = "window fetch"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "tile": In(get_channel_tile_layout(config)),
                "valid": In(1),
                "block": In(get_block_layout(config)),
                "unit_outputs": In(get_trit_layout(config.units)).array(2),
                "pixels": Out(get_trit_layout(config.units)).array(2),
                "second_valid": Out(1),
                "write": Out(get_write_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, layer, tile, write = Module(), self._config, self.layer, self.tile, self.write
        for index, (outputs, pixel) in enumerate(zip(self.unit_outputs, self.pixels, strict=True)):
            for sign in SIGNS:
                name, doubled = f"pixel{index}_{sign}", outputs[sign].replicate(2)
                rotated = add_barrel_shifter(m, name, doubled, tile.first_unit, 1, config.units)
                m.d.comb += pixel[sign].eq(rotated)

        x = add_wire(m, "pixel_x", self.block.x << layer.dual_output.any())
        word_grains = config.lanes // config.write_granularity
        pixel_grains = [word_grains >> packing for packing in range(config.levels + 1)]
        pixel_offsets = [x[:packing] * grains for packing, grains in enumerate(pixel_grains)]
        pixel_offset = add_wire(m, "pixel_offset", build_mux(layer.output.packing, pixel_offsets))
        grain_offset = (pixel_offset + tile.first_grain)[: (word_grains - 1).bit_length()]
        grain_offset = add_wire(m, "grain_offset", grain_offset)

        def align_pixels(name: str, first: Value, second: Value, grain_bits: int) -> Value:
            """Return a word with `first` at `grain_offset`, and `second` one pixel above it."""
            width = word_grains * grain_bits
            shifted = [second.shift_left(grains * grain_bits)[:width] for grains in pixel_grains]
            second = add_wire(m, f"{name}_second", build_mux(layer.output.packing, shifted))
            word = add_wire(m, f"{name}_unaligned", first | Mux(self.second_valid, second, 0))
            for level, bit in enumerate(grain_offset):
                shifted_word = word.shift_left(grain_bits << level)[:width]
                word = add_wire(m, f"{name}_shift{level}", Mux(bit, shifted_word, word))
            return word

        channel_mask = add_wire(
            m, "channel_mask", build_thermometer_code(tile.channel_count, config.units)
        )
        tile_grains = add_wire(m, "tile_grains", Cat(channel_mask[:: config.write_granularity]))
        first_nonzero, second_nonzero = (trits.as_value().any() for trits in self.unit_outputs)
        m.d.comb += [
            self.second_valid.eq(layer.dual_output & (x + 1 < layer.x.outputs)),
            write.valid.eq(self.valid),
            write.y.eq(self.block.y),
            write.x.eq(x),
            write.group.eq(tile.group),
            write.grain_mask.eq(align_pixels("mask", tile_grains, tile_grains, 1)),
            write.nonzero.eq(Cat(first_nonzero, self.second_valid & second_nonzero)),
        ]
        for sign in SIGNS:
            first, second = (pixel[sign] for pixel in self.pixels)
            m.d.comb += write.word[sign].eq(
                align_pixels(sign, first, second, config.write_granularity)
            )
        return m
