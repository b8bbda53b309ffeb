"""The choice of the taps and weights with which a filter bank's bands add up to a pure delay."""

import numpy as np
from numpy.typing import NDArray

from .audio import SAMPLE_RATE, AudioInput, compute_denominator
from .denoising import MAX_CODE, UNITY_WEIGHT, WEIGHT_RANGE, Denoising

_FREQUENCIES_HZ = np.arange(70, 7700, 8.0)
_PASS_COUNT = 12


def compute_responses(encoder: AudioInput, frequencies_hz: NDArray) -> NDArray[np.complex128]:
    """Return each band's complex gain at each frequency: (bands, frequencies)."""
    delay = np.exp(-2j * np.pi * frequencies_hz / SAMPLE_RATE)
    responses = np.ones((len(encoder.bands), len(delay)), complex)
    for response, band in zip(responses, encoder.bands, strict=True):
        for section in band:
            denominator = np.polyval(compute_denominator(section)[::-1], delay)
            response *= section[0] / 512 * (1 - delay**2) / denominator
    return responses


def compute_group_delays(encoder: AudioInput) -> NDArray[np.float64]:
    """Return each band's group delay at its centre, in samples."""
    return (512 / np.array(encoder.bands)[..., 0] - 1).sum(1)


def design_synthesis(encoder: AudioInput, delay: int) -> Denoising:
    """Minimise the squared difference between the sum of the bands and a delay of `delay` samples.

    A band's lag, `delay - tap`, starts at a crest of its impulse response near the peak of the
    envelope. Each pass then solves for the weights, and improves one band's lag at a time.
    """
    emphasis = (_FREQUENCIES_HZ + 500) ** -0.5  # about equal for each critical band
    responses = compute_responses(encoder, _FREQUENCIES_HZ) * emphasis
    candidates = np.arange(delay + 1)
    advances = np.exp(2j * np.pi * np.outer(candidates, _FREQUENCIES_HZ) / SAMPLE_RATE)
    peaks = 0.85 * compute_group_delays(encoder)[:, None]
    alignments = np.abs(np.cos(np.angle(responses @ advances.T)))
    lags = (alignments - 2 * (candidates / peaks - 1) ** 2).argmax(1)
    for _ in range(_PASS_COUNT):
        aligned = responses * advances[lags]
        gram = (aligned @ aligned.conj().T).real
        weights = np.linalg.lstsq(gram, (aligned @ emphasis).real)[0]
        error = emphasis - weights @ aligned
        for band, response in enumerate(responses):
            error += weights[band] * aligned[band]
            correlations = (advances @ (response * error.conj())).real
            lags[band] = np.abs(correlations).argmax()
            weights[band] = correlations[lags[band]] / np.vdot(response, response).real
            error -= weights[band] * response * advances[lags[band]]
    weights = np.rint(weights * UNITY_WEIGHT * (256 / MAX_CODE) ** 2).clip(*WEIGHT_RANGE)
    return Denoising(delay, tuple((delay - lags).tolist()), tuple(weights.astype(int).tolist()))
