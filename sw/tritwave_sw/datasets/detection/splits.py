"""The split that a directory's name denotes, and the text files that list a split's members."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ..class_directories import get_split
from .label_file import read_text

_SPLIT_WORDS = ("train", "val", "test")
# GEN1's archives unpack to `train_a`, `train_b` and so on. COCO and VisDrone have `test-dev`.
_QUALIFIER = re.compile(r"_[a-z]$|(?<=test)[_-]dev|(?<=train)[_-]?val")


@lru_cache(1024)
def find_split(names: tuple[str, ...]) -> str | None:
    """Return the first split in `names`. A name such as `train` overrides one such as `my_test`."""
    ordered = sorted(map(str.lower, names), key=lambda name: not name.startswith(_SPLIT_WORDS))
    return next(filter(None, (get_split(_QUALIFIER.sub("", name)) for name in ordered)), None)


def read_split_list(path: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the directory names and the file name in each line."""
    return map(split_path, filter(None, map(str.strip, read_text(path).splitlines())))


def split_path(path: str) -> tuple[tuple[str, ...], str]:
    """Return the directory names and the file name in a path with either kind of separator."""
    *directories, name = path.replace("\\", "/").split("/")
    return tuple(directories), name
