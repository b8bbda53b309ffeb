"""The sliding-window generator, which turns a micro-op into the operands of every multiplier."""

from collections.abc import Callable

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import (
    Sink,
    Source,
    count_patch_columns,
    count_patch_rows,
    descriptor_layout,
)
from ...target.geometry import pixel_offset
from ..domains import ENGINE
from ..lib.bits import SIGNS, add_register, add_wire, build_mux, get_trit_layout
from ..lib.layouts import get_frame_port_signature, get_patch_request_layout
from .adder import interleave_bits
from .feature_map_memory import count_patch_row_words, get_patch_members
from .layouts import get_micro_op_layout


class SlidingWindowGenerator(wiring.Component):
    """Reads each micro-op's patch from the layer's source, and routes it to the slices.

    Requests go out in the cycle of the micro-op, and every source responds one cycle later.
    An operand outside the feature map, the kernel or the layer's slices is zero. A serial core
    drops a micro-op whose operands are all zero, except in a classifier.

    Ports:
        layer           : In(descriptor)   The current layer.
        micro_op        : In(micro_op)     At most one a cycle, without back-pressure.
        frames          : Out(frame_port)  Reads the frame buffer.
        map_request     : Out(request)     Reads the feature-map memory.
        map_rows        : In(trits)[]      Its response: the rows of the patch.
        map_pixel_valid : In(array)        The pixels of `map_rows` to use. The others are zero.
        fifo_request    : Out(request)     Reads the feature FIFO.
        fifo_word       : In(trits)        Its response.
        fifo_word_valid : In(1)            If low, zero replaces `fifo_word`.
        operands        : Out(trits)       Of all slices, interleaved. Two cycles after a micro-op.
        operands_valid  : Out(1)           `operands` is updated at the end of this cycle.
    """

    energy_block = "window fetch"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "micro_op": In(get_micro_op_layout(config)),
                "frames": Out(get_frame_port_signature(config)),
                "map_request": Out(get_patch_request_layout(config)),
                **{f"map_{name}": out.flip() for name, out in get_patch_members(config).items()},
                "fifo_request": Out(get_patch_request_layout(config)),
                "fifo_word": In(get_trit_layout(config.lanes)),
                "fifo_word_valid": In(1),
                "operands": Out(get_trit_layout(config.slices * config.slice_trits)),
                "operands_valid": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, layer, micro_op = Module(), self._config, self.layer, self.micro_op
        pixel_valid = self._add_requests(m)
        response_valid = add_register(m, ENGINE, "response_valid", micro_op.valid, 1)
        tap_mask = Const(1)
        if not config.is_serial:
            tap_mask = add_register(
                m, ENGINE, "response_tap_mask", micro_op.tap_mask, micro_op.valid
            )
        taps, slice_mask = range(config.patch_taps), _get_mask(layer.slices)
        enables = {}  # by slice and tap
        for s in range(config.slices):
            for t in taps:
                valid = self._route_operand(s, t, lambda row, column, _: pixel_valid[row][column])
                enable = slice_mask[s] & tap_mask[t] & valid
                enables[s, t] = add_wire(m, f"slice{s}_tap{t}_enable", enable)

        zero, next_operands = Const(0, config.slice_channels), []
        for sign in SIGNS:
            cells, routed = self._select_source(m, sign), {}
            for (s, t), enable in enables.items():
                value = self._route_operand(s, t, lambda row, _, cell, rows=cells: rows[row][cell])
                routed[s, t] = add_wire(m, f"slice{s}_tap{t}_{sign}", Mux(enable, value, 0))
            for s in range(config.slices):
                direct = Cat(routed[s, t] for t in taps)
                transposed = Cat(routed.get((t, s), zero) for t in taps)
                value = add_wire(m, f"next_slice{s}_{sign}", Mux(layer.by_tap, transposed, direct))
                next_operands.append(value)
            value = interleave_bits(next_operands[-config.slices :])
            register = add_register(m, ENGINE, f"interleaved_{sign}", value, self.operands_valid)
            m.d.comb += self.operands[sign].eq(register)
        if config.is_serial:
            response_valid &= Cat(*next_operands, layer.sink == Sink.SCORES).any()
        m.d.comb += self.operands_valid.eq(response_valid)
        return m

    def _add_requests(self, m: Module) -> list[Signal]:
        """Drive the requests, and return the valid pixels of each row of the response."""
        layer, micro_op, column_count = self.layer, self.micro_op, count_patch_columns(self._config)
        row_count = count_patch_rows(self._config)
        rows = _build_bounds_mask(micro_op.y, layer.y.inputs, row_count) & _get_mask(layer.rows)
        columns = _build_bounds_mask(micro_op.x, layer.x.inputs, column_count)
        columns &= _get_mask(layer.columns)
        rows, columns = add_wire(m, "row_mask", rows), add_wire(m, "column_mask", columns)
        requests = (self.frames.request, self.map_request, self.fifo_request)
        for source, request in zip(Source, requests, strict=True):
            # The other sources' requests stay zero, so that their address logic does not toggle.
            with m.If(layer.source == source):
                m.d.comb += [
                    request.y.eq(micro_op.y),
                    request.x.eq(micro_op.x),
                    request.columns.eq(columns),
                    request.rows.eq(Mux(micro_op.valid, rows, 0)),
                ]
        rows = add_register(m, ENGINE, "response_row_mask", rows, micro_op.valid)
        columns = add_register(m, ENGINE, "response_column_mask", columns, micro_op.valid)
        pixel_valid = []
        for r in range(row_count):
            source_valid = build_mux(
                layer.source, [-1, self.map_pixel_valid[r], self.fifo_word_valid]
            )
            valid = Mux(rows[r], columns & source_valid, 0)
            pixel_valid.append(add_wire(m, f"row{r}_pixel_valid", valid))
        return pixel_valid

    def _route_operand(self, slice_index: int, tap: int, get_value: Callable[..., Value]) -> Value:
        """Return `get_value(row, column, cell)` for the patch position that feeds a slice's tap."""
        config = self._config
        choices: list[Value] = []
        for packing in range(config.levels + 1):
            slices_per_pixel = config.slices >> packing
            pixel, cell = divmod(slice_index, slices_per_pixel)
            if config.spread or pixel == 0:
                dy, dx = pixel_offset(packing, pixel)
                row, column = dy + tap // 3, dx + tap % 3
                choices.append(get_value(row, column, column * slices_per_pixel + cell))
            else:  # the slice is disabled at this packing
                choices.append(choices[-1])
        gathered = get_value(0, 0, slice_index)
        return Mux(self.layer.gather, gathered, build_mux(self.layer.input.packing, choices))

    def _select_source(self, m: Module, sign: str) -> list[data.View]:
        """Return the patch's rows as arrays of cells. A cell is one slice's channels of a pixel."""
        config, bit = self._config, SIGNS.index(sign)
        padding = Const(0, (config.lanes >> config.get_packing(config.frames)) - config.frames)
        layout = data.ArrayLayout(
            config.slice_channels, count_patch_row_words(config) * config.slices
        )
        rows = []
        for r in range(count_patch_rows(config)):
            frame_row = Cat(
                Cat(*(frame[r][x][bit] for frame in self.frames.pixels), padding)
                for x in range(count_patch_columns(config))
            )[: layout.size]
            sources = [frame_row, self.map_rows[r][sign]]
            if r == 0:  # the FIFO has one row
                sources.append(self.fifo_word[sign])
            row = add_wire(m, f"row{r}_{sign}", build_mux(self.layer.source, sources))
            rows.append(data.View(layout, row))
        return rows


def _get_mask(field: Value) -> Value:
    """Return a mask of the descriptor. One that a serial core omits selects its only item."""
    return field if len(field) else Const(1)


def _build_bounds_mask(start: Value, size: Value, width: int) -> Value:
    """Return `width` bits, of which bit k is set if `0 <= start + k < size`."""
    return Cat((start >= -k) & (start + k < size) for k in range(width))
