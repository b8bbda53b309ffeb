"""The linear map from a file's channels to one channel without DC offset, within full scale."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .stream import FULL_SCALE

type Signal = NDArray[np.float64]

_MAX_OFFSET = 2.0**-10  # of full scale; a smaller mean stays, so a clean file is read unchanged
_SILENT_POWER_RATIO = 0.01  # a channel 20 dB below the loudest one is left out
_MAX_OVERSHOOT = 8  # a float file with a higher peak holds integer sample values
_MAX_MAGNITUDE = 2.0**31
_INTEGER_WIDTHS = (16, 24, 32)


@dataclass(frozen=True)
class ChannelStatistics:
    length: int  # samples per channel
    mean: Signal
    covariance: Signal
    peak: Signal  # the largest magnitude, with the offset
    deviation: Signal  # the largest distance from `mean`


@dataclass(frozen=True)
class Mixer:
    offsets: Signal
    weights: Signal
    notes: tuple[str, ...]

    def mix_block(self, block: Signal) -> Signal:
        return (block - self.offsets) @ self.weights


def measure_channels(blocks: Iterable[Signal], channel_count: int) -> ChannelStatistics:
    """Scan `blocks` of (samples, channels), and raise `InputError` for an invalid sample."""
    length, total, products = 0, np.zeros(channel_count), np.zeros((channel_count, channel_count))
    low, high = np.full(channel_count, np.inf), np.full(channel_count, -np.inf)
    for block in blocks:
        if not (is_valid := np.abs(block) <= _MAX_MAGNITUDE).all():
            row, channel = np.argwhere(~is_valid)[0]
            raise InputError(
                f"sample {length + row} of channel {channel + 1} is {block[row, channel]:g}, "
                "which is not a valid amplitude"
            )
        length += len(block)
        total += block.sum(0)
        products += block.T @ block
        low, high = np.minimum(low, block.min(0)), np.maximum(high, block.max(0))
    if not length:
        raise InputError("the file contains no samples")
    mean = total / length
    covariance = products / length - np.outer(mean, mean)
    peak, deviation = np.maximum(high, -low), np.maximum(high - mean, mean - low)
    return ChannelStatistics(length, mean, covariance, peak, deviation)


def design_mixer(statistics: ChannelStatistics) -> Mixer:
    weights, channel_notes = _weigh_channels(statistics.covariance)
    is_used = weights != 0
    full_scale, scale_notes = _find_full_scale(statistics.peak[is_used].max())
    has_offset = is_used & (np.abs(statistics.mean) > _MAX_OFFSET * full_scale)
    notes = [*channel_notes, *scale_notes]
    if has_offset.any():
        offset = max(statistics.mean[has_offset], key=abs) / full_scale
        notes.append(f"a DC offset of {offset:.1%} of full scale is removed")
    peak = np.where(has_offset, statistics.deviation, statistics.peak)[is_used].max()
    if peak > full_scale:
        notes.append(f"the peak is {peak / full_scale:.3g} times full scale, and is scaled to it")
    elif 0 < peak < full_scale / FULL_SCALE / 2:
        level_dbfs = 20 * np.log10(peak / full_scale)
        notes.append(f"the peak is {level_dbfs:.0f} dBFS, so every 16-bit sample is zero")
    offsets = np.where(has_offset, statistics.mean, 0)
    return Mixer(offsets, weights / max(full_scale, peak), tuple(notes))


def _weigh_channels(covariance: Signal) -> tuple[Signal, list[str]]:
    """Return the weights that add the active channels in phase, at the loudest one's level."""
    power = covariance.diagonal()
    loudest = int(power.argmax())
    if len(power) == 1 or power[loudest] <= 0:
        return np.eye(len(power))[loudest], []
    is_active = power > _SILENT_POWER_RATIO * power[loudest]
    correlation = covariance[loudest] / np.sqrt(np.where(is_active, power * power[loudest], 1))
    signs = np.where(correlation < -0.5, -1.0, 1.0) * is_active
    signs *= signs[is_active][0]  # the first active channel keeps its polarity
    notes = [f"{is_active.sum()} channels are mixed to mono"] if is_active.sum() > 1 else []
    for mask, text in ((signs == 0, "left out, as silent"), (signs < 0, "inverted, as antiphase")):
        if mask.any():
            numbers = ", ".join(map(str, np.flatnonzero(mask) + 1))
            notes.append(f"{text}: channel {numbers} of {len(power)}")
    return signs * np.sqrt(
        power[loudest] / (signs @ covariance @ signs).clip(power[loudest])
    ), notes


def _find_full_scale(peak: float) -> tuple[float, list[str]]:
    if peak <= _MAX_OVERSHOOT:
        return 1, []
    width = next(width for width in _INTEGER_WIDTHS if peak <= 2 ** (width - 1))
    return 2 ** (width - 1), [
        f"the float samples reach {peak:g}, and are read as {width}-bit values"
    ]
