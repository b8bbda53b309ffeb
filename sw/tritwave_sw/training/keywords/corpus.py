"""The spectrograms of the training audio, computed once and cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ...audio import SAMPLE_RATE, read_audio
from ...events.read import prefix_errors
from ...support.cache import get_or_build
from .analysers import OVERSAMPLING, Analyser, compute_spectrogram

type Spectrogram = NDArray[np.float16]

_CACHE_VERSION = 1  # of the spectrograms' arithmetic
_WORD_RANGE_DB = 60  # a band's noise floor counts as at most this far below the word's peak
_MAX_PAUSE_SECONDS = 0.2  # inside a word, as before the burst of a final plosive
DB_PER_OCTAVE = 20 * np.log10(2)


@dataclass(frozen=True)
class Word:
    """A spectrogram, and the rows from `start` to before `end` that hold its word."""

    spectrogram: Spectrogram
    start: int
    end: int
    peak: float  # log2 of the loudest row's magnitude


def load_spectrograms(analyser: Analyser, paths: Sequence[Path]) -> list[Spectrogram]:
    if not paths:
        return []
    key = [_CACHE_VERSION, analyser, *map(_identify_file, paths)]
    directory = get_or_build("spectrograms", key, partial(_save_spectrograms, analyser, paths))
    return np.split(np.load(directory / "rows.npy"), np.load(directory / "ends.npy")[:-1])


def compute_row_levels(spectrogram: NDArray) -> NDArray[np.float32]:
    """Return log2 of each row's magnitude over all bands."""
    powers = np.exp2(2 * spectrogram.astype(np.float32))
    return (np.log2(powers.sum(-1)) / 2).astype(np.float32, copy=False)


def locate_word(spectrogram: Spectrogram, hop: int) -> Word:
    """Find the run of loud rows, with short pauses, that holds the most energy.

    Loudness is measured against each band's own noise floor, which finds weak fricatives.
    """
    levels = compute_row_levels(spectrogram)
    peak, rows = float(levels.max()), spectrogram.astype(np.float32)
    floors = np.maximum(np.sort(rows, 0)[len(rows) // 5], peak - _WORD_RANGE_DB / DB_PER_OCTAVE)
    contrast = compute_row_levels(np.maximum(rows - floors, 0))
    loud_rows = np.flatnonzero(contrast >= 0.15 * np.ptp(contrast) + contrast.min())
    max_pause = _MAX_PAUSE_SECONDS * SAMPLE_RATE * OVERSAMPLING / hop
    runs = np.split(loud_rows, np.flatnonzero(np.diff(loud_rows) > max_pause) + 1)
    word_rows = max(runs, key=lambda run: np.exp2(levels[run]).sum())
    return Word(spectrogram, int(word_rows[0]), int(word_rows[-1]) + 1, peak)


def _identify_file(path: Path) -> tuple[str, int, int]:
    with prefix_errors(path):
        status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns


def _save_spectrograms(analyser: Analyser, paths: Sequence[Path], directory: Path) -> None:
    spectrograms = [
        compute_spectrogram(analyser, read_audio(path).read_samples())
        for path in tqdm(paths, "analysing", unit="file", disable=None, leave=False)
    ]
    np.save(directory / "rows.npy", np.concatenate(spectrograms))
    np.save(directory / "ends.npy", np.cumsum([*map(len, spectrograms)]))
