"""The golden model of the filter bank in `ir.audio`. Importing this module loads numba."""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..ir.audio import AudioInput
from ..ir.validation import require

Samples = NDArray[np.int16]


class FilterBank:
    """A filter bank with its state. The results do not depend on how samples are split."""

    def __init__(self, encoder: AudioInput) -> None:
        self.encoder = encoder
        # The band is the last axis, so that the compiler vectorises over it.
        self.coefficients = np.array(encoder.bands, np.int64).transpose(1, 2, 0).copy()
        self.states = np.zeros((encoder.section_count, 2, len(encoder.bands)), np.int64)  # v, u
        self._pending = np.zeros(0, np.int16)

    def filter_inputs(self, inputs: Samples) -> NDArray[np.int64]:
        """Return the last sections' y for a separate input to each band: (samples, bands)."""
        signals = inputs.astype(np.int64, order="C") << self.encoder.fraction_bits
        _filter_in_place(signals, self.coefficients, self.states)
        return signals

    def compute_sums(self, samples: Samples) -> NDArray[np.int64]:
        """Return the sums of |y| of each hop that `samples` completes: (hops, bands)."""
        is_pcm = samples.dtype == np.int16 and samples.ndim == 1
        require(is_pcm, f"samples must be int16 of rank 1, not {samples.dtype} {samples.shape}")
        samples, hop = np.concatenate([self._pending, samples]), self.encoder.hop
        end = len(samples) // hop * hop
        self._pending = samples[end:].copy()
        hops = samples[:end].reshape(-1, hop)
        return _sum_magnitudes(hops, self.encoder.fraction_bits, self.coefficients, self.states)

    def compute_frames(self, samples: Samples) -> NDArray[np.int16]:
        """Return the frame of each hop that `samples` completes: (hops, bands, 1, 1)."""
        return compute_levels(self.encoder, self.compute_sums(samples))[..., None, None]


def compute_levels(encoder: AudioInput, sums: NDArray) -> NDArray[np.int16]:
    """Return the level for each sum of magnitudes. `sums` may be floats, as in training."""
    mantissas, exponents = np.frexp(np.maximum(sums, 1))
    steps = 1 << encoder.log_bits
    logs = (exponents - 2) * steps + (mantissas * (2 * steps)).astype(np.int32)
    return np.clip(logs - encoder.offset, encoder.low, encoder.high).astype(np.int16)


def compute_frames(encoder: AudioInput, samples: Samples) -> NDArray[np.int16]:
    """Return the frames of a whole clip: (hops, bands, 1, 1)."""
    return FilterBank(encoder).compute_frames(samples)


def stream_frames(encoder: AudioInput, chunks: Iterable[Samples]) -> Iterator[NDArray[np.int16]]:
    """Yield the frames of consecutive `chunks` of samples, as `golden.run` takes them."""
    bank = FilterBank(encoder)
    for chunk in chunks:
        yield from bank.compute_frames(chunk)


@njit(cache=True)
def _filter_in_place(signals: NDArray, coefficients: NDArray, states: NDArray) -> None:
    for section in range(len(states)):
        damping, tuning = coefficients[section, 0], coefficients[section, 1]
        shift, v, u = coefficients[section, 2], states[section, 0], states[section, 1]
        for time in range(len(signals)):
            x = signals[time]
            for band in range(len(x)):
                previous = v[band]
                p = damping[band] * (x[band] - previous)
                feedback = tuning[band] * ((u[band] << 2) >> shift[band])
                current = previous + ((p + (255 if p > 0 else 0)) >> 8) - (feedback >> 8)
                v[band] = current
                u[band] += current
                x[band] = (previous + current) >> 1


@njit(cache=True)
def _sum_magnitudes(
    hops: NDArray, fraction_bits: int, coefficients: NDArray, states: NDArray
) -> NDArray:
    (hop_count, hop), band_count = hops.shape, states.shape[2]
    sums = np.zeros((hop_count, band_count), np.int64)
    signals = np.empty((hop, band_count), np.int64)
    for index in range(hop_count):
        for time in range(hop):
            signals[time, :] = np.int64(hops[index, time]) << fraction_bits
        _filter_in_place(signals, coefficients, states)
        for time in range(hop):
            for band in range(band_count):
                sums[index, band] += abs(signals[time, band])
    return sums
