"""The window's frames in one RAM, for an engine that reads one pixel at a time."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.geometry import TILE
from ...cells.ram import OnePortRam
from ...domains import ENGINE, MAIN
from ...lib.bits import add_register, add_wire, build_mux, build_or_tree
from ...lib.layouts import get_frame_port_signature
from ..interface import get_activity_range
from .activity import count_nonzero_trits
from .addressing import (
    add_request,
    count_tile_words,
    get_row_address,
    get_tile_address,
)
from .ring import ROW_BITS, get_channels_layout
from .sweep import get_step_layout


class WindowMemory(wiring.Component):
    """A word holds one row of a tile in each frame, oldest first. A sweep shifts each word.

    One flip-flop per tile is set if the tile has a non-zero trit. The words of the other tiles are
    zero, so they are not read. The read port is in the domain `ENGINE`.

    step         : In(step)        The sweep's step. A sweep and a read must not overlap.
    frame_count  : In(range)       The number of frames in a window.
    row          : In(8)           With `step.write`: the row of the frame that closes.
    use_channels : In(1)           `channels` replaces all frames, instead of `row` the oldest.
    channels     : In(channels)    With `step.write`: the row of each polynomial channel.
    close_window : In(1)           Follows the sweep that completes a window.
    frames       : In(frame_port)  The read port for one pixel, with a latency of one cycle.
    reading      : Out(1)          The read port accesses the RAM, which needs the clock of `sync`.
    activity     : Out(range)      The non-zero trit count, from the cycle after `close_window`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "step": In(get_step_layout(config)),
                "frame_count": In(range(config.frames + 1)),
                "row": In(ROW_BITS),
                "channels": In(get_channels_layout(config)),
                **dict.fromkeys(("use_channels", "close_window"), In(1)),
                "frames": In(get_frame_port_signature(config)),
                "reading": Out(1),
                "activity": Out(get_activity_range(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, step = Module(), self._config, self.step
        tile_count, width = count_tile_words(config), config.frames * ROW_BITS
        m.submodules.ram = ram = OnePortRam(TILE * tile_count, width, domain=MAIN)
        # A sweep shifts these bits by one for each tile, so bit 0 belongs to its current tile.
        occupied_tiles, upper_rows_nonzero = Signal(tile_count), Signal()
        old_word = add_wire(m, "old_word", Mux(step.write & occupied_tiles[0], ram.read_data, 0))
        kept: Value = old_word[ROW_BITS:]
        removed: Value = old_word[:ROW_BITS]
        added: Value = self.row
        new_word = kept | Cat(
            Mux(self.frame_count == age + 1, added, 0) for age in range(config.frames)
        )
        if config.bins:
            new_word = Mux(self.use_channels, self.channels, new_word)
            kept = Mux(self.use_channels, 0, kept)
            removed = Mux(self.use_channels, old_word[: self.channels.shape().size], removed)
            added = Mux(self.use_channels, self.channels, added)
        added_count = count_nonzero_trits(m, "added_count", add_wire(m, "added", added))
        removed_count = count_nonzero_trits(m, "removed_count", add_wire(m, "removed", removed))
        is_nonzero = add_wire(m, "is_nonzero", kept.any() | added_count.any())
        last_row = add_wire(m, "last_row", step.position.row.all())
        with m.If(step.write):
            m.d.sync += upper_rows_nonzero.eq((upper_rows_nonzero | is_nonzero) & ~last_row)
            with m.If(last_row):
                m.d.sync += occupied_tiles.eq(
                    Cat(occupied_tiles[1:], upper_rows_nonzero | is_nonzero)
                )

        total = Signal.like(self.activity, name="total")
        changes = add_wire(m, "changes", step.write & (is_nonzero | removed_count.any()))
        with m.If(changes):
            m.d.sync += total.eq(total + (added_count - removed_count))
        with m.If(self.close_window):
            m.d.sync += self.activity.eq(total)

        read_enable, read_address = self._add_read_port(m, ram.read_data, occupied_tiles)
        write = add_wire(m, "write", changes | step.write & step.initial)
        m.d.comb += [
            ram.enable.eq(step.read & occupied_tiles[0] | write | read_enable),
            ram.address.eq(
                Mux(step.read | step.write, get_row_address(config, step.position), read_address)
            ),
            ram.write_enable.eq(write),
            ram.write_data.eq(new_word),
            self.reading.eq(read_enable),
        ]
        return m

    def _add_read_port(self, m: Module, word: Value, occupied_tiles: Value) -> tuple[Value, Value]:
        """Drive `frames.pixels` from the RAM's output `word`. Return its enable and address."""
        config, request = self._config, self.frames.request
        pixel = add_request(m, config, request.rows, request.y, request.x)
        tile_address = add_wire(m, "tile_address", get_tile_address(config, pixel.position))
        address = Cat(pixel.position.row, tile_address)
        is_occupied = add_wire(m, "is_occupied", build_mux(tile_address, list(occupied_tiles)))
        access = add_wire(m, "access", pixel.valid & is_occupied)

        # The RAM's output holds, so consecutive reads of one word take one access.
        read_enable, tag_valid = Signal(), Signal()
        tag = add_register(m, ENGINE, "tag", address, read_enable)
        m.d[ENGINE] += tag_valid.eq(~self.close_window & (tag_valid | read_enable))
        m.d.comb += read_enable.eq(access & ~(tag_valid & (tag == address)))

        column_select = add_register(
            m, ENGINE, "column_select", Mux(access, 1 << pixel.column, 0)[:TILE], pixel.valid
        )
        rows = data.ArrayLayout(data.ArrayLayout(2, TILE), config.frames)(word)
        for frame, row in zip(self.frames.pixels, rows, strict=True):
            trits = [Mux(column_select[x], row[x], 0) for x in range(TILE)]
            m.d.comb += frame[0][0].eq(build_or_tree(trits))
        return read_enable, address
