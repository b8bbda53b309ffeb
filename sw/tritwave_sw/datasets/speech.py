"""Spoken words: the Speech Commands layout, or a directory of audio files for each class."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..audio import SUFFIXES
from ..audio.read import UNSUPPORTED_SUFFIXES
from ..errors import InputError
from ..events.read import SUFFIXES as EVENT_SUFFIXES
from ..events.read import prefix_errors
from ..network import BACKGROUND
from .class_directories import VALIDATION, parse_paths
from .labelled import LabelledClip, normalise_label
from .layouts import count_training_items, find_recordings, list_visible, open_dataset

UNKNOWN, SILENCE = "unknown", "silence"
_VALIDATION_LIST, _TEST_LIST = "validation_list.txt", "testing_list.txt"
_NOISE_DIRECTORY = "_background_noise_"
_TEST_SET_DIRECTORIES = ("_silence_", "_unknown_")
# Keywords of the data set's twelve-class task, so not examples of `unknown`.
_OPTIONAL_KEYWORDS = ("on", "off")
_HELD_OUT = 0.2
_SPEAKER = re.compile(r"([^_]+)_nohash_\d+$")


@dataclass(frozen=True)
class SpokenClip:
    path: Path
    word: str  # the name of its class directory
    speaker: str | None = None

    @property
    def is_silence(self) -> bool:
        return normalise_label(self.word) in (SILENCE, BACKGROUND)

    def get_class_index(
        self, classes: Sequence[str], background: str | None = SILENCE
    ) -> int | None:
        """Return the index of the word's class, or else of `unknown` or `background`, or None."""
        names, word = [*map(normalise_label, classes)], normalise_label(self.word)
        fallback = (background or SILENCE) if self.is_silence else UNKNOWN
        candidates = (word, normalise_label(fallback))
        return next((names.index(name) for name in candidates if name in names), None)


@dataclass(frozen=True)
class SpeechDataSet:
    train: tuple[SpokenClip, ...] = ()
    validation: tuple[SpokenClip, ...] = ()
    test: tuple[SpokenClip, ...] = ()
    noise_paths: tuple[Path, ...] = ()
    split: str = "its test clips"  # a description of `test`
    has_own_split: bool = True  # false if `held_out` selected `test`
    is_speech_commands: bool = True
    notes: tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        """The training clips' classes, except those of unknown words and silence."""
        words = dict.fromkeys(clip.word for clip in self.train)
        return tuple(w for w in words if normalise_label(w) not in (UNKNOWN, SILENCE, BACKGROUND))

    def select_split(self, name: str) -> tuple[tuple[SpokenClip, ...], str]:
        """Return a split's clips and their description. Without test clips, "test" validates."""
        if name == "test" and not self.test:
            name = "validation"
        return {
            "test": (self.test, self.split),
            "validation": (self.validation, "its validation clips"),
            "train": (self.train, "its training clips"),
            "all": (self.train + self.validation + self.test, "every clip"),
        }[name]

    def drop_optional_keywords(self, classes: Sequence[str]) -> SpeechDataSet:
        """Leave out Speech Commands' `on` and `off`, unless they are among `classes`."""
        present = {clip.word for clip in self.train + self.validation + self.test}
        dropped = [word for word in _OPTIONAL_KEYWORDS if word in present and word not in classes]
        if not (self.is_speech_commands and dropped):
            return self
        train, validation, test = (
            tuple(clip for clip in clips if clip.word not in dropped)
            for clips in (self.train, self.validation, self.test)
        )
        notes = (*self.notes, f"the clips of {' and '.join(dropped)} are left out")
        return replace(self, train=train, validation=validation, test=test, notes=notes)


def describe_unknown_words(classes: Sequence[str], clips: Sequence[SpokenClip]) -> tuple[str, ...]:
    """Return a note of the words that are not among `classes`, which reveals a misspelt one."""
    names = {*map(normalise_label, classes)}
    words = dict.fromkeys(clip.word for clip in clips if not clip.is_silence)
    unknown_words = [word for word in words if normalise_label(word) not in names]
    return (f"counted as `{UNKNOWN}`: {', '.join(unknown_words)}",) if unknown_words else ()


def open_speech_dataset(
    directory: Path | str, held_out: float | None = None, excluded_names: Collection[str] = ()
) -> SpeechDataSet:
    """Find the clips of Speech Commands, of its test set, or of a directory that holds both.

    Any other directory is read as by `open_dataset`, to which the other arguments apply.
    """
    root = Path(directory)
    if not root.is_dir():
        raise InputError(f"{root}: no such directory")
    candidates = _find_speech_commands(root)
    listed = [path for path in candidates if _has_lists(path)]
    test_sets = [path for path in candidates if _is_test_set(path)]
    for paths in (listed, test_sets):
        if len(paths) > 1:
            raise InputError(f"{root}: both {paths[0].name} and {paths[1].name} are data sets")
    if candidates:
        data = _open_speech_commands(listed, test_sets)
    else:
        data = _open_class_directories(
            root, _HELD_OUT if held_out is None else held_out, excluded_names
        )
    if held_out is not None and data.has_own_split:
        raise InputError(f"{root}: the data set has its own split, so --held-out does not apply")
    return data


def _open_speech_commands(listed: Sequence[Path], test_sets: Sequence[Path]) -> SpeechDataSet:
    data = _open_listed(listed[0]) if listed else SpeechDataSet()
    if test_sets:
        data = replace(data, test=tuple(_list_clips(test_sets[0])))
    test_speakers = {clip.speaker for clip in data.test} - {None}
    train = tuple(clip for clip in data.train if clip.speaker not in test_speakers)
    if count := len(data.train) - len(train):
        return replace(data, train=train, notes=(f"{count} clips of test speakers are left out",))
    return data


