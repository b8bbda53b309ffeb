"""The engine's one operation: a 2-D convolution with pooling and optional thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tritwave_sw.ir.operators import ConvolutionGeometry
from tritwave_sw.ir.tensors import Sums, Trits

from ..target.geometry import ceil_div


@dataclass(frozen=True)
class Axis:
    """A kernel's geometry along the rows or the columns."""

    input_size: int
    output_size: int  # after pooling
    tap_count: int
    padding: int = 0  # before the first input
    dilation: int = 1
    stride: int = 1
    pool_size: int = 1

    @property
    def effective_taps(self) -> slice:
        """The taps that read an input at some position. The others read only padding."""
        last_position = (self.output_size * self.pool_size - 1) * self.stride
        offsets = np.arange(self.tap_count) * self.dilation - self.padding
        indices = np.flatnonzero((offsets + last_position >= 0) & (offsets < self.input_size))
        return slice(int(indices[0]), int(indices[-1]) + 1)

    def remove_padding_taps(self) -> Axis:
        taps = self.effective_taps
        tap_count = taps.stop - taps.start
        return replace(
            self,
            tap_count=tap_count,
            padding=self.padding - taps.start * self.dilation,
            dilation=self.dilation if tap_count > 1 else 1,
        )


def get_convolution_axes(
    operator: ConvolutionGeometry, input_size: Sequence[int], output_size: Sequence[int]
) -> list[Axis]:
    """Return the rows' axis and the columns'."""
    return [
        Axis(
            input_size=input_size[axis],
            output_size=output_size[axis],
            tap_count=operator.weights.shape[2 + axis],
            padding=operator.pads[axis][0],
            stride=operator.stride[axis],
            pool_size=operator.pool[axis],
        )
        for axis in range(2)
    ]


@dataclass(frozen=True, eq=False)
class Thresholds:
    """For each output channel: a sum below `lo` gives -1, and one of at least `hi` gives +1."""

    lo: Sums
    hi: Sums
    is_zero_preserving: bool


@dataclass(frozen=True, eq=False)
class Kernel:
    weights: Trits  # (outputs, inputs, rows, columns); a sequence is a feature map of one row
    y: Axis
    x: Axis
    thresholds: Thresholds | None  # None for raw sums
    max_pool: bool = False  # otherwise pooling adds
    time_tap_count: int = 1  # above 1, the weights' columns apply to successive feature maps
    split_count: int = 1  # the outputs repeat this many times, for successive parts of an axis

    @property
    def splits_rows(self) -> bool:
        return self.y.input_size > self.x.input_size

    @property
    def is_zero_preserving(self) -> bool:
        return self.thresholds is not None and self.thresholds.is_zero_preserving

    @property
    def accumulator_bound(self) -> int:
        """The maximum magnitude of a pooled sum."""
        bound = int(np.count_nonzero(self.weights, axis=(1, 2, 3)).max())
        return bound if self.max_pool else bound * self.y.pool_size * self.x.pool_size

    def remove_padding_taps(self) -> Kernel:
        """Return the kernel without the taps that read only padding."""
        return replace(
            self,
            weights=self.weights[:, :, self.y.effective_taps, self.x.effective_taps],
            y=self.y.remove_padding_taps(),
            x=self.x.remove_padding_taps(),
        )

    def split_longer_axis(self, max_split_count: int) -> Kernel:
        """Return a classifier split along its longer axis, so that more units share its weights."""
        axis, weight_axis = (self.y, 2) if self.splits_rows else (self.x, 3)
        tap_count = ceil_div(axis.tap_count, max_split_count)
        split_count = ceil_div(axis.tap_count, tap_count)
        padding = [(0, 0)] * self.weights.ndim
        padding[weight_axis] = (0, split_count * tap_count - axis.tap_count)
        weights = np.vstack(np.split(np.pad(self.weights, padding), split_count, weight_axis))
        split_axis = replace(axis, tap_count=tap_count)
        y, x = (split_axis, self.x) if self.splits_rows else (self.y, split_axis)
        return replace(self, weights=weights, y=y, x=x, split_count=split_count)
