"""The memory of the feature maps between layers."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import count_patch_columns, count_patch_rows, descriptor_layout
from ...target.geometry import BANKS
from ..cells.ram import Ram
from ..domains import ENGINE
from ..lib.banks import BankedMemory
from ..lib.bits import (
    SIGNS,
    add_barrel_shifter,
    add_modulo,
    add_product,
    add_register,
    add_wire,
    build_mux,
    get_trit_layout,
)
from ..lib.layouts import get_occupancy_signature, get_patch_request_layout
from .layouts import get_group_shape, get_write_layout
from .occupancy_bitmap import OccupancyBitmap
from .rams import get_ram_depth
from .ring_buffers import RingBuffers


def count_patch_row_words(config: Config) -> int:
    """Return the most memory words that one row of a patch overlaps."""
    return config.patch_size


def get_patch_members(config: Config) -> dict[str, wiring.Member]:
    """Return the ports of a read's response."""
    row_count, trit_count = count_patch_rows(config), count_patch_row_words(config) * config.lanes
    return {
        "rows": Out(get_trit_layout(trit_count)).array(row_count),
        "pixel_valid": Out(data.ArrayLayout(count_patch_columns(config), row_count)),
    }


class SourceMap(NamedTuple):
    """The map that a serial core reads."""

    base: Value
    plane_words: Value
    row_words: Value


class FeatureMapRam(Ram):
    """One bank of the feature-map memory."""

    energy_block = "map memory"


