"""The accumulation of the last hidden layer's outputs into an embedding."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ...engine.engine import get_trace_signature
from ...lib.bits import add_wire, build_mux, build_or_tree


class EmbeddingAccumulator(wiring.Component):
    """Sums each channel of one layer over its pixels. It accepts a write in every cycle.

    The channel tiles share one row of adders.

    clear   : In(1)        Sets every sum to 0.
    layer   : In(range)    The index of the layer to sum.
    write   : In(trace)    The engine's writes, of all layers.
    channel : In(range)    Selects `value`.
    value   : Out(signed)  That channel's sum, in the same cycle.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "clear": In(1),
                "layer": In(range(config.layers)),
                "write": In(get_trace_signature(config)),
                "channel": In(range(config.channels)),
                "value": Out(signed(config.embedding_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, write, width = Module(), self.write, len(self.value)
        tiles = self._config.tile_channels(self._config.channels)
        is_embedding = add_wire(m, "is_embedding", write.valid & (write.layer == self.layer))
        selects = add_wire(m, "selects", Cat(write.channel == tile.start for tile in tiles))
        # One valid bit for each tile replaces a reset of each sum.
        tile_valid = Signal(len(tiles))
        tile_sums = [
            Signal(len(tile) * width, name=f"sums{tile.start}", reset_less=True) for tile in tiles
        ]
        readable = add_wire(m, "readable", selects & tile_valid)
        masked = [Mux(bit, sums, 0) for bit, sums in zip(readable, tile_sums, strict=True)]
        old_sums = add_wire(m, "old_sums", build_or_tree(masked))
        new_sums = Cat(
            (old_sums.word_select(lane, width) + self._add_increment(m, lane))[:width]
            for lane in range(len(tiles[0]))
        )
        new_sums = add_wire(m, "new_sums", new_sums)
        for index, sums in enumerate(tile_sums):
            with m.If(is_embedding & selects[index]):
                m.d.sync += [sums.eq(new_sums), tile_valid[index].eq(1)]
        with m.If(self.clear):
            m.d.sync += tile_valid.eq(0)

        channels = [
            Cat(tile_sums[index].word_select(lane, width), tile_valid[index])
            for index, tile in enumerate(tiles)
            for lane in range(len(tile))
        ]
        selected = add_wire(m, "selected", build_mux(self.channel, channels))
        m.d.comb += self.value.eq(Mux(selected[-1], selected[:-1], 0))
        return m

    def _add_increment(self, m: Module, lane: int) -> Value:
        """Return the sum of the write's one or two trits in `lane`."""
        first, second = (
            Cat(pixel.plus[lane] | pixel.minus[lane], pixel.minus[lane]).as_signed()
            for pixel in self.write.pixels
        )
        increment = first + Mux(self.write.pair, second, 0) if self._config.spread else first
        return add_wire(m, f"increment{lane}", increment)
