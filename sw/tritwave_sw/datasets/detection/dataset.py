"""The types that every detection data set is opened as."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...events import Recording
from .label_file import LabelFile


@dataclass(frozen=True)
class Sample:
    """A recording or an image, with labels that use the data set's class indices."""

    name: str
    open: Callable[[], tuple[Recording | Path, LabelFile]]  # an image is given as its path
    identity: str  # all that determines its events and labels besides `path`, for the cache
    path: Path | None = None


@dataclass(frozen=True)
class DetectionSet:
    classes: tuple[str, ...]
    train: tuple[Sample, ...]
    validation: tuple[Sample, ...]
    test: tuple[Sample, ...]  # the validation samples, if the data set has no test split
    test_description: str
    has_own_split: bool  # false if `held_out` selected the test samples
    notes: tuple[str, ...] = ()

    @property
    def samples(self) -> tuple[Sample, ...]:
        return tuple(dict.fromkeys(self.train + self.validation + self.test))
