"""The band magnitudes of speech and of noise, computed once and cached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...audio import Samples, read_audio
from ...datasets.audio_pairs import AudioPair
from ...errors import InputError
from ...ir.audio import AudioInput
from ...reference.filter_bank import FilterBank
from ...support.cache import get_or_build
from ...support.outputs import compute_digest

_MIN_FRAME_COUNT = 16
_MIN_MEAN_MAGNITUDE = 0.5  # of a clip's loudest band, in sample units


@dataclass(frozen=True)
class Clips:
    """Consecutive clips' sums of magnitudes, as the filter bank has them before the logarithm."""

    sums: NDArray[np.float32]  # (frames, bands)
    lengths: NDArray[np.int64]  # of each clip, in frames

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths


@dataclass(frozen=True)
class Corpus:
    speech: Clips
    pair_noise: Clips  # the noisy minus the clean samples
    other_noise: Clips


def load_corpus(
    encoder: AudioInput, pairs: Sequence[AudioPair], noise_paths: Sequence[Path]
) -> Corpus:
    def write_arrays(directory: Path) -> None:
        speech, pair_noise = [], []
        for pair in pairs:
            clean, noisy = pair.read_samples()
            noise = (noisy.astype(np.int32) - clean).clip(-32768, 32767).astype(np.int16)
            speech.append(_compute_sums(encoder, clean))
            pair_noise.append(_compute_sums(encoder, noise))
        other_noise = (_compute_sums(encoder, read_audio(p).read_samples()) for p in noise_paths)
        for index, clips in enumerate((speech, pair_noise, other_noise)):
            joined = _join_clips(encoder, clips)
            np.savez(directory / f"{index}.npz", sums=joined.sums, lengths=joined.lengths)

    paths = [path for pair in pairs for path in (pair.clean_path, pair.noisy_path)]
    bank = encoder.bands, encoder.hop, encoder.fraction_bits
    key = [
        Path(__file__).read_bytes(),
        bank,
        len(pairs),
        *map(compute_digest, [*paths, *noise_paths]),
    ]
    directory = get_or_build("denoising", key, write_arrays)
    corpus = Corpus(*(Clips(**np.load(directory / f"{index}.npz")) for index in range(3)))
    if not len(corpus.speech.lengths):
        raise InputError(f"every clean file is silent or shorter than {_MIN_FRAME_COUNT} hops")
    if not len(corpus.pair_noise.lengths):
        raise InputError("no noisy file differs from its clean file")
    return corpus


def _compute_sums(encoder: AudioInput, samples: Samples) -> NDArray[np.float32]:
    """Leave out digital silence at the end, which pads many clips of environmental sound."""
    return FilterBank(encoder).compute_sums(np.trim_zeros(samples, "b")).astype(np.float32)


def _join_clips(encoder: AudioInput, clips: Iterable[NDArray[np.float32]]) -> Clips:
    min_sum = _MIN_MEAN_MAGNITUDE * (encoder.hop << encoder.fraction_bits)
    kept = [c for c in clips if len(c) >= _MIN_FRAME_COUNT and c.mean(0).max() >= min_sum]
    sums = np.concatenate([np.zeros((0, len(encoder.bands)), np.float32), *kept])
    return Clips(sums, np.array([len(clip) for clip in kept], np.int64))
