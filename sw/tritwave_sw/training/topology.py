"""The shape of a network to be trained. The defaults are the paper's Table I."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..errors import InputError
from ..ir.inputs import MAX_WINDOW
from ..network import (
    Classifier,
    Conv1d,
    Conv2d,
    FrameInput,
    Layer,
    Network,
    Pair,
    TemporalConv,
    Trits,
)

MAX_CHANNELS = 4096
MAX_KERNEL = 15


def require_within(settings: object, **limits: tuple[float, float]) -> None:
    for name, (low, high) in limits.items():
        values = np.array(getattr(settings, name))
        if not ((low <= values) & (values <= high)).all():
            raise InputError(f"`{name}` must be from {low:g} to {high:g}, not {values.tolist()}")


@dataclass(frozen=True)
class Spatial:
    channels: int
    kernel: Pair = (3, 3)
    stride: Pair = (1, 1)
    padding: Literal["same", "valid"] = "same"
    pool: Pair = (2, 2)
    pooling: Literal["max", "average"] = "max"
    taps: int | None = None  # makes it a convolution over past maps, at each pixel

    def __post_init__(self) -> None:
        require_within(self, channels=(1, MAX_CHANNELS), kernel=(1, MAX_KERNEL))
        if self.taps is not None:
            require_within(self, taps=(1, MAX_KERNEL))
            if replace(self, taps=None) != Spatial(self.channels):
                raise InputError("a layer with `taps` takes no other key but `channels`")


@dataclass(frozen=True)
class Temporal:
    channels: int
    taps: int = 2
    dilation: int = 1

    def __post_init__(self) -> None:
        require_within(self, channels=(1, MAX_CHANNELS), taps=(1, MAX_KERNEL))


@dataclass(frozen=True)
class Topology:
    cnn: tuple[Spatial, ...] = (Spatial(32), *[Spatial(96)] * 3, Spatial(96, padding="valid"))
    tcn: tuple[Temporal, ...] = tuple(Temporal(96, dilation=d) for d in (1, 2, 4))
    steps: int = 5  # with 1 and no `tcn`, the classifier spans the last map
    quiet: int = 0  # the number of leading zero-preserving layers

    def __post_init__(self) -> None:
        require_within(self, steps=(1, MAX_WINDOW), quiet=(0, len(self.cnn) + len(self.tcn)))

    def build_skeleton(self, encoder: FrameInput, classes: Sequence[str]) -> Network:
        """Return a network of this topology whose weights are all 1."""
        layers: list[Layer] = []
        shape = encoder.shape
        specs: list[Spatial | Temporal] = [*self.cnn, *self.tcn]
        weights: Trits
        for number, spec in enumerate(specs, 1):
            hi = np.ones(spec.channels, np.int32)
            lo = -hi if number <= self.quiet else hi
            try:
                if isinstance(spec, Spatial) and spec.taps:
                    weights = np.ones((spec.channels, shape[0], spec.taps), np.int8)
                    layers.append(TemporalConv(weights, lo, hi))
                    shape = spec.channels, *shape[1:]
                elif isinstance(spec, Spatial):
                    weights = np.ones((spec.channels, shape[0], *spec.kernel), np.int8)
                    conv = Conv2d(
                        weights, lo, hi, spec.stride, spec.padding, spec.pool, spec.pooling
                    )
                    layers.append(conv)
                    shape = conv.output_shape(shape)
                else:
                    weights = np.ones((spec.channels, shape[0], spec.taps), np.int8)
                    layers.append(Conv1d(weights, lo, hi, spec.dilation))
                    shape = spec.channels, self.steps
            except InputError as error:
                raise InputError(f"layer {number}: {error}") from None
        shape = (shape[0], self.steps) if self.steps > 1 else shape
        layers.append(Classifier(np.ones((len(classes), *shape), np.int8)))
        return Network(encoder, tuple(layers), tuple(classes))
