"""Random speakers, microphones, rooms and noise, applied to spectrograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...audio import SAMPLE_RATE
from ..topology import require_within
from .analysers import FLOOR, OVERSAMPLING, Analyser, Floats
from .corpus import DB_PER_OCTAVE, Spectrogram, compute_row_levels

_WARP_COUNT = 33
_EQUALISER_TERMS = 4
_MASK_SECONDS = 0.07
_LOUD_ROW_CANDIDATES = 8
_MAX_MAGNITUDE = 14.5  # log2; a louder word would clip


@dataclass(frozen=True)
class SpeechAugment:
    """Each value is drawn uniformly. A share is a probability."""

    gain_db: tuple[float, float] = (-18, 6)
    speed: float = 0.18  # at most this relative change of tempo
    warp: float = 0.1  # likewise, of all frequencies
    equaliser_db: float = 3  # the standard deviation of each of four cosines over the bands
    low_pass_share: float = 0.08  # of the words, cut off at 3.4 to 6 kHz
    mask_share: float = 0.25  # of the words, with a run of bands and a run of frames masked
    reverberation_share: float = 0.15  # of the streams
    noise_share: float = 0.7  # of the streams
    snr_db: tuple[float, float] = (10, 50)  # from a word's loudest frame to the noise

    def __post_init__(self) -> None:
        require_within(self, gain_db=(-60, 60), snr_db=(-20, 100), equaliser_db=(0, 20))
        require_within(self, speed=(0, 0.5), warp=(0, 0.5), low_pass_share=(0, 1))
        require_within(self, mask_share=(0, 1), reverberation_share=(0, 1), noise_share=(0, 1))


class Augmenter:
    """Spectra are log2 magnitudes of (frames, bands). Powers are squared magnitudes."""

    def __init__(
        self, settings: SpeechAugment, analyser: Analyser, noises: Sequence[Sequence[Spectrogram]]
    ) -> None:
        """Each non-empty group of `noises` is drawn equally often."""
        self.settings, self.centres_hz = settings, analyser.centres_hz
        self.noises = [group for group in noises if group]
        self.all_noises = [source for group in noises for source in group]
        self.frame_seconds = analyser.hop / SAMPLE_RATE
        self.masked_frames = round(_MASK_SECONDS / self.frame_seconds)
        band_count = len(self.centres_hz)
        factors = np.exp(np.linspace(-settings.warp, settings.warp, _WARP_COUNT))
        identity, sources = np.eye(band_count), np.outer(factors, self.centres_hz)
        warps = [[np.interp(hz, self.centres_hz, row) for row in identity] for hz in sources]
        self.warps = np.array(warps, np.float32)
        orders = np.arange(1, _EQUALISER_TERMS + 1)
        cosines = np.cos(np.pi * np.outer(orders, np.linspace(0, 1, band_count)))
        self.cosines = cosines * settings.equaliser_db / DB_PER_OCTAVE / np.sqrt(orders)[:, None]

    def draw_row_step(self, rng: np.random.Generator) -> float:
        """Return the spectrogram rows from one frame to the next."""
        return OVERSAMPLING * np.exp(rng.uniform(-1, 1) * self.settings.speed)

    def draw_gain(self, peak: float, rng: np.random.Generator) -> float:
        """Return log2 of a gain for a sound whose loudest frame has the level `peak`."""
        low_db, high_db = sorted(self.settings.gain_db)
        return min(rng.uniform(low_db, high_db) / DB_PER_OCTAVE, _MAX_MAGNITUDE - peak)

    def filter_spectrum(self, spectrum: Floats, gain: float, rng: np.random.Generator) -> Floats:
        """Apply `gain`, and a random vocal tract length and microphone response."""
        response = rng.standard_normal(_EQUALISER_TERMS) @ self.cosines + gain
        if rng.random() < self.settings.low_pass_share:
            octaves = np.log2(self.centres_hz / rng.uniform(3400, 6000))
            response -= np.clip(octaves * rng.uniform(5, 30), 0, rng.uniform(2, 10))
        return spectrum @ self.warps[rng.integers(_WARP_COUNT)] + response.astype(np.float32)

    def mask_spectrum(self, spectrum: Floats, rng: np.random.Generator) -> None:
        """Replace a run of bands with its frame's mean, and repeat a frame, in place."""
        if rng.random() < self.settings.mask_share:
            frame_count, band_count = spectrum.shape
            band, frame = int(rng.random() * band_count), int(rng.random() * frame_count)
            width = 1 + int(rng.random() * band_count / 6)
            spectrum[:, band : band + width] = spectrum.mean(1, keepdims=True)
            spectrum[frame : frame + self.masked_frames] = spectrum[frame]

    def draw_noise(
        self, frame_count: int, level: float, rng: np.random.Generator, is_foreground: bool = False
    ) -> Floats:
        """Return the spectrum of a noise whose mean power has the log2 magnitude `level`.

        With `is_foreground`, each file is equally likely, and the excerpt contains a loud part.
        """
        if not self.noises:
            spectrum = rng.normal(0, 0.3, (frame_count, len(self.centres_hz))).astype(np.float32)
        else:
            groups = [self.all_noises] if is_foreground else self.noises
            group = groups[int(rng.integers(len(groups)))]
            source = group[int(rng.integers(len(group)))]
            rows = np.arange(frame_count) * self.draw_row_step(rng)
            if is_foreground:
                candidates = rng.integers(len(source), size=_LOUD_ROW_CANDIDATES)
                rows += candidates[source[candidates].max(1).argmax()] - rng.random() * rows[-1]
            else:
                rows += rng.integers(len(source))
            spectrum = source[rows.astype(int) % len(source)].astype(np.float32)
        own_level = float(compute_row_levels(spectrum.ravel())) - np.log2(frame_count) / 2
        # Digital silence stays silent.
        return self.filter_spectrum(spectrum, float(level - max(own_level, 0)), rng)

    def add_room(self, spectrum: Floats, peak: float, rng: np.random.Generator) -> Floats:
        """Return the powers of `spectrum` with reverberation, and with noise below `peak`."""
        powers, frame_count = np.exp2(2 * spectrum), len(spectrum)
        if rng.random() < self.settings.reverberation_share:
            lags = np.subtract.outer(np.arange(frame_count), np.arange(frame_count))
            decay_db, tail_db = rng.uniform(75, 250) * self.frame_seconds, rng.uniform(4, 18)
            tail = np.exp2(-(tail_db + decay_db * np.abs(lags)).clip(0, 150) / 3) * (lags > 0)
            powers += tail.astype(np.float32) @ powers
        if rng.random() < self.settings.noise_share:
            low_db, high_db = sorted(self.settings.snr_db)
            level = peak - rng.uniform(low_db, high_db) / DB_PER_OCTAVE
            powers += np.exp2(2 * self.draw_noise(frame_count, level, rng))
        return powers


def select_rows(spectrogram: Spectrogram, positions: NDArray[np.floating]) -> Floats:
    """Return the row nearest to each position, and silence for one outside `spectrogram`."""
    rows = np.rint(positions).astype(int)
    spectrum = spectrogram.take(rows, 0, mode="clip").astype(np.float32)
    spectrum[(rows < 0) | (rows >= len(spectrogram))] = FLOOR
    return spectrum
