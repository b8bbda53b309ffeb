"""Looking up a recording or an image by its stem, which many directories may share."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from os.path import splitext
from pathlib import Path

from ...errors import InputError
from ...events.compression import COMPRESSED_SUFFIXES
from ...images.read import PICTURE_SUFFIXES
from .prophesee import RECORDING_TAG
from .splits import find_split


@dataclass(frozen=True, eq=False)
class Source:
    """A recording or an image."""

    path: Path
    directories: tuple[str, ...]  # the names below the data set's root

    @property
    def is_picture(self) -> bool:
        return self.path.name.lower().endswith(PICTURE_SUFFIXES)


class SourceIndex:
    def __init__(self, sources: Iterable[Source], takes_images: bool | None) -> None:
        """Of a picture and another file with one stem, keep the kind that `takes_images` gives."""
        named = [(get_stem(source.path.name), source) for source in sources]
        preferred = {stem for stem, source in named if source.is_picture == takes_images}
        self.sources: list[Source] = []
        self._by_stem: dict[str, list[Source]] = defaultdict(list)
        self._by_directory: dict[tuple[str, str], list[Source]] = defaultdict(list)
        for stem, source in named:
            if source.is_picture == takes_images or stem not in preferred:
                self.sources.append(source)
                self._by_stem[stem].append(source)
                for name in set(source.directories):
                    self._by_directory[stem, name].append(source)

    def __contains__(self, stem: str) -> bool:
        return stem in self._by_stem

    def find_source(
        self, stem: str, directories: Iterable[str], split: str | None
    ) -> Source | None:
        """Return the source of `stem`, in `split` or in none, that matches `directories` best."""
        names = set(directories)
        # The name that the fewest sources have is the most specific one, such as a sequence's.
        groups = sorted((self._by_directory.get((stem, n), []) for n in sorted(names)), key=len)
        for group in (*groups, self._by_stem.get(stem, [])):
            scores = {
                source: (len(names.intersection(source.directories)), -len(source.directories))
                for source in group
                if not split or find_split(source.directories) in (None, split)
            }
            if scores:
                best_score = max(scores.values())
                best, *others = (source for source in scores if scores[source] == best_score)
                if others:
                    raise InputError(f"it may refer to {best.path} or {others[0].path}: remove one")
                return best
        return None


def get_stem(file_name: str) -> str:
    """Return the part of `file_name` that a source and its label file have in common."""
    stem, suffix = splitext(normalise_name(file_name))
    if suffix in COMPRESSED_SUFFIXES:
        stem, _ = splitext(stem)
    return stem.removesuffix(RECORDING_TAG)


def normalise_name(name: str) -> str:
    """macOS decomposes the accents of file names."""
    return unicodedata.normalize("NFC", name.lower())
