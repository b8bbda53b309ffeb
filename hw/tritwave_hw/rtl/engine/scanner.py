"""The selection of the output blocks that a layer computes."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import MAX_FIELD, MAX_SKIP_PITCH, descriptor_layout
from ..domains import ENGINE
from ..lib.bits import (
    add_wire,
    build_mux,
    build_or_tree,
    build_thermometer_code,
    clear_lowest_bit,
    find_lowest_bit,
)
from ..lib.layouts import get_occupancy_signature
from .layouts import get_block_layout
from .pool_scan import POOL_POSITION, is_pool_scanned

_PITCHES = [1 << k for k in range(MAX_SKIP_PITCH.bit_length())]


class Scanner(wiring.Component):
    """Emits a layer's blocks in raster order, one a cycle from the third cycle after `start`.

    With `layer.skip`, a block whose receptive field is empty is omitted and takes no cycle. Where
    `is_pool_scanned`, a block is emitted once for each sum of its pooling window whose own
    receptive field is not empty.

    Ports:
        layer           : In(descriptor)  The current layer. Stable while `busy`.
        start           : In(1)           Starts a scan. Allowed only while `busy` is low.
        occupancy       : Out(occupancy)  The non-empty rows and columns of the layer's input.
        lower_occupancy : Out(occupancy)  The columns of a pooling window's lower sums.
        blocks          : Out(stream)     Block coordinates, with back-pressure.
        pool_position   : Out(position)   With `blocks`: the sum within the pooling window.
        busy            : Out(1)          Some rows or blocks remain.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "start": In(1),
                "occupancy": Out(get_occupancy_signature(config)),
                "lower_occupancy": Out(get_occupancy_signature(config)),
                "blocks": Out(stream.Signature(get_block_layout(config))),
                "pool_position": Out(POOL_POSITION),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, layer, extent = Module(), self.layer, self._config.extent
        self._scan_y = add_wire(m, "scan_y", is_pool_scanned(self._config, layer, layer.y))
        self._scan_x = add_wire(m, "scan_x", is_pool_scanned(self._config, layer, layer.x))
        pending_rows, row_done = Signal(extent), Signal()
        next_row, next_row_valid = Signal(range(extent + 1), reset_less=True), Signal()
        row = Signal.like(next_row)

        later_rows = add_wire(m, "later_rows", clear_lowest_bit(pending_rows))
        rows_remain = add_wire(m, "rows_remain", pending_rows.any())
        first_pending_row = find_lowest_bit(m, "first_pending_row", pending_rows)
        starts_row = add_wire(m, "starts_row", next_row_valid & row_done)
        is_last_of_row = self._add_columns(m, starts_row)
        m.d.comb += [
            row_done.eq(~self.blocks.valid | self.blocks.ready & is_last_of_row),
            self.blocks.payload.y.eq(row),
            self.busy.eq(rows_remain | next_row_valid | self.blocks.valid),
        ]
        (rows,) = self._select_blocks(
            m, "rows", self.occupancy.rows, layer.y, layer.y.outputs, layer.y.field
        )
        bands = self._build_bands(m, pending_rows & ~later_rows)

        with m.If(self.start):
            m.d[ENGINE] += pending_rows.eq(rows)
        with m.Elif(~next_row_valid | row_done):
            m.d[ENGINE] += next_row_valid.eq(rows_remain)
            with m.If(rows_remain):
                m.d[ENGINE] += [next_row.eq(first_pending_row), pending_rows.eq(later_rows)]
                for query, band in zip(self._queries, bands, strict=False):
                    m.d[ENGINE] += query.band.eq(band)
        with m.If(starts_row):
            m.d[ENGINE] += row.eq(next_row)
        return m

    @property
    def _queries(self) -> list[wiring.PureInterface]:
        """The occupancy port for each row of sums."""
        return [self.occupancy, self.lower_occupancy][: 1 + self._config.has_pool_scan]

    def _add_columns(self, m: Module, starts_row: Value) -> Value:
        """Drive `blocks.valid` and its column, and return whether it is the last of its row."""
        layer, axis, blocks = self.layer, self.layer.x, self.blocks
        count = Mux(layer.dual_output, (axis.outputs + 1) >> 1, axis.outputs)
        count = add_wire(m, "column_count", count)
        field = add_wire(m, "sum_columns", (axis.field - self._scan_x)[: len(axis.field)])
        row_masks = [  # for each sum, in raster order, the blocks in which it is computed
            mask
            for y, query in enumerate(self._queries)
            for mask in self._select_blocks(
                m, f"columns{y}", query.columns, axis, count, field, len(self._queries)
            )
        ]
        masks = [Signal.like(mask, name=f"pending{k}") for k, mask in enumerate(row_masks)]
        pending = add_wire(m, "pending_columns", build_or_tree(masks))
        later_columns = add_wire(m, "later_columns", clear_lowest_bit(pending))
        m.d.comb += blocks.valid.eq(pending.any())
        m.d.comb += blocks.payload.x.eq(find_lowest_bit(m, "column", pending))

        remaining: list[Value] = [later_columns]
        if self._config.has_pool_scan:
            row_masks, remaining = self._step_through_sums(m, row_masks, masks, ~later_columns)
        with m.If(starts_row):
            m.d[ENGINE] += Cat(masks).eq(Cat(row_masks))
        with m.Elif(blocks.valid & blocks.ready):
            m.d[ENGINE] += Cat(masks).eq(Cat(remaining))
        return ~later_columns.any() & ~self.pool_position.incomplete

    def _step_through_sums(
        self, m: Module, row_masks: list[Value], masks: list[Signal], not_later: Value
    ) -> tuple[list[Value], list[Value]]:
        """Drive `pool_position`. Return `masks` at a row's start, and without the current sum."""
        position, scan_y, scan_x = self.pool_position, self._scan_y, self._scan_x
        all_sums = add_wire(m, "all_sums", Cat(1, scan_x, scan_y, scan_x & scan_y))
        sums = add_wire(m, "pending_sums", Cat((mask & not_later).any() for mask in masks))
        later_sums = add_wire(m, "later_sums", clear_lowest_bit(sums))
        current = add_wire(m, "current_sum", sums & ~later_sums)
        continues = Signal()
        with m.If(self.blocks.valid & self.blocks.ready):
            m.d[ENGINE] += continues.eq(position.incomplete)
        m.d.comb += [
            position.y.eq(current[2] | current[3]),
            position.x.eq(current[1] | current[3]),
            position.continues.eq(continues),
            position.incomplete.eq(later_sums.any()),
            position.includes_zero.eq(~continues & (sums != all_sums)),
        ]
        return (
            [Mux(exists, mask, 0) for exists, mask in zip(all_sums, row_masks, strict=True)],
            [mask & ~Mux(bit, not_later, 0) for bit, mask in zip(current, masks, strict=True)],
        )

    def _build_bands(self, m: Module, block_row: Value) -> list[Value]:
        """Return the input rows that the upper and lower sums of the one-hot `block_row` read."""
        axis, extent = self.layer.y, self._config.extent
        if not self._config.skip:
            return []
        block_row = add_wire(m, "band_block_row", block_row)
        top_by_pitch = [
            Cat(Cat(bit, Const(0, pitch - 1)) for bit in block_row[: extent // pitch + 1])
            for pitch in _PITCHES
        ]
        top = add_wire(m, "band_top", _select_by_pitch(axis, top_by_pitch))
        field = add_wire(m, "sum_rows", (axis.field - self._scan_y)[: len(axis.field)])
        padded = build_or_tree([Mux(k < field, top << k, 0) for k in range(MAX_FIELD)])
        padded = add_wire(m, "padded_band", padded)
        return [padded >> axis.pad[0], Mux(self._scan_y, padded << 1, 0) >> axis.pad[0]]

    def _select_blocks(
        self,
        m: Module,
        name: str,
        occupied: Value,
        axis: data.View,
        block_count: Value,
        field: Value,
        offset_count: int = 1,
    ) -> list[Value]:
        """Return, for each offset, the mask of the blocks with input in `field` pixels from it."""
        in_range = add_wire(
            m, f"{name}_in_range", build_thermometer_code(block_count, self._config.extent)
        )
        if not self._config.skip:
            return [in_range]
        padded = add_wire(m, f"{name}_padded", occupied << axis.pad[0])
        # Bit k is set if the receptive field that starts at padded input k is not empty.
        shifted = [Mux(k < field, padded >> k, 0) for k in range(MAX_FIELD)]
        dilated = add_wire(m, f"{name}_dilated", build_or_tree(shifted))
        masks: list[Value] = []
        for offset in range(offset_count):
            nonempty = _select_by_pitch(axis, [Cat(dilated[offset::pitch]) for pitch in _PITCHES])
            nonempty = add_wire(m, f"{name}_nonempty{offset}", nonempty)
            selected = Mux(self.layer.skip, in_range & nonempty, in_range)[: len(in_range)]
            masks.append(add_wire(m, f"{name}_selected{offset}", selected))
        return masks


def _select_by_pitch(axis: data.View, choices: list[Value]) -> Value:
    """Return `choices[log2(axis.pitch)]`, for a pitch in `_PITCHES`."""
    return build_mux(Cat(axis.pitch, Const(0, 3))[1:3], choices)
