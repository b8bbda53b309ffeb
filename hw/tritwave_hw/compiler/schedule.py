"""Scheduling: how one layer uses the array, in micro-ops, weight tiles and cycles."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from tritwave_sw.ir.tensors import Layout, Trits

from ..config import Config
from ..target.descriptor import MAX_FIELD, MAX_SKIP_PITCH, Sink, Source, count_descriptor_parts
from ..target.geometry import MapLayout, ceil_div, pixel_offset
from .kernel import Axis, Kernel
from .lowering import EngineLayer

TILE_OVERHEAD_CYCLES = 8  # to start an output-channel tile, and to fill and drain the pipeline
SERIAL_TILE_OVERHEAD_CYCLES = 5  # the same in a serial core
THRESHOLD_WORDS = 2  # in a serial core, `lo` and `hi` follow a channel's weights
PREFETCHED_WORDS = 4  # of weights, which load during the search for the first block


@dataclass(frozen=True)
class Spread:
    """The pixels that one micro-op computes in parallel."""

    row_count: int = 1  # of a pooling window
    column_count: int = 1
    pooled_bits: int = 0  # a mask of the pixel index bits that move within that window
    dual_output: bool = False  # the top bit of the pixel index moves to the next output


@dataclass(frozen=True)
class AxisSchedule:
    """The iteration along the rows or the columns. All distances are in input pixels."""

    block_pitch: int
    pool_step: int
    last_pool_offset: int
    last_tap_offset: int
    receptive_field: int  # of a block


@dataclass(frozen=True, eq=False)
class Schedule:
    layer: EngineLayer
    config: Config

    @property
    def kernel(self) -> Kernel:
        return self.layer.kernel

    @cached_property
    def input(self) -> MapLayout:
        channel_count, y, x = self.kernel.weights.shape[1], self.kernel.y, self.kernel.x
        return MapLayout(self.config.word_layout, channel_count, y.input_size, x.input_size)

    @cached_property
    def output(self) -> MapLayout:
        channel_count, y, x = len(self.kernel.weights), self.kernel.y, self.kernel.x
        return MapLayout(self.config.word_layout, channel_count, y.output_size, x.output_size)

    @property
    def input_packing(self) -> int:
        if self.layer.source == Source.FRAMES:
            return self.config.word_layout.get_packing(self.config.frames)
        return self.input.packing

    @property
    def channel_tiles(self) -> list[range]:
        """The output channels that the units compute at one time, in execution order."""
        split_count = self.kernel.split_count
        return self.config.tile_channels(self.output.channels // split_count) * split_count

    @property
    def gather(self) -> bool:
        """Whether each micro-op reads one pixel, and not a 3 x 3 window."""
        kernel = self.kernel
        return (
            self.config.is_serial
            or self.layer.node.operator.input_layout is Layout.SEQUENCE
            or kernel.time_tap_count > 1
            or max(kernel.y.tap_count, kernel.x.tap_count) > 3
        )

    @property
    def slices_per_pixel(self) -> int:
        return ceil_div(min(self.input.channels, self.config.lanes), self.config.slice_channels)

    @cached_property
    def spread(self) -> Spread:
        if self.gather or not self.config.spread or not self.input_packing:
            return Spread()
        y, x = self.kernel.y, self.kernel.x
        row_count, column_count, pooled_bits = 1, 1, 0
        for bit in range(self.input_packing):
            dy, dx = pixel_offset(self.input_packing, 1 << bit)
            if dy == row_count * y.stride and y.pool_size % (2 * row_count) == 0:
                row_count *= 2
                pooled_bits |= 1 << bit
            elif dx == column_count * x.stride and x.pool_size % (2 * column_count) == 0:
                column_count *= 2
                pooled_bits |= 1 << bit
        dual_output = (
            (row_count, column_count) == (y.pool_size, x.pool_size)
            and dx == x.pool_size * x.stride
            and self.layer.sink == Sink.MAP
            and self.output.packing > 0
            and x.output_size > 1
        )
        return Spread(row_count, column_count, pooled_bits, dual_output)

    @property
    def active_pixels(self) -> list[int]:
        """The indices of the slice groups in use, each of which computes one pixel."""
        active_bits = self.spread.pooled_bits
        if self.spread.dual_output:
            active_bits |= 1 << (self.input_packing - 1)
        return [pixel for pixel in range(1 << self.input_packing) if not pixel & ~active_bits]

    @property
    def plane_count(self) -> int:
        return self.input.group_count * self.kernel.time_tap_count

    @property
    def partial_sum_count(self) -> int:
        """The number of micro-ops that add up to one sum."""
        if self.gather:
            return self.plane_count * self.kernel.y.tap_count * self.kernel.x.tap_count
        return self.plane_count

    def _list_taps(self, max_gathered_taps: int) -> list[int]:
        if self.gather:
            return list(range(min(self.partial_sum_count, max_gathered_taps)))
        rows, columns = range(self.kernel.y.tap_count), range(self.kernel.x.tap_count)
        return [3 * row + column for row in rows for column in columns]

    def _count_weight_tiles(self, taps: list[int]) -> int:
        return ceil_div(self.partial_sum_count, len(taps) if self.gather else 1)

    @cached_property
    def by_tap(self) -> bool:
        """Whether one weight word per tap is possible, and takes fewer than one per slice."""
        taps = self._list_taps(self.config.slices)
        default_taps = self._list_taps(self.config.patch_taps)
        word_count = self._count_weight_tiles(taps) * len(taps)
        default_word_count = self._count_weight_tiles(default_taps) * self.slices_per_pixel
        is_possible = taps[-1] < self.config.slices and self.active_pixels == [0]
        return is_possible and word_count < default_word_count

    @property
    def taps(self) -> list[int]:
        return self._list_taps(self.config.slices if self.by_tap else self.config.patch_taps)

    @property
    def weight_tile_count(self) -> int:
        """The number of weight tiles of one sum. A unit holds one tile at a time."""
        return self._count_weight_tiles(self.taps)

    @property
    def pool_iterations(self) -> tuple[int, int]:
        """The rows and columns of sums that are pooled sequentially."""
        y, x, spread = self.kernel.y, self.kernel.x, self.spread
        return y.pool_size // spread.row_count, x.pool_size // spread.column_count

    @property
    def pool_first(self) -> bool:
        """Whether each weight tile can serve all pool iterations before the next is loaded."""
        has_whole_tiles = self.weight_tile_count > 1 and not self.gather
        return (has_whole_tiles or self.config.is_serial) and max(self.pool_iterations) == 2

    @property
    def interleaved_sum_count(self) -> int:
        """The sums that share a load of weights. Two accumulators hold a pooling window's row."""
        sizes = self.pool_iterations[::-1][: self.config.accumulator_count // 2]
        return prod(sizes) if self.pool_first else 1

    @property
    def tile_word_indices(self) -> list[int]:
        """The slices that the words of a weight tile are loaded into."""
        return self.taps if self.by_tap else list(range(self.slices_per_pixel))

    @property
    def threshold_word_count(self) -> int:
        """The rows of a weight RAM, after a channel's weights, that hold its thresholds."""
        has_words = self.config.is_serial and self.kernel.thresholds is not None
        return THRESHOLD_WORDS if has_words else 0

    @property
    def words_per_channel(self) -> int:
        return self.weight_tile_count * len(self.tile_word_indices) + self.threshold_word_count

    @property
    def weight_word_count(self) -> int:
        """The words of each unit's weight RAM, in a serial core."""
        return len(self.channel_tiles) * self.words_per_channel

    def arrange_weights(self) -> Trits:
        """Return the weight words, shaped (outputs, words, `slice_trits`)."""
        config, output_count, taps = self.config, self.output.channels, self.taps
        weights = self.kernel.weights.transpose(0, 2, 3, 1)
        weights = np.pad(weights, [(0, 0)] * 3 + [(0, -weights.shape[3] % config.lanes)])
        weights = weights.reshape(*weights.shape[:3], -1, config.lanes)  # (..., groups, lanes)
        if self.gather:
            weights = weights.reshape(output_count, self.partial_sum_count, -1)
            weights = np.pad(weights, [(0, 0), (0, -self.partial_sum_count % len(taps)), (0, 0)])
        else:
            weights = weights.transpose(0, 3, 1, 2, 4)
        # Each tile is a square of taps by slices. A word is one of its rows or columns.
        tiles_shape = output_count, self.weight_tile_count
        side = config.patch_taps
        tiles = np.zeros((*tiles_shape, side, side, config.slice_channels), np.int8)
        tiles[:, :, taps, : config.slices] = weights.reshape(
            *tiles_shape, len(taps), config.slices, config.slice_channels
        )
        words = tiles if self.by_tap else tiles.transpose(0, 1, 3, 2, 4)
        return words[:, :, self.tile_word_indices].reshape(output_count, -1, config.slice_trits)

    @property
    def block_width(self) -> int:
        """The number of adjacent outputs in a block."""
        return 2 if self.spread.dual_output else 1

    @cached_property
    def y(self) -> AxisSchedule:
        return self._schedule_axis(self.kernel.y, self.spread.row_count, block_size=1)

    @cached_property
    def x(self) -> AxisSchedule:
        return self._schedule_axis(self.kernel.x, self.spread.column_count, self.block_width)

    def _schedule_axis(self, axis: Axis, parallel_count: int, block_size: int) -> AxisSchedule:
        iteration_count = axis.pool_size // parallel_count
        kernel_span = (axis.tap_count - 1) * axis.dilation
        if self.kernel.split_count > 1:
            block_pitch = axis.tap_count
        elif axis.output_size > block_size:
            block_pitch = block_size * axis.pool_size * axis.stride
        else:
            block_pitch = 1
        return AxisSchedule(
            block_pitch=block_pitch,
            pool_step=parallel_count * axis.stride if iteration_count > 1 else 1,
            last_pool_offset=(iteration_count - 1) * parallel_count * axis.stride,
            last_tap_offset=kernel_span if self.gather else 0,
            receptive_field=(block_size * axis.pool_size - 1) * axis.stride + kernel_span + 1,
        )

    @property
    def input_has_occupancy(self) -> bool:
        """Whether the input is a feature map with an occupancy bitmap."""
        is_single_map = self.layer.source == Source.MAP and self.kernel.time_tap_count == 1
        return is_single_map and self._fits_occupancy_bitmap(self.input)

    @property
    def skip(self) -> bool:
        """Whether the engine skips the blocks whose receptive field is empty."""
        is_scannable = all(
            schedule.receptive_field <= MAX_FIELD
            and axis.padding <= 1
            and schedule.block_pitch <= MAX_SKIP_PITCH
            and schedule.block_pitch.bit_count() == 1
            for axis, schedule in ((self.kernel.y, self.y), (self.kernel.x, self.x))
        )
        return (
            self.kernel.is_zero_preserving
            and is_scannable
            and self.layer.buffer_depth == 1
            and (self.input_has_occupancy or self.layer.source == Source.FRAMES)
            and self._fits_occupancy_bitmap(self.output)
        )

    def _fits_occupancy_bitmap(self, layout: MapLayout) -> bool:
        max_height, max_width = self.config.occupancy_shape
        return self.config.skip and layout.height <= max_height and layout.width <= max_width

    @property
    def worst_cycles(self) -> int:
        """The layer's cycle count when no block is skipped."""
        block_count = self.output.height * ceil_div(self.output.width, self.block_width)
        sum_count = block_count * prod(self.pool_iterations)
        micro_op_count = sum_count * (self.partial_sum_count + self.threshold_word_count)
        if self.config.is_serial:
            layer_overhead = count_descriptor_parts(self.config) + 1
            tile_overhead = SERIAL_TILE_OVERHEAD_CYCLES + block_count
        else:
            layer_overhead = 0
            tile_overhead = TILE_OVERHEAD_CYCLES + self._count_stalls(block_count, sum_count)
        score_cycles = self.output.channels if self.layer.sink == Sink.SCORES else 0
        tile_cycles = tile_overhead + micro_op_count
        return layer_overhead + len(self.channel_tiles) * tile_cycles + score_cycles

    def _count_stalls(self, block_count: int, sum_count: int) -> int:
        """Return the cycles in which a channel tile waits for weights, or for a RAM's one port."""
        word_count = len(self.tile_word_indices)
        reload_stall = word_count - 1 if self.weight_tile_count > 1 else 0
        load_count = sum_count // self.interleaved_sum_count * self.weight_tile_count
        stall_count = max(word_count - PREFETCHED_WORDS, 0) + (load_count - 1) * reload_stall
        # A write needs a cycle without a read between two blocks. A reload's stall also serves.
        shares_ram = (self.layer.source, self.layer.sink) == (Source.MAP, Sink.MAP)
        if self.config.ram_ports == 1 and shares_ram and not reload_stall:
            stall_count += block_count - 1
        return stall_count
