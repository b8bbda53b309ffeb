"""Pairs of clean and noisy recordings of the same speech."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..audio import SUFFIXES, Samples, read_audio
from ..errors import InputError
from .labelled import make_natural_key
from .layouts import check_held_out, find_recordings, list_visible

_TEST_NAME = re.compile(r"(^|[^a-z]|clean)test")  # not `latest`
_MAX_LENGTH_DIFFERENCE = 16  # in samples: resamplers round a length differently


@dataclass(frozen=True)
class AudioPair:
    clean_path: Path
    noisy_path: Path

    @property
    def speaker(self) -> str:
        """The file's name up to its first underscore."""
        return self.clean_path.stem.partition("_")[0]

    def read_samples(self) -> tuple[Samples, Samples]:
        """Return the clean and the noisy samples, of equal length."""
        clean, noisy = (read_audio(p).read_samples() for p in (self.clean_path, self.noisy_path))
        if abs(len(clean) - len(noisy)) > _MAX_LENGTH_DIFFERENCE:
            raise InputError(
                f"{self.noisy_path}: it has {len(noisy)} samples at 16 kHz, "
                f"and {self.clean_path} has {len(clean)}"
            )
        return clean[: len(noisy)], noisy[: len(clean)]


@dataclass(frozen=True)
class PairSet:
    train: tuple[AudioPair, ...]
    test: tuple[AudioPair, ...]  # from directories with "test" in their name

    def hold_out_speakers(self, amount: float) -> PairSet:
        """Split `train`: the last speakers are the test pairs. Below 1, `amount` is a share."""
        check_held_out(amount)
        if not self.train:
            raise InputError("there are only test pairs, so no training speaker can be held out")
        speakers = sorted(
            {pair.speaker for pair in self.train}, key=lambda name: (make_natural_key(name), name)
        )
        count = int(amount) if amount >= 1 or not amount else max(round(amount * len(speakers)), 1)
        if count >= len(speakers):
            raise InputError(
                f"cannot hold out {count} of {len(speakers)} speakers: a file's speaker is its "
                "name up to the first underscore"
            )
        held_out = set(speakers[len(speakers) - count :])
        return PairSet(
            tuple(pair for pair in self.train if pair.speaker not in held_out),
            tuple(pair for pair in self.train if pair.speaker in held_out),
        )


def list_audio_files(directory: Path) -> list[Path]:
    """Return the audio files under `directory`, at any depth, or none if it does not exist."""
    return sorted(find_recordings(directory, [], SUFFIXES)) if directory.is_dir() else []


def find_paired_directories(directory: Path) -> list[tuple[Path, Path]]:
    """Return the clean and noisy directories in `directory`, or else in its subdirectories."""
    return _match_subdirectories(directory) or [
        pair for child in _list_subdirectories(directory) for pair in _match_subdirectories(child)
    ]


def open_pairs(directory: Path) -> PairSet:
    """Pair the files of equal name in each clean and noisy directory, as VoiceBank-DEMAND has."""
    if not directory.is_dir():
        raise InputError(f"{directory}: no such directory")
    train: list[AudioPair] = []
    test: list[AudioPair] = []
    for clean_directory, noisy_directory in find_paired_directories(directory):
        is_test = _TEST_NAME.search(str(clean_directory.relative_to(directory)).lower())
        (test if is_test else train).extend(_pair_files(clean_directory, noisy_directory))
    if not train and not test:
        raise InputError(f"{directory}: no audio in subdirectories named `clean*` and `noisy*`")
    return PairSet(tuple(train), tuple(test))


def _list_subdirectories(directory: Path) -> list[Path]:
    return [path for path in list_visible(directory) if path.is_dir()]


def _match_subdirectories(directory: Path) -> list[tuple[Path, Path]]:
    """Return the subdirectories whose names differ only in `clean` and `noisy`, in any case."""
    paths = {path.name.lower(): path for path in _list_subdirectories(directory)}
    return [
        (path, paths[noisy_name])
        for name, path in paths.items()
        if "clean" in name and (noisy_name := name.replace("clean", "noisy", 1)) in paths
    ]


def _pair_files(clean_directory: Path, noisy_directory: Path) -> list[AudioPair]:
    clean, noisy = (
        {path.relative_to(each): path for path in list_audio_files(each)}
        for each in (clean_directory, noisy_directory)
    )
    for name in sorted(clean.keys() ^ noisy.keys()):
        path, other = (
            (clean[name], noisy_directory) if name in clean else (noisy[name], clean_directory)
        )
        raise InputError(f"{path}: {other} has no file of this name")
    return [AudioPair(path, noisy[name]) for name, path in clean.items()]