class FeatureMapMemory(wiring.Component):
    """Stores a layer's input and its output, which may overwrite input rows already consumed.

    It takes one write and one patch read in every cycle, or only one of the two in a serial core
    and with one-port RAMs. The read latency is one cycle.

    Ports:
        layer          : In(descriptor)    `input` and `output` give the addresses of the maps.
        layer_index    : In(range)         The index of `layer`.
        layer_done     : In(1)             The layer's output becomes the next layer's input.
        layer_skipped  : In(1)             Advances the layer's ring buffer without a write.
        window_start   : In(1)             An inference starts.
        window_skipped : In(1)             The inference that has just started runs no layer.
        write          : In(write)         Writes to the output map.
        request        : In(request)       Reads a patch of the input map.
        read_group     : In(range)         Its channel group, counted from the oldest past map.
        rows           : Out(trits)[]      The response. Each row starts at pixel `request.x`.
        pixel_valid    : Out(array)        Low for a pixel that is zero, whatever `rows` holds.
        occupancy      : In(occupancy)     The input's non-empty rows and columns.
        lower_occupancy: In(occupancy)     A second query of them.
    """

    energy_block = "window fetch"

    def __init__(self, config: Config) -> None:
        self._config = config
        self.always_on = config.taps > 1  # later windows read past maps
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "layer_index": In(range(config.layers + 1)),
                "layer_done": In(1),
                "layer_skipped": In(1),
                "window_start": In(1),
                "window_skipped": In(1),
                "write": In(get_write_layout(config)),
                "request": In(get_patch_request_layout(config)),
                "read_group": In(get_group_shape(config)),
                **get_patch_members(config),
                "occupancy": In(get_occupancy_signature(config)),
                "lower_occupancy": In(get_occupancy_signature(config)),
                **self._get_members(),
            }
        )

    def _get_members(self) -> dict[str, wiring.Member]:
        return {}

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        read_enable = add_wire(m, "read_enable", self.request.rows.any())

        if config.skip:
            m.submodules.bitmap = bitmap = OccupancyBitmap(config)
            wiring.connect(m, wiring.flipped(self.occupancy), bitmap.occupancy)
            wiring.connect(m, wiring.flipped(self.lower_occupancy), bitmap.lower_occupancy)
            m.d.comb += [
                bitmap.input_covered.eq(self.layer.has_occupancy),
                bitmap.layer_done.eq(self.layer_done),
                bitmap.write.eq(self.write),
                bitmap.request.eq(self.request),
                self.pixel_valid.eq(bitmap.pixel_valid),
            ]
        else:
            m.d.comb += self.pixel_valid.eq(-1)

        write_plane, read_plane = self.write.group, self.read_group
        if config.taps > 1:
            m.submodules.ring_buffers = rings = RingBuffers(config)
            m.d.comb += [
                rings.layer.eq(self.layer),
                rings.layer_index.eq(self.layer_index),
                rings.layer_done.eq(self.layer_done),
                rings.layer_skipped.eq(self.layer_skipped),
                rings.window_start.eq(self.window_start),
                rings.window_skipped.eq(self.window_skipped),
                rings.write_group.eq(self.write.group),
                rings.read_enable.eq(read_enable),
                rings.read_group.eq(self.read_group),
            ]
            write_plane, read_plane = rings.write_plane, rings.read_plane
            with m.If(rings.read_skipped):
                m.d.comb += self.pixel_valid.eq(0)

        if config.is_serial:
            self._add_single_ram(m, write_plane, read_plane)
            return m
        width, row_words = 2 * config.lanes, count_patch_row_words(config)
        dimensions = config.map_depth, width, width // config.write_granularity, row_words
        m.submodules.banks = banks = BankedMemory(
            *dimensions, config.extent, ENGINE, FeatureMapRam, config.ram_ports
        )
        self._connect_write_port(m, banks, write_plane)
        self._connect_read_port(m, banks, read_plane)
        self._align_rows(m, banks, read_enable)
        return m

    def _add_single_ram(self, m: Module, write_plane: Value, read_plane: Value) -> None:
        """Add a serial core's one RAM, whose reads and writes share the address arithmetic."""
        config, layer, write, request = self._config, self.layer, self.write, self.request
        depth, source = get_ram_depth(config, config.map_depth), self._get_source_map()
        m.submodules.ram = ram = FeatureMapRam(
            depth, self._get_word_bits(), write=ENGINE, read=ENGINE, ports=config.ram_ports
        )

        def select(name: str, write_value: Value, read_value: Value) -> Value:
            return add_wire(m, name, Mux(write.valid, write_value, read_value))

        index_bits = (config.extent - 1).bit_length()
        y = select("y", write.y[:index_bits], request.y[:index_bits])
        x = select("x", write.x[:index_bits], request.x[:index_bits])
        plane = select("plane", write_plane, read_plane)[: (config.planes - 1).bit_length()]
        plane_words = select("plane_words", layer.output.plane_words, source.plane_words)
        row_words = select("row_words", layer.x.outputs, source.row_words)
        address_bits = (2 * config.map_depth - 1).bit_length()
        base = select("base", layer.output.base, source.base)
        offset = add_product(m, "row_offset", x, y, row_words, address_bits)
        offset = add_product(m, "plane_offset", offset, plane, plane_words, address_bits)
        address = (base + self._add_history_offset(m, offset, address_bits))[:address_bits]
        address = add_modulo(m, "address", address, config.map_depth)
        m.d.comb += [
            ram.write_enable.eq(write.valid),
            ram.write_address.eq(address),
            ram.read_enable.eq(request.rows & request.columns),
            ram.read_address.eq(address),
            *self._connect_data(ram),
        ]

    def _get_word_bits(self) -> int:
        return 2 * self._config.lanes

    def _get_source_map(self) -> SourceMap:
        return SourceMap(self.layer.input.base, self.layer.input.plane_words, self.layer.x.inputs)

    def _add_history_offset(self, m: Module, offset: Value, address_bits: int) -> Value:
        """Return the distance from a map's base to its word number `offset`."""
        return offset

    def _connect_data(self, ram: Ram) -> list[Value]:
        return [ram.write_data.eq(self.write.word), self.rows[0].eq(ram.read_data)]

    def _connect_write_port(self, m: Module, banks: BankedMemory, plane: Value) -> None:
        write, output, depth = self.write, self.layer.output, self._config.map_depth
        column = add_wire(m, "write_word_column", write.x >> output.packing)
        offset = plane * output.plane_words + (write.y >> 2) * output.row_words + (column >> 2)
        address = (output.base + add_wire(m, "write_offset", offset))[: depth.bit_length() + 1]
        m.d.comb += [
            banks.write_rows.eq(write.valid << write.y[:2]),
            banks.write_column.eq(column),
            banks.write_address.eq(add_modulo(m, "bank_write_address", address, depth)),
            banks.write_lanes.eq(write.grain_mask.replicate(2)),
            banks.write_data.eq(write.word.as_value().replicate(BANKS)),
        ]

    def _connect_read_port(self, m: Module, banks: BankedMemory, plane: Value) -> None:
        config, request, input_ = self._config, self.request, self.layer.input
        base = (input_.base + plane * input_.plane_words)[: config.map_depth.bit_length() + 1]
        word_masks = []  # by packing, the words that hold a requested pixel
        word_indices = range(count_patch_row_words(config))
        for packing in range(config.levels + 1):
            pixels = add_wire(m, f"packing{packing}_pixels", request.columns << request.x[:packing])
            words = (pixels[w << packing :][: 1 << packing].any() for w in word_indices)
            word_masks.append(add_wire(m, f"packing{packing}_words", Cat(words)))
        m.d.comb += [
            banks.invalidate.eq(self.layer_done),
            banks.base.eq(base),
            banks.row_words.eq(input_.row_words),
            banks.row.eq(request.y),
            banks.column.eq(request.x >> input_.packing),
            banks.read_rows.eq(request.rows),
            banks.read_columns.eq(build_mux(input_.packing, word_masks)),
        ]

    def _align_rows(self, m: Module, banks: BankedMemory, read_enable: Value) -> None:
        """Shift each row of words so that it starts at the patch's first pixel."""
        config, word_layout = self._config, get_trit_layout(self._config.lanes)
        offsets = [
            self.request.x[:packing].shift_left(config.levels - packing)
            for packing in range(config.levels + 1)
        ]
        offset = add_wire(m, "next_slice_offset", build_mux(self.layer.input.packing, offsets))
        offset = add_register(m, ENGINE, "slice_offset", offset, read_enable)
        for r, row in enumerate(self.rows):
            for sign in SIGNS:
                words = Cat(data.View(word_layout, word)[sign] for word in banks.words[r])
                m.d.comb += row[sign].eq(
                    add_barrel_shifter(
                        m, f"row{r}_{sign}", words, offset, config.slice_channels, len(words)
                    )
                )
