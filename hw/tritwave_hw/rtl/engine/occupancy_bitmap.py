"""The record of which pixels of a feature map are not empty."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import count_patch_columns
from ...target.geometry import BANKS
from ..domains import ENGINE
from ..lib.bits import add_register, add_wire, build_or_tree, extract_patch
from ..lib.layouts import get_occupancy_signature, get_patch_request_layout
from .layouts import get_write_layout


class OccupancyBitmap(wiring.Component):
    """One valid bit per pixel of a layer's input and output, up to `Config.occupancy_shape`.

    A pixel whose bit is low reads as zero, so a skipped pixel needs no write to memory.

    Ports:
        input_covered : In(1)             The input fits the bitmap. If low, every pixel is valid.
        layer_done    : In(1)             Moves the output's bits to the input's, and clears them.
        write         : In(write)         Sets the output's bits that `write.nonzero` selects.
        request       : In(request)       Reads a patch of the input's bits.
        pixel_valid   : Out(4 x columns)  The response, one cycle later.
        occupancy     : In(occupancy)     The input's non-empty rows and columns, without latency.
        lower_occupancy : In(occupancy)   A second `band` and `columns`, with `has_pool_scan`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "input_covered": In(1),
                "layer_done": In(1),
                "write": In(get_write_layout(config)),
                "request": In(get_patch_request_layout(config)),
                "pixel_valid": Out(data.ArrayLayout(count_patch_columns(config), BANKS)),
                "occupancy": In(get_occupancy_signature(config)),
                "lower_occupancy": In(get_occupancy_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, write, request = Module(), self.write, self.request
        height, width = self._config.occupancy_shape
        set_mask = add_wire(m, "set_mask", (write.nonzero << write.x)[:width])
        input_rows = [Signal(width, name=f"input_row{y}") for y in range(height)]
        for y, input_row in enumerate(input_rows):
            output_row = Signal(width, name=f"output_row{y}")
            selected = add_wire(m, f"write_row{y}", write.valid & (write.y == y))
            updated = add_wire(m, f"next_output_row{y}", output_row | Mux(selected, set_mask, 0))
            with m.If(self.layer_done):
                m.d[ENGINE] += [input_row.eq(updated), output_row.eq(0)]
            with m.Elif(selected):
                m.d[ENGINE] += output_row.eq(updated)

        for query in (self.occupancy, self.lower_occupancy)[: 1 + self._config.has_pool_scan]:
            band_rows = [Mux(query.band[y], row, 0) for y, row in enumerate(input_rows)]
            m.d.comb += query.columns.eq(build_or_tree(band_rows))
        column_count = count_patch_columns(self._config)
        bits = Cat(extract_patch(m, "patch", input_rows, request.y, request.x, BANKS, column_count))
        valid = add_wire(m, "request_pixels", Mux(self.input_covered, bits, -1)[: len(bits)])
        m.d.comb += [
            self.occupancy.rows.eq(Cat(row.any() for row in input_rows)),
            self.pixel_valid.eq(
                add_register(m, ENGINE, "response_pixels", valid, request.rows.any())
            ),
        ]
        return m
