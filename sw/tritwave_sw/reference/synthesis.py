"""The golden model of the synthesis in `ir.denoising`. Importing this module loads numba."""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..ir.audio import AudioInput
from ..ir.denoising import Denoising
from ..network import Network
from .filter_bank import FilterBank, Samples
from .quantised import Executor

_BLOCK_SAMPLES = 4096  # bounds the memory for band signals; a multiple of every hop


class Synthesiser:
    """The synthesis bank, its delay line and its gains."""

    def __init__(self, encoder: AudioInput, denoising: Denoising) -> None:
        self._bank = FilterBank(encoder)
        self._taps, self._weights = np.array(denoising.taps), np.array(denoising.weights)
        self._history = np.zeros(denoising.delay, np.int16)
        self._targets = np.zeros((1, len(encoder.bands)), np.int64)

    def apply_codes(self, samples: Samples, codes: NDArray) -> Samples:
        """Return the output for the next whole hops of `samples`; `codes` is (hops, bands)."""
        encoder, delay = self._bank.encoder, len(self._history)
        if len(samples) != len(codes) * encoder.hop:
            raise ValueError(f"{len(samples)} samples are not {len(codes)} hops of {encoder.hop}")
        line = np.concatenate([self._history, samples])
        self._history = line[len(samples) :]
        tapped = np.stack([line[delay - tap : len(line) - tap] for tap in self._taps], 1)
        targets = (codes.astype(np.int64) ** 2 * self._weights) >> 12
        self._targets = np.concatenate([self._targets[-1:], targets])
        hop_bits = encoder.hop.bit_length() - 1
        totals = _sum_bands(self._bank.filter_inputs(tapped), self._targets, hop_bits)
        output = (totals + (1 << encoder.fraction_bits >> 1)) >> encoder.fraction_bits
        return output.clip(-32768, 32767).astype(np.int16)


def synthesise_chunks(network: Network, chunks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield the core's output for each complete hop of `chunks`. It lags by the task's `delay`."""
    encoder, denoising = network.input, network.task
    assert isinstance(encoder, AudioInput) and isinstance(denoising, Denoising)
    bank, executor = FilterBank(encoder), Executor(network.graph)
    synthesiser, pending = Synthesiser(encoder, denoising), np.zeros(0, np.int16)
    for chunk in chunks:
        pending = np.concatenate([pending, chunk])
        while length := min(len(pending) // encoder.hop * encoder.hop, _BLOCK_SAMPLES):
            block, pending = pending[:length], pending[length:]
            codes = executor.run_windows(bank.compute_frames(block)[None])[-1]
            yield synthesiser.apply_codes(block, codes[0, :, :, 0, 0])


def synthesise_samples(network: Network, samples: Samples) -> Samples:
    """Return the core's output for each complete hop of `samples`, as one array."""
    return np.concatenate([np.zeros(0, np.int16), *synthesise_chunks(network, [samples])])


@njit(cache=True)
def _sum_bands(signals: NDArray, targets: NDArray, hop_bits: int) -> NDArray:
    totals = np.zeros(len(signals), np.int64)
    for time in range(len(signals)):
        frame = time >> hop_bits
        start, end, step = targets[frame], targets[frame + 1], time - (frame << hop_bits) + 1
        total = 0
        for band in range(len(start)):
            gain = ((start[band] << hop_bits) + step * (end[band] - start[band])) >> hop_bits
            total += (signals[time, band] * gain + 512) >> 10
        totals[time] = total
    return totals
