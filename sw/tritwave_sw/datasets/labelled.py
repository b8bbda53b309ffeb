"""The data set and clip types that every layout produces."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..events import Recording
from ..support.settings import format_suggestion

SUBJECT_WORDS = "user|person|subject|participant"


@dataclass(frozen=True)
class LabelledClip:
    name: str
    label: str
    person: str | None
    open: Callable[[], Recording]
    identity: str | None = None  # all that determines its events besides `path`, for the caches
    path: Path | None = None  # of the file that it is read from


@dataclass(frozen=True)
class DataSet:
    classes: tuple[str, ...]
    train: tuple[LabelledClip, ...]
    test: tuple[LabelledClip, ...]
    split: str  # a description of the test clips
    has_own_split: bool  # false if `held_out` selected the test clips
    notes: tuple[str, ...] = ()

    @property
    def clips(self) -> tuple[LabelledClip, ...]:
        return self.train + self.test


def find_class_index(classes: Sequence[str], clip: LabelledClip) -> int:
    """Match a clip's label to a class by name, whatever its letter case and word separators."""
    if clip.label in classes:
        return classes.index(clip.label)
    names = list(map(normalise_label, (*classes, clip.label)))
    index = names.index(names[-1])
    if index == len(classes):
        message = (
            f"the network has no class `{clip.label}`: {format_suggestion(clip.label, classes)}"
        )
        raise InputError(f"{clip.name}: {message}")
    return index


def normalise_label(label: str) -> str:
    return re.sub(r"[\s_-]", "", label.casefold())


def find_subject(name: str | Path) -> str | None:
    """Return the subject that a path names, normalised: `User_2` is `user02`."""
    match = re.search(rf"(?<![a-z])({SUBJECT_WORDS})[ _-]?(\d+)", str(name).lower())
    return f"{match[1]}{int(match[2]):02}" if match else None


def make_natural_key(name: object) -> list[str | int]:
    """Return a sort key under which 9 comes before 10."""
    parts = re.split(r"(\d+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
