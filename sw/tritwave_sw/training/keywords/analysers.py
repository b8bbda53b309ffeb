"""The two spectral front ends, split into a part that is cached and one that follows augmentation.

A spectrogram holds log2 of each band's magnitude, in `OVERSAMPLING` rows a frame, so that a shift
or a change of speed selects rows and interpolates none.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...audio import Samples
from ...ir.audio import SAMPLE_RATE, AudioInput, compute_denominator

OVERSAMPLING = 2
FLOOR = -20.0  # log2 of the magnitude that stands for digital silence
type Floats = NDArray[np.float32]


class Analyser(Protocol):
    @property
    def hop(self) -> int: ...

    @property
    def centres_hz(self) -> NDArray[np.float64]: ...

    def compute_magnitudes(self, samples: Samples) -> NDArray:
        """Return (rows, bands). A sine at a band's centre gives about its amplitude."""

    def encode_magnitudes(self, magnitudes: Floats) -> Floats:
        """Convert (..., frames, bands) to the network's input, (..., frames, channels)."""


def compute_spectrogram(analyser: Analyser, samples: Samples) -> NDArray[np.float16]:
    magnitudes = analyser.compute_magnitudes(np.pad(samples, (0, analyser.hop)))
    return np.log2(np.maximum(magnitudes, 2**FLOOR)).astype(np.float16)


@dataclass(frozen=True)
class FilterBankAnalyser:
    """The core's integer filter bank."""

    encoder: AudioInput

    @property
    def hop(self) -> int:
        return self.encoder.hop

    @cached_property
    def centres_hz(self) -> NDArray[np.float64]:
        _, a1, a2 = np.array([compute_denominator(band[0]) for band in self.encoder.bands]).T
        return np.arccos(-a1 / (1 + a2)) * SAMPLE_RATE / (2 * np.pi)

    @cached_property
    def _row_encoder(self) -> AudioInput:
        return replace(self.encoder, hop=self.hop // OVERSAMPLING)

    @property
    def _sum_per_amplitude(self) -> float:
        return (self.hop << self.encoder.fraction_bits) * 2 / np.pi

    def compute_magnitudes(self, samples: Samples) -> NDArray:
        from ...reference.filter_bank import FilterBank

        sums = FilterBank(self._row_encoder).compute_sums(samples)
        return sliding_window_view(sums, OVERSAMPLING, 0).sum(-1) / self._sum_per_amplitude

    def encode_magnitudes(self, magnitudes: Floats) -> Floats:
        from ...reference.filter_bank import compute_levels

        return compute_levels(self.encoder, magnitudes * self._sum_per_amplitude).astype(np.float32)


@dataclass(frozen=True)
class MfccAnalyser:
    """Mel-frequency cepstral coefficients in floating point, from Hann windows of two hops."""

    coefficient_count: int = 10
    band_count: int = 40
    hop: int = 320

    @cached_property
    def _edges_hz(self) -> NDArray[np.float64]:
        return np.geomspace(700 + 20, 700 + 7600, self.band_count + 2) - 700

    @property
    def centres_hz(self) -> NDArray[np.float64]:
        return self._edges_hz[1:-1]

    @cached_property
    def _mel_matrix(self) -> Floats:
        frequencies = np.fft.rfftfreq(2 * self.hop, 1 / SAMPLE_RATE)
        triangles = sliding_window_view(self._edges_hz, 3)
        return np.array([np.interp(frequencies, t, [0, 1, 0]) for t in triangles], np.float32).T

    def compute_magnitudes(self, samples: Samples) -> NDArray:
        padded = np.pad(samples.astype(np.float32), (self.hop, 0))
        windows = sliding_window_view(padded, 2 * self.hop)[:: self.hop // OVERSAMPLING]
        taper = (np.hanning(2 * self.hop) * 2 / self.hop).astype(np.float32)
        return np.sqrt(np.abs(np.fft.rfft(windows * taper)) ** 2 @ self._mel_matrix)

    def encode_magnitudes(self, magnitudes: Floats) -> Floats:
        positions = (np.arange(self.band_count) + 0.5) / self.band_count
        basis = np.cos(np.pi * np.outer(positions, np.arange(self.coefficient_count)))
        return np.log2(magnitudes + 0.5) @ (basis / self.band_count).astype(np.float32)
