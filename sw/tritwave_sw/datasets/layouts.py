"""Opening a directory as a `DataSet`, in any supported layout."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from ..errors import InputError
from ..events import ReadOptions, read_recording
from ..events.formats.numpy_file import TONIC_FOLDERS
from ..events.read import SUFFIXES
from ..events.simulator import CLASSES
from ..network import BACKGROUND
from .class_directories import TEST, TRAIN, VALIDATION, Entry, get_split, parse_paths
from .ibm import LABELS_SUFFIX, open_ibm
from .labelled import DataSet, LabelledClip, find_subject, make_natural_key


def open_dataset(
    directory: Path | str,
    options: ReadOptions | None = None,
    held_out: float = 0.2,
    suffixes: tuple[str, ...] = SUFFIXES,
    excluded_names: Collection[str] = (),
) -> DataSet:
    """Find the clips of IBM's layout, of tonic's, or of one with a directory for each class.

    If the layout has no test split, `held_out` selects the test clips: the last subjects, or with
    fewer than two subjects, the last files of each class. It is a share below 1, or else a count.
    `suffixes` are those of the recordings in class directories, and `excluded_names` the
    subdirectories that are no classes.
    """
    root, options = Path(directory), options or ReadOptions()
    if not root.is_dir():
        raise InputError(f"{root}: no such directory")
    check_held_out(held_out)
    children = {path.name.lower(): path for path in list_visible(root)}
    ibm_directory = children.get("dvsgesture", root)
    if ibm_directory.is_dir() and any(
        path.name.lower().endswith(LABELS_SUFFIX) for path in list_visible(ibm_directory)
    ):
        return open_ibm(ibm_directory, options)
    candidates = children | {root.resolve().name.lower(): root}
    skipped_paths: list[Path] = []
    if is_tonic := any(name in candidates for name in TONIC_FOLDERS):
        entries = _find_tonic_entries(root, candidates, skipped_paths)
    else:
        entries = _find_class_entries(root, skipped_paths, suffixes, excluded_names)
    if not entries:
        raise InputError(
            f"{root}: no labelled recordings: expected IBM's layout, tonic's, or a subdirectory "
            "of recordings for each class"
        )
    data = _split_entries(root, entries, options, held_out, is_tonic)
    if skipped_paths:
        note = f"left out as no labelled recording: {len(skipped_paths)}, as {skipped_paths[0]}"
        return replace(data, notes=(*data.notes, note))
    return data


def find_background_clips(directory: Path, options: ReadOptions) -> list[LabelledClip]:
    """Return the clips under `directory/background`, in any letter case."""
    return [
        _make_clip(Entry(path, None, child.name, find_subject(path.relative_to(child))), options)
        for child in filter(_is_background, list_visible(directory))
        for path in find_recordings(child, [])
    ]


def _is_background(path: Path) -> bool:
    return path.name.casefold() == BACKGROUND and path.is_dir()


def _find_tonic_entries(
    root: Path, candidates: dict[str, Path], skipped_paths: list[Path]
) -> list[Entry]:
    entries = []
    for name, split in zip(TONIC_FOLDERS, (TRAIN, TEST), strict=True):
        for path in find_recordings(candidates[name], skipped_paths) if name in candidates else ():
            if not path.stem.isdecimal() or int(path.stem) >= len(CLASSES):
                raise InputError(
                    f"{path}: the file name must be a class index, 0 to {len(CLASSES) - 1}"
                )
            trial = path.relative_to(candidates[name]).parent
            subject = find_subject(trial) or trial.name.lower() or None
            entries.append(Entry(path, split, CLASSES[int(path.stem)], subject))
    if root.resolve().name.lower() not in TONIC_FOLDERS:
        others = (path for name, path in candidates.items() if name not in TONIC_FOLDERS)
        skipped_paths += [p for p in others if p != root and p.is_dir() and not _is_background(p)]
    return entries


def _find_class_entries(
    root: Path,
    skipped_paths: list[Path],
    suffixes: tuple[str, ...],
    excluded_names: Collection[str],
) -> list[Entry]:
    children = [path for path in list_visible(root) if path.name not in excluded_names]
    directories = [path for path in children if path.is_dir()]
    skipped_paths += [path for path in children if path not in directories]
    splits = {get_split(path.name) for path in directories}
    if TRAIN in splits and splits & {VALIDATION, TEST}:
        # `find_background_clips` gives the background that lies beside the splits.
        others = [path for path in directories if not get_split(path.name)]
        skipped_paths += [path for path in others if not _is_background(path)]
        directories = [path for path in directories if path not in others]
    paths = [
        path for child in directories for path in find_recordings(child, skipped_paths, suffixes)
    ]
    entries = sorted(parse_paths(root, paths), key=lambda e: (make_natural_key(e.label), e.label))
    # SpikingJelly's copy of DVS128 Gesture numbers its classes.
    names = {str(index): name for index, name in enumerate(CLASSES)}
    gestures = [entry for entry in entries if entry.label.casefold() != BACKGROUND]
    if {entry.label for entry in gestures} == names.keys() and all(
        "user" in (entry.subject or "") for entry in gestures
    ):
        return [replace(entry, label=names.get(entry.label, entry.label)) for entry in entries]
    return entries


def _split_entries(
    root: Path, entries: Sequence[Entry], options: ReadOptions, held_out: float, is_tonic: bool
) -> DataSet:
    classes = CLASSES if is_tonic else tuple(dict.fromkeys(entry.label for entry in entries))
    clips = [_make_clip(entry, options) for entry in entries]
    splits = {entry.split for entry in entries}
    unsplit = [e for e in entries if not e.split and e.label.casefold() != BACKGROUND]
    if unsplit and splits != {None}:
        example = next(entry for entry in entries if entry.split)
        raise InputError(
            f"{unsplit[0].path}: the file is in no split, but {example.path} is in the "
            f"{example.split} split: put every recording in a train, val or test directory, or none"
        )
    if not is_tonic and splits <= {None, TRAIN}:
        return _hold_out(classes, clips, held_out)
    test_split = TEST if is_tonic or TEST in splits else VALIDATION
    pairs = [(entry.split, clip) for entry, clip in zip(entries, clips, strict=True) if entry.split]
    train = tuple(clip for split, clip in pairs if split != test_split)
    test = tuple(clip for split, clip in pairs if split == test_split)
    for subject in sorted(_get_subjects(train) & _get_subjects(test)):
        raise InputError(f"{root}: {subject} is in both the training and the {test_split} clips")
    notes = []
    if {VALIDATION, TEST} <= splits:
        count = sum(split == VALIDATION for split, _ in pairs)
        notes.append(f"the {count} validation clips are training clips: only the test split tests")
    description = "the test persons" if is_tonic else f"its {test_split} directory"
    classes = classes if is_tonic else tuple(dict.fromkeys(clip.label for _, clip in pairs))
    return DataSet(classes, train, test, description, has_own_split=True, notes=tuple(notes))


def _hold_out(classes: tuple[str, ...], clips: list[LabelledClip], amount: float) -> DataSet:
    subjects = sorted(_get_subjects(clips), key=make_natural_key)
    if len(subjects) > 1:
        test_subjects = subjects[count_training_items(len(subjects), amount) :]
        test = [clip for clip in clips if clip.person in test_subjects]
        description = f"the last persons ({', '.join(test_subjects)})"
    else:
        groups = [list(group) for _, group in groupby(clips, lambda clip: clip.label)]
        test = [c for group in groups for c in group[count_training_items(len(group), amount) :]]
        quantity = f"{amount:.0%} of the" if amount < 1 else f"{amount:.0f}"
        description = f"the last {quantity} files of each class"
    test_names = {clip.name for clip in test}
    train = tuple(clip for clip in clips if clip.name not in test_names)
    return DataSet(classes, train, tuple(test), description, has_own_split=False)


def check_held_out(held_out: float) -> None:
    if not (0 <= held_out < 1 or (held_out >= 1 and held_out % 1 == 0)):
        raise InputError(f"held_out must be a fraction below 1 or an integer count, not {held_out}")


def count_training_items(total: int, amount: float) -> int:
    """At least one item is trained on, and a positive `amount` holds out at least one other."""
    test_count = max(round(total * amount), amount > 0) if amount < 1 else int(amount)
    return max(total - test_count, 1)


def _make_clip(entry: Entry, options: ReadOptions) -> LabelledClip:
    path = entry.path
    if not path.exists():
        raise InputError(f"{path}: the link is broken")
    opener = partial(read_recording, path, options)
    return LabelledClip(str(path), entry.label, entry.subject, opener, repr(options), path)


def find_recordings(
    directory: Path, skipped_paths: list[Path], suffixes: tuple[str, ...] = SUFFIXES
) -> Iterator[Path]:
    """Yield the recordings at any depth, and append all other files to `skipped_paths`."""
    if directory.is_symlink() and any(map(directory.samefile, directory.absolute().parents)):
        raise InputError(f"{directory}: the link points to an ancestor directory")
    for path in list_visible(directory):
        if path.is_dir():
            yield from find_recordings(path, skipped_paths, suffixes)
        elif path.name.lower().endswith(suffixes) and path.stem.lower() not in (
            "readme",
            "license",
        ):
            yield path
        else:
            skipped_paths.append(path)


def list_visible(directory: Path) -> list[Path]:
    visible = (path for path in directory.iterdir() if not path.name.startswith((".", "__")))
    return sorted(visible, key=lambda path: (make_natural_key(path.name), path.name))


def _get_subjects(clips: Iterable[LabelledClip]) -> set[str]:
    return {clip.person for clip in clips if clip.person}
