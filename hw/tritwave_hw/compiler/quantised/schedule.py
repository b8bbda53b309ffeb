"""How a quantised layer uses the array and the requantiser."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from tritwave_sw.ir.tensors import Trits

from ...config import Config
from ...target.descriptor import Sink, count_descriptor_parts
from ...target.geometry import MapLayout, ceil_div
from ..lowering import EngineLayer
from ..schedule import SERIAL_TILE_OVERHEAD_CYCLES, Schedule
from .kernel import QuantisedKernel

WRITE_CYCLES = 2  # from a block's last value to the end of its write


@dataclass(frozen=True, eq=False)
class QuantisedSchedule(Schedule):
    @property
    def kernel(self) -> QuantisedKernel:
        assert isinstance(self.layer.kernel, QuantisedKernel)
        return self.layer.kernel

    @cached_property
    def input(self) -> MapLayout:
        return MapLayout(self.config.word_layout, *self.layer.node.input.shape)

    @property
    def pool_first(self) -> bool:
        return False

    @property
    def group_count(self) -> int:
        """The words of a pixel that a sum reads."""
        return 1 if self.kernel.depthwise else self.input.group_count

    @property
    def digit_count(self) -> int:
        """The cycles of a micro-op. A depthwise layer multiplies whole values."""
        return 1 if self.kernel.depthwise else self.layer.node.input.digit_count

    @property
    def partial_sum_count(self) -> int:
        kernel = self.kernel
        tap_count = kernel.y.tap_count * kernel.x.tap_count * kernel.time_tap_count
        return kernel.weight_digit_count * tap_count * self.group_count

    @property
    def trits_per_channel(self) -> int:
        """A depthwise micro-op takes one trit of a unit's weight RAM, and any other a word."""
        return self.partial_sum_count * (1 if self.kernel.depthwise else self.config.units)

    @property
    def words_per_channel(self) -> int:
        return self.trits_per_channel // self.config.units

    @property
    def weight_word_count(self) -> int:
        return ceil_div(len(self.channel_tiles) * self.trits_per_channel, self.config.units)

    def arrange_weights(self) -> Trits:
        """Return the weight words, shaped (units, `weight_word_count`, units)."""
        unit_count, kernel = self.config.units, self.kernel
        weights = kernel.weights.transpose(0, 2, 3, 1)
        input_padding = 0 if kernel.depthwise else -weights.shape[3] % unit_count
        padding = [(0, -len(weights) % unit_count), (0, 0), (0, 0), (0, input_padding)]
        digits = split_digits(np.pad(weights, padding), kernel.weight_digit_count)
        # (digits, tiles, units, trits), and then each unit's trits in execution order.
        digits = digits.reshape(len(digits), len(self.channel_tiles), unit_count, -1)
        trits = digits.transpose(2, 1, 0, 3).reshape(unit_count, -1)
        trits = np.pad(trits, [(0, 0), (0, -trits.shape[1] % unit_count)])
        return trits.reshape(unit_count, -1, unit_count)

    @property
    def worst_cycles(self) -> int:
        """The layer's cycle count when no word of its input is zero."""
        config, block_count = self.config, self.output.height * self.output.width
        ending_count = 1 + (self.layer.node.residual is not None)
        sum_cycles = self.partial_sum_count * self.digit_count + ending_count
        block_cycles = prod(self.pool_iterations) * sum_cycles + 1
        value_cycles = 1 if self.kernel.state_weights is None else 1 + config.states
        write_cycles = WRITE_CYCLES if self.layer.sink == Sink.MAP else 0
        cycles = count_descriptor_parts(config) + 1
        for channels in self.channel_tiles:
            # A block's first sum waits for the requantiser to finish the previous block.
            requantiser_cycles = len(channels) * value_cycles
            stall_cycles = (block_count - 1) * max(requantiser_cycles - sum_cycles, 0)
            cycles += SERIAL_TILE_OVERHEAD_CYCLES + block_count * block_cycles + stall_cycles
            cycles += requantiser_cycles + write_cycles
        return cycles


def split_digits(values: Trits, digit_count: int) -> Trits:
    """Return the balanced-ternary digits of `values` on a new first axis, the highest first."""
    shifted = values.astype(np.int16) + 3**digit_count // 2
    return np.stack([shifted // 3**k % 3 - 1 for k in range(digit_count)][::-1]).astype(np.int8)


def create_schedule(layer: EngineLayer, config: Config) -> Schedule:
    is_quantised = isinstance(layer.kernel, QuantisedKernel)
    return (QuantisedSchedule if is_quantised else Schedule)(layer, config)
