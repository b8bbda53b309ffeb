"""Opening a directory as a `DetectionSet`: its classes and its splits."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...events import ReadOptions, Recording, read_recording
from ...images import is_image_source
from ..class_directories import TEST, TRAIN, VALIDATION
from ..labelled import normalise_label
from ..layouts import check_held_out, count_training_items
from .dataset import DetectionSet, Sample
from .label_file import LabelFile
from .pairing import DirectoryIndex, Pair
from .prophesee import LABEL_SUFFIX

_LABEL_DIRECTORIES = ("annotations", "labels", "yolo")


def holds_boxes(directory: Path) -> bool:
    """Return whether `directory` has the usual names of box labels, and a file with valid ones."""
    has_label_names = any(
        any(name.lower() in _LABEL_DIRECTORIES for name in directory_names)
        or any(name.lower().endswith(LABEL_SUFFIX) for name in file_names)
        for _, directory_names, file_names in directory.walk()
    )
    with suppress(InputError):
        return has_label_names and bool(DirectoryIndex(directory, False).pair_files())
    return False


def open_detection_set(
    directory: Path | str,
    options: ReadOptions | None = None,
    held_out: float = 0.2,
    classes: Sequence[str] | None = None,
    label_names: Sequence[str] | None = None,
    takes_images: bool | None = None,
) -> DetectionSet:
    """Find the recordings or images under `directory`, with labels in any supported format.

    `classes` selects and orders the classes; the default is all that the labels have.
    `label_names` names the class indices of YOLO's and Prophesee's labels. Without it or a file of
    names in the data set, they are indices into `classes`. `held_out` is a fraction or a count of
    the last files, which are the test samples of a data set without splits. `takes_images` selects
    between a picture and a recording of the same name.
    """
    root = Path(directory)
    if not root.is_dir():
        raise InputError(f"{root}: no such directory")
    check_held_out(held_out)
    index = DirectoryIndex(root, takes_images)
    pairs, notes = index.pair_files(), index.notes
    if not pairs:
        message = (
            f"{root}: no recordings or images with labels of the same name, in Prophesee's, "
            "YOLO's, Pascal VOC's or COCO's format"
        )
        raise InputError("; ".join([message, *notes]))
    index_names = dict(enumerate(label_names)) if label_names else None
    numbered = [pair for pair in pairs if pair.labels.class_names is None]
    if numbered:
        index_names = index_names or index.read_class_names()
    elif label_names:
        notes.append("the labels name their classes, so --label-names has no effect")
    if index_names is None and numbered:
        index_names = _assume_names(numbered, classes)
        assumed = ", ".join(f"{index} as {name}" for index, name in index_names.items())
        notes.append(f"the labels name no classes, and are read with {assumed} (--label-names)")
    class_names = [_get_class_names(pair, index_names or {}) for pair in pairs]
    if not classes:
        all_names = list(dict.fromkeys(name for names in class_names for name in names.values()))
        spellings = {_get_class_key(name): name for name in reversed(all_names)}
        classes = list(dict.fromkeys(spellings[_get_class_key(name)] for name in all_names))

    samples, dropped = [], Counter[str]()
    targets = {_get_class_key(name): index for index, name in enumerate(classes)}
    kept_count = 0
    for pair, names in zip(pairs, class_names, strict=True):
        used = pair.labels.boxes["class_index"].tolist()
        new_indices = {i: targets.get(_get_class_key(names[i])) for i in set(used)}
        dropped.update(names[i] for i in used if new_indices[i] is None)
        labels = pair.labels.renumber_classes(
            {i: j for i, j in new_indices.items() if j is not None}
        )
        kept_count += len(labels.boxes)
        samples.append(_create_sample(pair.path, labels, options or ReadOptions(), takes_images))
    if dropped:
        others = ", ".join(f"`{name}`" for name, _ in dropped.most_common(5))
        if not kept_count:
            raise InputError(f"{root}: the labels have {others}, and none of {', '.join(classes)}")
        notes.append(f"boxes of other classes left out: {dropped.total()}, as {others}")
    return _split_samples(tuple(classes), pairs, samples, held_out, notes)


@lru_cache(4096)
def _get_class_key(name: str) -> str:
    return normalise_label(unicodedata.normalize("NFC", name))


def _assume_names(pairs: Sequence[Pair], classes: Sequence[str] | None) -> dict[int, str]:
    if classes:
        return dict(enumerate(classes))
    used = np.unique(np.concatenate([pair.labels.boxes["class_index"] for pair in pairs]))
    return {index: f"class_{index}" for index in used.tolist()}


def _get_class_names(pair: Pair, index_names: Mapping[int, str]) -> Mapping[int, str]:
    names = index_names if pair.labels.class_names is None else pair.labels.class_names
    for index in set(pair.labels.boxes["class_index"].tolist()) - names.keys():
        raise InputError(
            f"{pair.path}: a label has the class index {index}, but the classes are "
            f"{', '.join(names.values())}: name every index with --label-names"
        )
    return names


def _create_sample(
    path: Path, labels: LabelFile, options: ReadOptions, takes_images: bool | None
) -> Sample:
    digest = hashlib.sha256(labels.boxes.tobytes() + labels.times_us.tobytes()).hexdigest()
    opener = partial(_open_file, path, labels, options, takes_images)
    return Sample(str(path), opener, repr((options, labels.size, digest)), path)


def _open_file(
    path: Path, labels: LabelFile, options: ReadOptions, takes_images: bool | None
) -> tuple[Recording | Path, LabelFile]:
    return path if takes_images or is_image_source(path) else read_recording(path, options), labels


def _split_samples(
    classes: tuple[str, ...],
    pairs: Sequence[Pair],
    samples: Sequence[Sample],
    held_out: float,
    notes: list[str],
) -> DetectionSet:
    train, validation, test, unsplit = (
        tuple(sample for sample, pair in zip(samples, pairs, strict=True) if pair.split == split)
        for split in (TRAIN, VALIDATION, TEST, None)
    )
    if not (validation or test):
        count = count_training_items(len(samples), held_out)
        train, test = tuple(samples[:count]), tuple(samples[count:])
        return DetectionSet(
            classes, train, (), test, f"the last {len(test)} files", False, tuple(notes)
        )
    if unsplit:
        notes.append(f"left out for being in no split: {len(unsplit)}, as {unsplit[0].name}")
    description = f"its {TEST if test else VALIDATION} split"
    return DetectionSet(
        classes, train, validation, test or validation, description, True, tuple(notes)
    )
