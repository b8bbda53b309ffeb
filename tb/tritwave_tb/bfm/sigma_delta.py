"""The modulator of a PDM microphone, and a clip as such a microphone reports it.

Importing this module loads numba.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numba import njit
from numpy.typing import NDArray

from tritwave_sw.audio.clip import AudioClip
from tritwave_sw.audio.stream import FULL_SCALE, Samples
from tritwave_sw.reference.pdm import PdmDecimator, apply_gain

# The noise transfer function has four zeros at DC, Butterworth poles and a peak gain of 1.5.
_NUMERATOR = np.array([-4.0, 6.0, -4.0, 1.0])
_DENOMINATOR = np.array([-3.195, 3.8929, -2.1363, 0.4445])
_BLOCK_SAMPLES = 4096


def modulate_signal(signal: NDArray, states: NDArray | None = None) -> NDArray[np.bool_]:
    """Return a bit for each value of `signal`, from a fourth-order sigma-delta modulator."""
    states = np.zeros(len(_NUMERATOR)) if states is None else states
    return _modulate(signal, states, _NUMERATOR - _DENOMINATOR, _DENOMINATOR)


def modulate_chunks(
    chunks: Iterable[Samples], gain: int, decimation: int
) -> Iterator[NDArray[np.bool_]]:
    """Yield `decimation` bits a sample, at the level that `gain` amplifies to that of `chunks`."""
    resampler = soxr.ResampleStream(1, decimation, 1, "float64")
    states, pending = np.zeros(len(_NUMERATOR)), np.zeros(0)
    for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK_SAMPLES):
            block = chunk[start : start + _BLOCK_SAMPLES] / (FULL_SCALE << gain)
            signal = np.concatenate([pending, resampler.resample_chunk(block)])
            signal, pending = np.split(signal, [len(signal) // decimation * decimation])
            yield modulate_signal(signal, states)
    signal = np.concatenate([pending, resampler.resample_chunk(np.zeros(0), last=True)])
    yield modulate_signal(signal, states)


@dataclass(frozen=True)
class PdmClip(AudioClip):
    """A clip whose samples are the golden decimator's output for the modulated recording."""

    gain: int
    decimation: int

    def iterate_bits(self) -> Iterator[NDArray[np.bool_]]:
        return filter(len, modulate_chunks(super().chunks(), self.gain, self.decimation))

    def chunks(self) -> Iterator[Samples]:
        decimator = PdmDecimator(self.decimation)
        for bits in self.iterate_bits():
            yield apply_gain(decimator.decimate_bits(bits), self.gain)


def convert_to_pdm(clip: AudioClip, gain: int, slow: bool = False) -> PdmClip:
    decimation = 64 if slow else 128
    return PdmClip(clip.recording, clip.network, clip.encoder, clip.frame_count, gain, decimation)


@njit(cache=True)
def _modulate(signal: NDArray, states: NDArray, forward: NDArray, backward: NDArray) -> NDArray:
    """Feed the quantisation error back through a filter in transposed direct form II."""
    bits = np.empty(len(signal), np.bool_)
    for index in range(len(signal)):
        shaped = states[0]
        value = signal[index] + shaped
        bits[index] = value >= 0
        error = (1.0 if value >= 0 else -1.0) - value
        for tap in range(len(states)):
            later = states[tap + 1] if tap + 1 < len(states) else 0.0
            states[tap] = later + forward[tap] * error - backward[tap] * shaped
    return bits
