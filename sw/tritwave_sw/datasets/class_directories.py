"""The split, class and subject of each recording in a directory tree.

A recording's class is the first directory in its path that names no split, subject or session, so
these levels can come in any order: `train/wave/`, `wave/train/`, `user01/wave/`, `wave/user01/`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..network import BACKGROUND
from .labelled import SUBJECT_WORDS, find_subject, normalise_label

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SPLIT = re.compile(
    r"(?P<prefix>.+[ _.-])?((?P<train>train(ing)?|trainval)|(?P<test>test(ing)?|h[eo]ld[ _-]?out)"
    r"|(?P<validation>val|valid|validate|validation|dev|eval|evaluation))"
    r"([ _.-]?(set|data|dataset|split|clips|\d+))?"
)
_SUBJECT = re.compile(rf"({SUBJECT_WORDS})[ _-]?\d+([ _.-].*)?")
# These name a subject or a session only if they hold class directories. Otherwise they are classes.
_SHORT_SUBJECT = re.compile(r"(s|p|u|id|sub|subj|sbj|volunteer|performer|actor|signer)[ _-]?(\d+)")
_SESSION = re.compile(
    r"(session|sess|ses|day|take|trial|run|recording|rec|fold|batch|part|camera|cam)[ _-]?\d+"
    r"|\d{4}[_-]\d\d[_-]\d\d.*"
)
_GESTURE = re.compile(r"wave|clap|swipe|arm.?roll|drums|guitar|clockwise|circle|gesture")


@dataclass(frozen=True)
class Entry:
    path: Path
    split: str | None
    label: str
    subject: str | None


def parse_paths(root: Path, paths: Sequence[Path]) -> list[Entry]:
    """Return an entry for each of `paths`, which lie in subdirectories of `root`."""
    children: dict[Path, set[str]] = defaultdict(set)  # the subdirectories that hold recordings
    for path in paths:
        for directory in path.relative_to(root).parents[:-1]:
            children[root / directory.parent].add(directory.name)
    _check_top_level(root, children)
    entries = [_parse_path(root, path, children) for path in paths]
    spellings: dict[str, str] = {}  # `train/Wave` and `test/wave` are one class
    siblings = list(children.values())
    for entry in entries:
        spellings.setdefault(normalise_label(entry.label), entry.label)
    labels = {}
    for label in {entry.label for entry in entries}:
        first = spellings[normalise_label(label)]
        labels[label] = label if any({label, first} <= names for names in siblings) else first
    return [Entry(e.path, e.split, labels[e.label], e.subject) for e in entries]


def get_split(name: str) -> str | None:
    """Return the split that a directory name denotes, if any."""
    match = _SPLIT.fullmatch(name.lower())
    return next((split for split in (TRAIN, VALIDATION, TEST) if match and match[split]), None)


def _parse_path(root: Path, path: Path, children: dict[Path, set[str]]) -> Entry:
    split = label = subject = None
    directory = root
    for part in path.relative_to(root).parts[:-1]:
        directory, name = directory / part, part.lower()
        has_children = bool(children.get(directory))
        if _is_split(directory, children):
            split = split or get_split(name)
        elif label or _SUBJECT.fullmatch(name):
            subject = subject or find_subject(name)
        elif has_children and (match := _SHORT_SUBJECT.fullmatch(name)):
            subject = subject or f"{match[1]}{int(match[2]):02}"
        elif not (has_children and (_SESSION.fullmatch(name) or _is_wrapper(directory, children))):
            label = part
    if label is None:
        raise InputError(
            f"{path}: the file is in no class directory, since `{path.parent.name}` names a "
            f"split or a subject: move it to {path.parent / 'CLASS' / path.name}"
        )
    return Entry(path, split, label, subject or find_subject(path.name))


def _is_split(directory: Path, children: dict[Path, set[str]]) -> bool:
    """Beside other classes, `toy_train` is a class, and so is a `train` that holds only files."""
    if (split := get_split(directory.name)) is None:
        return False
    sibling_splits = set(map(get_split, children[directory.parent]))
    if sibling_splits != {split, None}:
        return True
    name = directory.name.lower()
    if not children.get(directory):
        return name in ("test", "testing", "val", "validation")
    return bool((match := _SPLIT.fullmatch(name)) and not match["prefix"])


def _is_wrapper(directory: Path, children: dict[Path, set[str]]) -> bool:
    """Whether `directory` has no sibling and holds split data, as in `N-MNIST/Train/0/`."""
    if len(children[directory.parent]) > 1 or _GESTURE.search(directory.name.lower()):
        return False
    return all(
        (get_split(name) or _SUBJECT.fullmatch(name.lower())) and children.get(directory / name)
        for name in children[directory]
    )


def _check_top_level(root: Path, children: dict[Path, set[str]]) -> None:
    """Refuse `alice/wave/` and `bob/wave/`, whose subjects cannot be recognised by name."""
    patterns = _SPLIT, _SUBJECT, _SHORT_SUBJECT, _SESSION
    for parent in (root, *(root / name for name in children[root] if get_split(name))):
        names = sorted(name for name in children[parent] if name.lower() != BACKGROUND)
        if len(names) < 2 or any(
            _GESTURE.search(name.lower()) or any(p.fullmatch(name.lower()) for p in patterns)
            for name in names
        ):
            continue
        shared = set.intersection(*(children.get(parent / name, set()) for name in names))
        for name in sorted(shared):
            if _GESTURE.search(name.lower()):
                raise InputError(
                    f"{parent}: every subdirectory holds `{name}`, so `{names[0]}` seems to be a "
                    "subject and not a class: rename the subdirectories user01, user02 and so on, "
                    "or use the layout CLASS/SUBJECT/"
                )
