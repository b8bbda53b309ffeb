"""The ring buffer of frames, which the engine reads in place."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.descriptor import count_patch_columns
from ....target.frame_settings import count_tiles
from ....target.geometry import BANKS, TILE, ceil_div
from ....target.polynomial import count_polynomial_channels
from ...domains import ENGINE, MAIN
from ...lib.banks import BankedMemory
from ...lib.bits import (
    add_barrel_shifter,
    add_modulo,
    add_register,
    add_wire,
    build_or_tree,
    build_thermometer_code,
    extract_patch,
)
from ...lib.layouts import get_frame_port_signature, get_occupancy_signature
from .addressing import count_access_pixels
from .valid_bits import TileValidBits

ROW_BITS = 2 * TILE  # one row of a tile


def get_channels_layout(config: Config) -> data.ArrayLayout:
    """Return the layout of one row of a tile in each channel of the polynomial encoder."""
    return data.ArrayLayout(ROW_BITS, count_polynomial_channels(config))


def place_in_row(m: Module, config: Config, name: str, trits: Value, column: Value) -> Signal:
    """Return a tile's row that is zero, except for the access `trits` that includes `column`."""
    pixel_count = count_access_pixels(config)
    index = column[(pixel_count - 1).bit_length() :]
    return add_wire(m, name, Cat(Mux(index == k, trits, 0) for k in range(TILE // pixel_count)))


def address_update(m: Module, config: Config, update: data.View, pixel: data.View) -> None:
    """Select in `update` the access that includes `pixel`, which has the layout of a request."""
    m.d.comb += [
        update.y.eq(pixel.position.y),
        update.x.eq(pixel.position.x),
        update.rows.eq(1 << pixel.position.row),
        update.columns.eq(1 << pixel.column[(count_access_pixels(config) - 1).bit_length() :]),
    ]


def get_update_layout(config: Config) -> data.StructLayout:
    """Return the layout of a write to the `rows` and `columns` of tile (y, x) of the open frame.

    A bit of `columns` selects `count_access_pixels` columns. `pixels` is zero outside the
    selection. The polynomial encoder uses `channels` instead of `pixels`: one row for each
    of its open frames.
    """
    row_count, column_count = count_tiles(config)
    return data.StructLayout(
        {
            "valid": 1,
            "y": range(row_count + 1),
            "x": range(column_count + 1),
            "rows": TILE,
            "columns": TILE // count_access_pixels(config),
            "pixels": TILE * ROW_BITS,
            "channels": get_channels_layout(config),
        }
    )


class Ring(wiring.Component):
    """One slot for the open frame, and one for each frame of the window.

    A RAM word holds one row of a tile for every slot. Each slot has a valid bit per tile, so
    `rotate` neither moves nor clears pixels. The read port is in the domain `ENGINE`.

    frame_count : In(range)       The number of frames in a window.
    update      : In(update)      A write to the open frame.
    tile_valid  : Out(1)          The tile of `update` has been written since the last `rotate`.
    all_open    : In(1)           All frames of a window are open at once, as polynomial channels.
    rotate      : In(1)           Closes the open frame, including this cycle's update.
    invalidate  : In(1)           Discards cached read data. Required between `rotate` and a read.
    frames      : In(frame_port)  The read port, with a latency of one cycle.
    occupancy   : In(occupancy)   The rows and columns with a valid tile in any closed frame.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._slot_count = config.frames + 1
        # The number of words of one row that a read can span.
        self._span_words = ceil_div(TILE - 1 + count_patch_columns(config), TILE)
        super().__init__(
            {
                "frame_count": In(range(config.frames + 1)),
                "update": In(get_update_layout(config)),
                "tile_valid": Out(1),
                "all_open": In(1),
                "rotate": In(1),
                "invalidate": In(1),
                "frames": In(get_frame_port_signature(config)),
                "occupancy": In(get_occupancy_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, update, request = Module(), self._config, self.update, self.frames.request
        (row_count, column_count), slot_count = count_tiles(config), self._slot_count
        row_words = ceil_div(column_count, 1 << (self._span_words - 1).bit_length())
        depth, width = row_count * row_words, slot_count * ROW_BITS
        lanes, span_words = slot_count * len(update.columns), self._span_words
        banks = BankedMemory(
            depth, width, lanes, span_words, config.extent, MAIN, ports=config.ram_ports
        )
        m.submodules.banks = banks
        m.submodules.open_tiles = open_tiles = TileValidBits(config)

        open_slot = Signal(range(slot_count))
        all_open = self.all_open if config.bins else Const(0)
        next_slot = add_modulo(
            m, "next_slot", open_slot + Mux(all_open, self.frame_count, 1), slot_count
        )
        oldest_slot = add_modulo(
            m, "oldest_slot", open_slot + slot_count - self.frame_count, slot_count
        )
        with m.If(self.rotate):
            m.d.sync += open_slot.eq(next_slot)
        valid_bits, open_slots = [], Signal(slot_count)
        for slot, is_open in enumerate(open_slots):
            valid_bits.append(bits := Signal(row_count * column_count, name=f"slot{slot}_valid"))
            expires = add_wire(
                m, f"slot{slot}_expires", ~is_open & (all_open | (oldest_slot == slot))
            )
            with m.If(self.rotate & is_open):
                m.d.sync += bits.eq(open_tiles.next_bits)
            # Last and not nested, so that FPGA synthesis infers a synchronous reset.
            with m.If(self.rotate & expires):
                m.d.sync += bits.eq(0)

        # The first write to a tile covers all of it, which overwrites stale pixels.
        write_columns = Mux(open_tiles.is_valid, update.columns, -1)[: len(update.columns)]
        write_columns = add_wire(m, "write_columns", write_columns)
        write_rows = add_wire(m, "write_rows", Mux(open_tiles.is_valid, update.rows, -1)[:TILE])
        tile_rows = [update.pixels.word_select(row, ROW_BITS) for row in range(TILE)]
        column_mask = add_wire(m, "column_mask", request.columns << request.x[:2])
        word_mask = Cat(column_mask[word * TILE :][:TILE].any() for word in range(self._span_words))
        m.d.comb += [
            open_tiles.y.eq(update.y),
            open_tiles.x.eq(update.x),
            open_tiles.set_bit.eq(update.valid),
            open_tiles.clear.eq(self.rotate),
            self.tile_valid.eq(open_tiles.is_valid),
            banks.write_rows.eq(Mux(update.valid, write_rows, 0)),
            banks.write_column.eq(update.x),
            banks.write_address.eq(update.y * row_words + (update.x >> banks.column_bits)),
            open_slots.eq(1 << open_slot),
            banks.write_lanes.eq(Cat(Mux(is_open, write_columns, 0) for is_open in open_slots)),
            banks.write_data.eq(Cat(row.replicate(slot_count) for row in tile_rows)),
            banks.invalidate.eq(self.invalidate),
            banks.row_words.eq(row_words),
            banks.row.eq(request.y),
            banks.column.eq(request.x >> 2),
            banks.read_rows.eq(request.rows),
            banks.read_columns.eq(word_mask),
        ]
        if config.bins:
            with m.If(all_open):
                m.d.comb += open_slots.eq(self._write_channels(m, banks, open_tiles, open_slot))
        self._align_read_data(m, banks, valid_bits, oldest_slot)
        self._drive_occupancy(m, add_wire(m, "occupied_tiles", build_or_tree(valid_bits)))
        return m

    def _write_channels(
        self, m: Module, banks: BankedMemory, open_tiles: TileValidBits, open_slot: Value
    ) -> Value:
        """Write `update.channels` to `frame_count` slots from `open_slot`. Return their mask."""
        update, slot_count = self.update, self._slot_count

        def rotate_lanes(name: str, lanes: Value, lane_bits: int) -> Value:
            width = slot_count * lane_bits
            shifted = Cat(lanes, Const(0, 2 * width)) << open_slot * lane_bits
            shifted = add_wire(m, f"{name}_shifted", shifted)
            return add_wire(m, name, shifted[:width] | shifted[width:][:width])

        word = rotate_lanes("channels_by_slot", update.channels, ROW_BITS)
        m.d.comb += banks.write_data.eq(Cat(Mux(selected, word, 0) for selected in update.rows))
        with m.If(~open_tiles.is_valid & (update.channels.as_value() == 0)):
            m.d.comb += [open_tiles.set_bit.eq(0), banks.write_rows.eq(0)]
        return rotate_lanes(
            "channel_slots", build_thermometer_code(self.frame_count, slot_count), 1
        )

    def _align_read_data(
        self, m: Module, banks: BankedMemory, valid_bits: list[Signal], oldest_slot: Value
    ) -> None:
        """Drive `frames.pixels`: select columns, mask invalid tiles, and order slots by age."""
        request, slot_count = self.frames.request, self._slot_count
        row_bits = 2 * count_patch_columns(self._config)
        read_enable = add_wire(m, "read_enable", request.rows.any())
        y_in_tile = add_register(m, ENGINE, "y_in_tile", request.y[:2], read_enable)
        x_in_tile = add_register(m, ENGINE, "x_in_tile", request.x[:2], read_enable)

        def select_columns(name: str, words: list[Value]) -> Value:
            return add_barrel_shifter(m, name, Cat(words), x_in_tile, 2, row_bits)

        in_upper_tile = [
            add_wire(m, f"row{row}_upper", y_in_tile + row < TILE) for row in range(BANKS)
        ]
        pixels, masks = [], []
        for slot, bits in enumerate(valid_bits):
            tile_rows = self._read_valid_bits(m, f"slot{slot}_tiles", bits, read_enable)
            upper_mask, lower_mask = (
                select_columns(f"slot{slot}_mask{index}", [bit.replicate(ROW_BITS) for bit in row])
                for index, row in enumerate(tile_rows)
            )
            for row in range(BANKS):
                words = [word.word_select(slot, ROW_BITS) for word in banks.words[row]]
                pixels.append(select_columns(f"slot{slot}_row{row}", words))
                masks.append(Mux(in_upper_tile[row], upper_mask, lower_mask))
        pixel_mask = add_wire(m, "pixel_mask", Cat(masks))
        by_slot = add_wire(m, "pixels_by_slot", Cat(pixels) & pixel_mask)
        slot_bits = BANKS * row_bits
        window_bits = (slot_count - 1) * slot_bits
        # With only registers of its own domain as inputs, the read path is not simulated per event.
        first_slot = add_register(m, ENGINE, "first_slot", oldest_slot, read_enable)
        m.d.comb += self.frames.pixels.eq(
            add_barrel_shifter(
                m, "pixels_by_age", by_slot.replicate(2), first_slot, slot_bits, window_bits
            )
        )

    def _read_valid_bits(
        self, m: Module, name: str, bits: Value, read_enable: Value
    ) -> list[Signal]:
        """Return a slot's valid bits for the two rows of tiles under the previous request."""
        (row_count, column_count), request = count_tiles(self._config), self.frames.request
        grid = [bits.word_select(y, column_count) for y in range(row_count)]
        rows = extract_patch(m, name, grid, request.y >> 2, request.x >> 2, 2, self._span_words)
        return [
            add_register(m, ENGINE, f"{name}_registered{index}", row, read_enable)
            for index, row in enumerate(rows)
        ]

    def _drive_occupancy(self, m: Module, occupied_tiles: Value) -> None:
        (row_count, column_count), band = count_tiles(self._config), self.occupancy.band
        rows = [occupied_tiles.word_select(y, column_count) for y in range(row_count)]
        band_rows = [
            add_wire(m, f"band_row{y}", Mux(band[y * TILE :][:TILE].any(), row, 0))
            for y, row in enumerate(rows)
        ]
        occupied_rows = add_wire(m, "occupied_rows", Cat(row.any() for row in rows))
        occupied_columns = add_wire(m, "occupied_columns", build_or_tree(band_rows))
        m.d.comb += [
            self.occupancy.rows.eq(Cat(bit.replicate(TILE) for bit in occupied_rows)),
            self.occupancy.columns.eq(Cat(bit.replicate(TILE) for bit in occupied_columns)),
        ]