def holds_audio(directory: Path) -> bool:
    """Return whether `directory` has more audio files than event recordings, at any depth."""
    if not directory.is_dir():
        return False
    other_paths: list[Path] = []
    suffixes = SUFFIXES + UNSUPPORTED_SUFFIXES
    audio_count = sum(1 for _ in find_recordings(directory, other_paths, suffixes))
    return audio_count > sum(path.name.lower().endswith(EVENT_SUFFIXES) for path in other_paths)


def holds_speech_commands(directory: Path) -> bool:
    """Return whether `directory` or a subdirectory is Speech Commands or its test set."""
    return bool(_find_speech_commands(directory))


def find_audio_files(paths: Iterable[Path]) -> list[Path]:
    """Return each of `paths` that is not a directory, and the audio files under the others."""
    files = []
    for path in paths:
        found = [*find_recordings(path, [], SUFFIXES)] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: the directory holds no audio files")
        files += found
    return files


def _find_speech_commands(root: Path) -> list[Path]:
    paths = [path for path in (root, *list_visible(root)) if _has_lists(path) or _is_test_set(path)]
    return [root] if root in paths else paths


def _has_lists(directory: Path) -> bool:
    return any((directory / name).is_file() for name in (_VALIDATION_LIST, _TEST_LIST))


def _is_test_set(directory: Path) -> bool:
    has_classes = all((directory / name).is_dir() for name in _TEST_SET_DIRECTORIES)
    return has_classes and not _has_lists(directory)


def _open_listed(root: Path) -> SpeechDataSet:
    validation_names, test_names = (_read_list(root / n) for n in (_VALIDATION_LIST, _TEST_LIST))
    train: list[SpokenClip] = []
    validation: list[SpokenClip] = []
    test: list[SpokenClip] = []
    for clip in _list_clips(root):
        name = f"{clip.word}/{clip.path.stem}"
        split = test if name in test_names else validation if name in validation_names else train
        split.append(clip)
    return SpeechDataSet(tuple(train), tuple(validation), tuple(test), _list_noise(root))


def _read_list(path: Path) -> set[str]:
    """Return the listed clips as `word/stem`, which also matches files in another format."""
    with prefix_errors(path):
        text = path.read_text("utf-8-sig", "replace") if path.exists() else ""
    paths = (Path(line.strip().replace("\\", "/")) for line in text.splitlines())
    return {f"{path.parent.name}/{path.stem}" for path in paths}


def _list_clips(root: Path) -> list[SpokenClip]:
    return [
        SpokenClip(path, child.name, _parse_speaker(path))
        for child in list_visible(root)
        if child.is_dir() and child.name != _NOISE_DIRECTORY
        for path in find_recordings(child, [], SUFFIXES)
    ]


def _parse_speaker(path: Path) -> str | None:
    return match[1] if (match := _SPEAKER.search(path.stem)) else None


def _list_noise(root: Path) -> tuple[Path, ...]:
    directory = root / _NOISE_DIRECTORY
    return tuple(find_recordings(directory, [], SUFFIXES)) if directory.is_dir() else ()


def _open_class_directories(
    root: Path, held_out: float, excluded_names: Collection[str]
) -> SpeechDataSet:
    if not any(path.parent != root for path in find_recordings(root, [], SUFFIXES)):
        raise InputError(
            f"{root}: no labelled audio: expected Speech Commands' layout, or a subdirectory of "
            "WAV, FLAC, Ogg, MP3 or AIFF files for each word"
        )
    source = open_dataset(root, None, held_out, SUFFIXES, excluded_names)

    def convert_clips(clips: Sequence[LabelledClip]) -> tuple[SpokenClip, ...]:
        return tuple(
            SpokenClip(path := Path(clip.name), clip.label, clip.person or _parse_speaker(path))
            for clip in clips
            if clip.label != _NOISE_DIRECTORY
        )

    data = SpeechDataSet(
        train=convert_clips(source.train),
        test=convert_clips(source.test),
        noise_paths=_list_noise(root),
        split=source.split,
        has_own_split=source.has_own_split,
        is_speech_commands=False,
        notes=source.notes,
    )
    if data.has_own_split:
        return _separate_validation(data, root)
    return data if any(clip.person for clip in source.clips) else _hold_out_speakers(data, held_out)


def _separate_validation(data: SpeechDataSet, root: Path) -> SpeechDataSet:
    """`open_dataset` has no validation split, and adds such a directory to `train` or `test`."""
    entries = parse_paths(root, [clip.path for clip in data.train + data.test])
    paths = {entry.path for entry in entries if entry.split == VALIDATION}
    return replace(
        data,
        train=tuple(clip for clip in data.train if clip.path not in paths),
        validation=tuple(clip for clip in data.train + data.test if clip.path in paths),
        test=tuple(clip for clip in data.test if clip.path not in paths),
        notes=tuple(note for note in data.notes if "validation clips" not in note),
    )


def _hold_out_speakers(data: SpeechDataSet, held_out: float) -> SpeechDataSet:
    """Split by speaker if every word's file is named as in Speech Commands."""
    clips = data.train + data.test
    speakers = sorted({clip.speaker for clip in clips if clip.speaker})
    if len(speakers) < 2 or not all(clip.speaker or clip.is_silence for clip in clips):
        return data
    test_speakers = set(speakers[count_training_items(len(speakers), held_out) :])
    test = {clip for clip in clips if clip.speaker in test_speakers}
    test |= {clip for clip in data.test if not clip.speaker}
    return replace(
        data,
        train=tuple(clip for clip in clips if clip not in test),
        test=tuple(clip for clip in clips if clip in test),
        split=f"the last {len(test_speakers)} of {len(speakers)} speakers",
    )
