"""Performance counters for each layer."""

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import descriptor_layout
from ..domains import ENGINE
from ..lib.bits import add_wire


def get_counts_layout(config: Config) -> data.ArrayLayout:
    layer_counts = data.StructLayout({"cycles": 32, "skipped": range(config.extent**2 + 1)})
    return data.ArrayLayout(layer_counts, config.layers if config.counters else 0)


class LayerCounters(wiring.Component):
    """Counts the cycles and the skipped output pixels of each layer's most recent run.

    Ports:
        layer          : In(descriptor)  The current layer.
        layer_index    : In(range)       Its index.
        busy           : In(1)           The running counts are zero while this is low.
        pixels_written : In(2)           The number of output pixels completed in this cycle.
        layer_done     : In(1)           The layer's last cycle, which updates its `counts`.
        counts         : Out(counts)     `cycles` and `skipped`, by layer index.
    """

    always_on = True

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "layer_index": In(range(config.layers + 1)),
                "busy": In(1),
                "pixels_written": In(2),
                "layer_done": In(1),
                "counts": Out(get_counts_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = get_counts_layout(self._config).elem_shape
        cycle_count, pixel_count = Signal(32), Signal(layout["skipped"].shape)
        output_pixels = add_wire(m, "output_pixels", self.layer.y.outputs * self.layer.x.outputs)
        next_counts = Signal(layout)
        m.d.comb += [
            next_counts.cycles.eq(cycle_count + 1),
            next_counts.skipped.eq(output_pixels - pixel_count - self.pixels_written),
        ]
        with m.If(~self.busy | self.layer_done):
            m.d[ENGINE] += [cycle_count.eq(0), pixel_count.eq(0)]
        with m.Else():
            m.d[ENGINE] += cycle_count.eq(next_counts.cycles)
            m.d[ENGINE] += pixel_count.eq(pixel_count + self.pixels_written)
        for index, counts in enumerate(self.counts):
            register = Signal(layout, name=f"layer{index}")
            m.d.comb += counts.eq(register)
            with m.If(self.layer_done & (self.layer_index == index)):
                m.d[ENGINE] += register.eq(next_counts)
        return m
