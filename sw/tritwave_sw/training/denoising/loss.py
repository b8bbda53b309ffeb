"""The denoiser's loss, on band powers: spectral error, audible disturbance and intelligibility.

The disturbance approximates the perceptual model of ITU-T P.862 (PESQ), and the intelligibility
term approximates STOI. Neither needs a waveform, and neither is used to score a network.

PESQ compensates for a fixed filter and for the overall level. The disturbance does not: a network
would learn to raise its score by removing parts of the spectrum, speech included.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...ir.audio import SAMPLE_RATE, AudioInput
from ...ir.denoising import UNITY_WEIGHT, Denoising
from ...ir.synthesis_design import compute_responses

_FREQUENCIES_HZ = np.arange(2, SAMPLE_RATE / 2, 4.0)
_BARKS = 26.81 * _FREQUENCIES_HZ / (1960 + _FREQUENCIES_HZ) - 0.53  # Traunmueller's formula
_BARK_EDGES = np.cumsum(np.linspace(0.38, 0.6, 42))
# The threshold of hearing: frequencies in Hz, and levels in dB.
_HEARING = (
    (32, 64, 130, 200, 300, 400, 700, 1000, 2000, 8000),
    (64, 48, 31, 20, 10, 3, -5, -6, -3, -3),
)
_LISTENING_DENSITY = 8e8  # the power for each Bark, summed over 350 to 3,250 Hz
_THIRD_OCTAVE_EDGES_HZ = 150 * 2 ** ((np.arange(16) - 0.5) / 3)
_STEP_SAMPLES = 256  # between the frames of both perceptual models
_SYLLABLE_STEPS, _ENVELOPE_STEPS = 20, 24


@dataclass(frozen=True)
class LossTerms:
    """Each has a value for each clip."""

    spectral: Tensor  # the squared error of compressed magnitudes, relative to the clean speech
    disturbance: Tensor  # on the scale of raw PESQ
    unintelligibility: Tensor  # one minus the correlation of envelopes


class DenoisingLoss(nn.Module):
    """Compares the powers that the synthesis bank would output with those of the clean speech."""

    alignment: Tensor
    leakage: Tensor
    pooling: Tensor
    speech_range: Tensor
    bark_widths: Tensor
    thresholds: Tensor
    exponents: Tensor

    def __init__(self, encoder: AudioInput, denoising: Denoising) -> None:
        super().__init__()
        self.stride = max(_STEP_SAMPLES // encoder.hop, 1)
        responses = compute_responses(encoder, _FREQUENCIES_HZ)
        taps, weights = np.array(denoising.taps), np.array(denoising.weights)
        # A gain is reached at the end of its hop, and applies to the band as it was a tap earlier.
        lags = (taps / encoder.hop - 0.5).clip(0)
        alignment = (1 - np.abs(np.arange(int(lags.max()) + 2)[:, None] - lags)).clip(0)
        phases = np.outer(denoising.delay - taps, 2j * np.pi * _FREQUENCIES_HZ / SAMPLE_RATE)
        contributions = (responses * np.exp(phases)).real * weights[:, None] / UNITY_WEIGHT
        centres = np.abs(responses).argmax(1)
        leakage = contributions[:, centres] / contributions[:, centres].sum(0)
        # From a band's power to the power at each frequency.
        order = np.argsort(centres)
        densities = np.array(
            [np.interp(range(len(_BARKS)), centres[order], row[order]) for row in np.eye(len(taps))]
        ) / (np.abs(responses) ** 2).sum(1, keepdims=True)
        high_pass = 1 / (1 + (100 / _FREQUENCIES_HZ) ** 4)
        bark_widths = np.diff(_BARK_EDGES)
        bark_pooling = densities * high_pass @ _select_ranges(_BARKS, _BARK_EDGES) / bark_widths
        octave_pooling = densities @ _select_ranges(_FREQUENCIES_HZ, _THIRD_OCTAVE_EDGES_HZ)
        barks = _BARK_EDGES[1:] - bark_widths / 2
        thresholds_db = np.interp(np.interp(barks, _BARKS, _FREQUENCIES_HZ), *_HEARING)
        for name, values in {
            "alignment": alignment,
            "leakage": leakage,
            "pooling": np.hstack([bark_pooling, octave_pooling]),
            "speech_range": densities @ _select_ranges(_FREQUENCIES_HZ, np.array([350, 3250])),
            "bark_widths": bark_widths,
            "thresholds": 10 ** (thresholds_db / 10),
            "exponents": 0.23 * (6 / (barks + 2)).clip(1, 2) ** 0.15,
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, codes: Tensor, clean: Tensor, noisy: Tensor) -> LossTerms:
        """All arguments are (clips, frames, bands). `codes` is the network's output."""
        scale = self._compute_scale(clean)
        clean, noisy = self._align_powers(clean * scale), self._align_powers(noisy * scale)
        gains = (codes[:, -clean.shape[1] :] / 256).square() @ self.leakage
        output = gains.square() * noisy
        clean_root, output_root = ((x + 1).sqrt().sqrt() for x in (clean, output))
        spectral = (output_root - clean_root).square().mean((1, 2)) / clean_root.square().mean(
            (1, 2)
        )
        counts = [len(self.bark_widths), len(_THIRD_OCTAVE_EDGES_HZ) - 1]
        clean_barks, clean_octaves = self._pool_powers(clean).split(counts, 2)
        output_barks, output_octaves = self._pool_powers(output).split(counts, 2)
        return LossTerms(
            spectral,
            self._measure_disturbance(clean_barks, output_barks),
            1 - _correlate_envelopes(clean_octaves, output_octaves),
        )

    def _compute_scale(self, powers: Tensor) -> Tensor:
        """Return the factor that brings each clip to the listening level."""
        return _LISTENING_DENSITY / (powers.mean(1, keepdim=True) @ self.speech_range + 1e-3)

    def _align_powers(self, powers: Tensor) -> Tensor:
        """Return the power to which each gain applies, without the first frames."""
        count = powers.shape[1] - len(self.alignment) + 1
        terms = (powers[:, i : i + count] * row for i, row in enumerate(self.alignment.flip(0)))
        return sum(terms, powers.new_zeros(()))

    def _pool_powers(self, powers: Tensor) -> Tensor:
        powers = nn.functional.avg_pool2d(powers[:, None], (self.stride, 1))[:, 0]
        return powers @ self.pooling

    def _measure_disturbance(self, clean: Tensor, output: Tensor) -> Tensor:
        clean_total, output_total = (
            (x * (x > self.thresholds)).sum(2, keepdim=True) for x in (clean, output)
        )
        output = output * ((clean_total + 5e3) / (output_total + 5e3)).clamp(3e-4, 5)
        clean_loudness, output_loudness = map(self._compute_loudness, (clean, output))
        masked = 0.25 * torch.minimum(clean_loudness, output_loudness)
        errors = ((output_loudness - clean_loudness).abs() - masked).relu() * self.bark_widths
        symmetric = (errors.square().sum(2) * self.bark_widths.sum() + 1e-6).sqrt()
        # Added components weigh more than missing ones.
        ratios = (1.2 * ((output + 50) / (clean + 50)).log()).exp().clamp(max=12)
        asymmetric = (errors * ratios * (ratios / 2 - 1).clamp(0, 1)).sum(2)
        softness = ((clean_total[..., 0] + 1e5) / 1e7) ** -0.04
        return sum(
            (
                weight * _aggregate_frames((disturbances * softness).clamp(max=45))
                for weight, disturbances in ((0.1, symmetric), (0.0309, asymmetric))
            ),
            clean.new_zeros(()),
        )

    def _compute_loudness(self, powers: Tensor) -> Tensor:
        """Zwicker's law."""
        growth = (self.exponents * (0.5 + powers * (0.5 / self.thresholds)).log()).exp()
        return 0.1866 * (2 * self.thresholds) ** self.exponents * (growth - 1).relu()


