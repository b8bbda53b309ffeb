"""Random mixtures of speech and noise, made from band magnitudes without filtering again."""

from dataclasses import dataclass
from math import pi

import numpy as np
from numpy.typing import NDArray

from ...ir.audio import AudioInput
from ...ir.validation import require
from ...reference.filter_bank import FilterBank, compute_levels
from .corpus import Clips, Corpus

Powers = NDArray[np.float32]  # (clips, frames, bands): squared sums of magnitudes

_CORRELATION_FRAMES = 4096
_RIPPLE_COUNT = 6  # cosines over the bands, in a random equaliser


@dataclass(frozen=True)
class Mixing:
    """The distribution of mixtures. A pair is the range of a uniform distribution."""

    frames: int = 288  # of a mixture
    snr_db: tuple[float, float] = (-2, 24)
    level_dbfs: tuple[float, float] = (-50, -14)  # the RMS of the speech
    speech_equaliser_db: float = 2.0  # the standard deviation of a random equaliser's tilt
    noise_equaliser_db: float = 6.0
    speech_warp: float = 0.05  # the largest relative change of the band index
    noise_warp: float = 0.25
    other_noise_share: float = 0.25  # of mixtures whose noise is not from a pair
    second_noise_share: float = 0.3  # of mixtures with two noises
    clean_share: float = 0.04  # of mixtures whose noise is 10 to 50 dB weaker still

    def __post_init__(self) -> None:
        require(self.frames >= 64, f"frames must be at least 64, not {self.frames}")
        for name in ("snr_db", "level_dbfs"):
            low, high = getattr(self, name)
            require(-100 <= low <= high <= 100, f"{name} must be a range within -100 to 100")
        for name in ("speech_equaliser_db", "noise_equaliser_db"):
            require(0 <= getattr(self, name) <= 20, f"{name} must be from 0 to 20")
        shares = "other_noise_share", "second_noise_share", "clean_share"
        for name in ("speech_warp", "noise_warp", *shares):
            require(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1")


@dataclass(frozen=True)
class Mixtures:
    levels: NDArray[np.int16]  # the network's input: (clips, frames, bands)
    clean: Powers
    noisy: Powers


class Mixer:
    """Draws mixtures from a corpus.

    The power of a sum is s^2 + n^2 + 2 * s * n * r. Within a hop and a narrow band, the correlation
    r is far from zero, so it is drawn from that of two independent noises in the same bank.
    """

    def __init__(self, encoder: AudioInput, corpus: Corpus, mixing: Mixing) -> None:
        self._encoder, self.corpus, self._mixing = encoder, corpus, mixing
        self._correlations = _measure_correlations(encoder, _CORRELATION_FRAMES + mixing.frames)
        positions = np.linspace(0, pi, len(encoder.bands))
        orders = np.arange(1, _RIPPLE_COUNT + 1)[:, None]
        self._ripples = np.cos(orders * positions) / orders
        # For a Gaussian signal, the mean magnitude is sqrt(2 / pi) times the RMS.
        self._full_scale_power = (32768 * encoder.hop << encoder.fraction_bits) ** 2 * 2 / pi

    def draw_mixtures(self, count: int, random: np.random.Generator) -> Mixtures:
        clean, noisy = np.stack([self._draw_powers(random) for _ in range(count)], 1)
        return Mixtures(compute_levels(self._encoder, np.sqrt(noisy)), clean, noisy)

    def _draw_powers(self, random: np.random.Generator) -> tuple[NDArray, NDArray]:
        mixing, speech_clips = self._mixing, self.corpus.speech
        start = random.integers(len(speech_clips.sums))
        if random.random() < 0.5:
            start = random.choice(speech_clips.starts)
        speech = speech_clips.sums.take(range(start, start + mixing.frames), 0, mode="wrap")
        speech = self._vary_spectrum(speech, mixing.speech_warp, mixing.speech_equaliser_db, random)
        noise = self._draw_noise(random)
        if random.random() < mixing.second_noise_share:
            noise = np.hypot(noise, self._draw_noise(random) * random.uniform(0.2, 1))
        level_db = random.uniform(*mixing.level_dbfs)
        snr_db = random.uniform(*mixing.snr_db)
        if random.random() < mixing.clean_share:
            snr_db += random.uniform(10, 50)
        speech *= (self._full_scale_power * 10 ** (level_db / 10)) ** 0.5
        noise *= (self._full_scale_power * 10 ** ((level_db - snr_db) / 10)) ** 0.5
        correlations = self._correlations[random.integers(_CORRELATION_FRAMES) :][: mixing.frames]
        clean = speech * speech
        return clean, np.maximum(clean + noise * (noise + 2 * speech * correlations), 0)

    def _draw_noise(self, random: np.random.Generator) -> NDArray:
        mixing, corpus = self._mixing, self.corpus
        is_other = len(corpus.other_noise.lengths) and random.random() < mixing.other_noise_share
        clips = corpus.other_noise if is_other else corpus.pair_noise
        noise = _crop_reflected(clips, mixing.frames, random)
        return self._vary_spectrum(noise, mixing.noise_warp, mixing.noise_equaliser_db, random)

    def _vary_spectrum(
        self, sums: NDArray, warp: float, equaliser_db: float, random: np.random.Generator
    ) -> NDArray:
        """Stretch the band axis, apply a random equaliser, and scale to a total power of one."""
        band_count = sums.shape[1]
        sources = np.arange(band_count) * (1 + warp) ** random.uniform(-1, 1)
        sources = sources.clip(max=band_count - 1)
        matrix = (1 - np.abs(np.arange(band_count)[:, None] - sources)).clip(0)
        gains_db = random.normal(0, equaliser_db, _RIPPLE_COUNT) @ self._ripples
        sums = sums @ (matrix * 10 ** (gains_db / 20)).astype(np.float32)
        return sums * float(np.vdot(sums, sums) / len(sums) + 1) ** -0.5


def _crop_reflected(clips: Clips, frame_count: int, random: np.random.Generator) -> NDArray:
    """Return frames of a random clip, which is played forwards and backwards in turn."""
    index = random.integers(len(clips.lengths))
    last = clips.lengths[index] - 1
    phases = random.integers(max(last - frame_count // 2, 1)) + last + np.arange(frame_count)
    return clips.sums[clips.starts[index] + np.abs(phases % (2 * last) - last)]


def _measure_correlations(encoder: AudioInput, frame_count: int) -> NDArray[np.float32]:
    noises = np.random.default_rng(0).integers(
        -9999, 9999, (2, frame_count * encoder.hop), np.int16
    )
    first, second, both = (
        FilterBank(encoder).compute_sums(samples) + 1.0
        for samples in (*noises, noises[0] + noises[1])
    )
    return ((both**2 - first**2 - second**2) / (2 * first * second)).clip(-1, 1).astype(np.float32)
