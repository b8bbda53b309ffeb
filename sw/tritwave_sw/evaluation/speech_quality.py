"""Wide-band PESQ, STOI and SI-SDR of a denoiser, on pairs of clean and noisy recordings."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from tqdm import tqdm

from ..audio import SAMPLE_RATE, Audio, Samples
from ..audio.denoising import denoise_audio, get_denoising
from ..datasets.audio_pairs import AudioPair
from ..errors import InputError
from ..network import Network
from ..reference.golden import limit_blas_threads
from ..support.extras import require_extra
from ..support.workers import Workers

# The PESQ library overflows its arrays beyond 50 utterances, which take at least 0.4 s each.
MAX_SEGMENT_SAMPLES = 20 * SAMPLE_RATE
_MAX_SI_SDR_DB = 100  # keeps the figure finite


@dataclass(frozen=True)
class Quality:
    pesq: float  # ITU-T P.862.2, from 1.04 to 4.64
    stoi: float  # up to 1
    si_sdr_db: float  # unlike the others, it falls if the speech is filtered or delayed


@dataclass(frozen=True)
class QualityEvaluation:
    """Means over the pairs that have enough speech for both measures."""

    noisy: Quality
    denoised: Quality
    pair_count: int
    skipped: tuple[str, ...]  # the clean files of the other pairs

    def to_json(self) -> dict[str, Any]:
        return {
            **asdict(self.denoised),
            **{f"noisy_{name}": value for name, value in asdict(self.noisy).items()},
            "pairs": self.pair_count,
            "skipped": list(self.skipped),
        }


def require_measures() -> None:
    require_extra("quality", "pesq", "pystoi")


def measure_quality(clean: Samples, degraded: Samples) -> Quality | None:
    """Return the mean over segments of at most 20 s, or None if none has enough speech."""
    count = max(-(-len(clean) // MAX_SEGMENT_SAMPLES), 1)
    segments = (np.array_split(samples.astype(float), count) for samples in (clean, degraded))
    qualities = list(filter(None, map(_measure_segment, *segments, strict=True)))
    return _average_qualities(qualities) if qualities else None


def evaluate_denoiser(
    network: Network, pairs: Sequence[AudioPair], jobs: int = 1
) -> QualityEvaluation:
    """Score the noisy recordings, and the golden model's output for them."""
    get_denoising(network)
    require_measures()
    qualities = Workers(jobs).map(partial(_evaluate_pair, network), pairs)
    results = [*tqdm(qualities, "evaluating", len(pairs), unit="pair", disable=None, leave=False)]
    if not (scored := list(filter(None, results))):
        raise InputError(f"none of the {len(pairs)} pairs has the 0.4 s of speech that STOI needs")
    noisy, denoised = map(_average_qualities, zip(*scored, strict=True))
    skipped = (str(pair.clean_path) for pair, each in zip(pairs, results, strict=True) if not each)
    return QualityEvaluation(noisy, denoised, len(scored), tuple(skipped))


def _evaluate_pair(network: Network, pair: AudioPair) -> tuple[Quality, Quality] | None:
    clean, noisy = pair.read_samples()
    with limit_blas_threads():
        denoised = denoise_audio(Audio.from_samples(noisy), network).read_samples()
        before, after = measure_quality(clean, noisy), measure_quality(clean, denoised)
    return (before, after) if before and after else None


def _measure_segment(clean: np.ndarray, degraded: np.ndarray) -> Quality | None:
    import pesq
    from pystoi import stoi

    if not clean.any():
        return None
    if not degraded.any():  # PESQ's level alignment would divide by zero.
        return Quality(1.0, 0.0, -_MAX_SI_SDR_DB)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            score = pesq.pesq(SAMPLE_RATE, clean, degraded, "wb")
            intelligibility = float(stoi(clean, degraded, SAMPLE_RATE))
        except pesq.BufferTooShortError, pesq.NoUtterancesError, RuntimeWarning:
            return None  # STOI only warns about too few frames.
    return Quality(score, intelligibility, _compute_si_sdr_db(clean, degraded))


def _compute_si_sdr_db(clean: np.ndarray, degraded: np.ndarray) -> float:
    """Return the power of the part of `degraded` that is a multiple of `clean`, over the rest's."""
    share = (clean @ degraded) ** 2 / (clean @ clean) / (degraded @ degraded)
    floor = 10 ** (-_MAX_SI_SDR_DB / 10)
    return float(10 * np.log10(max(share, floor) / max(1 - share, floor)))


def _average_qualities(qualities: Sequence[Quality]) -> Quality:
    return Quality(*map(fmean, zip(*map(astuple, qualities), strict=True)))