def _select_ranges(positions: NDArray, edges: NDArray) -> NDArray:
    """Return whether each position is in each range between two edges: (positions, ranges)."""
    return (edges[:-1] <= positions[:, None]) & (positions[:, None] < edges[1:])


def _aggregate_frames(disturbances: Tensor) -> Tensor:
    """Return the L2 norm over syllables of the L6 norm within each."""
    length = min(_SYLLABLE_STEPS, disturbances.shape[1])
    syllables = (disturbances**6).unfold(1, length, length // 2).mean(2)
    return ((syllables + 1e-6) ** (1 / 3)).mean(1).sqrt()


def _correlate_envelopes(clean: Tensor, output: Tensor) -> Tensor:
    """Return the mean correlation over segments and bands, of frames within 40 dB of the peak."""
    totals = clean.sum(2, keepdim=True)
    mask = (totals > 1e-4 * totals.amax(1, keepdim=True)).float()
    length = min(_ENVELOPE_STEPS, clean.shape[1])
    mask, clean, output = (
        x.unfold(1, length, length // 2).contiguous()
        for x in (mask, (clean + 1).sqrt() * mask, (output + 1).sqrt() * mask)
    )
    counts = mask.sum(3, keepdim=True)
    clean, output = (
        nn.functional.normalize(x - mask * (x.sum(3, keepdim=True) / counts.clamp(min=1)), dim=3)
        for x in (clean, output)
    )
    weights = counts[..., 0, 0].square() + 1e-6
    return ((clean * output).sum(3).mean(2) * weights).sum(1) / weights.sum(1)
