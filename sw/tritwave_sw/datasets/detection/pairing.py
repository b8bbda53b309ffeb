"""Finding the recordings, images and label files under a directory, and pairing them by name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...events.read import SUFFIXES, prefix_errors
from ...images.read import PICTURE_SUFFIXES
from ..class_directories import TEST, TRAIN, VALIDATION
from ..layouts import find_recordings
from .coco import is_other_task, read_coco_labels
from .label_file import LabelFile, create_boxes
from .prophesee import CLASS_NAMES_FILE, LABEL_SUFFIX, read_label_map, read_prophesee_labels
from .sources import Source, SourceIndex, get_stem, normalise_name
from .splits import find_split, read_split_list, split_path
from .voc import read_voc_labels
from .yolo import read_name_list, read_yaml_names, read_yolo_labels

# If a sample has labels in several formats, the first of these counts.
_FORMATS = PROPHESEE, COCO, VOC, YOLO = "Prophesee", "COCO", "Pascal VOC", "YOLO"
_SOURCE_SUFFIXES = (*SUFFIXES, *PICTURE_SUFFIXES)
_NAME_LIST = re.compile(r"(_?classes|labels|_darknet)\.(txt|labels)|.+\.names")
_DOCUMENT = re.compile(r"(readme|licen[cs]e)\b")
_MASK_DIRECTORIES = ("segmentationclass", "segmentationobject")  # VOC's, named like its images


@dataclass(frozen=True)
class Pair:
    path: Path  # of the recording or image
    labels: LabelFile
    split: str | None


@dataclass(frozen=True)
class _Candidate:
    """The labels for a source of `stem`, which are read only if such a source exists."""

    format: str
    path: Path
    stem: str
    directories: tuple[str, ...]  # the names that distinguish equal stems
    split: str | None
    read: Callable[[], LabelFile]


class DirectoryIndex:
    """The files under `root`, by their role."""

    def __init__(self, root: Path, takes_images: bool | None) -> None:
        self.notes: list[str] = []
        self._root = root
        self._sources: list[Source] = []
        self._candidates: list[_Candidate] = []
        self._split_lists: list[Path] = []
        self._name_readers: dict[Path, Callable[[Path], dict[int, str] | None]] = {}
        for path in find_recordings(root, [], suffixes=("",)):
            with prefix_errors(path):
                self._add_file(path)
        self._index = SourceIndex(self._sources, takes_images)

    def pair_files(self) -> list[Pair]:
        """Read the labels of each recording or image."""
        matches, unmatched = self._match_candidates()
        # A list such as `train.txt` is a YOLO label file only if a source has its stem.
        lists = [each.path for each in unmatched if each.format == YOLO]
        listed_splits, used_lists = self._read_split_lists(self._split_lists + lists)
        yolo_directories = {
            source.directories
            for source, candidate in matches.items()
            if source.is_picture and candidate.format == YOLO
        }
        pairs, negatives, unlabelled = [], [], []
        for source in self._index.sources:
            split = listed_splits.get(source) or find_split(source.directories)
            if candidate := matches.get(source):
                with prefix_errors(candidate.path):
                    pairs.append(Pair(source.path, candidate.read(), split or candidate.split))
            elif source.is_picture and source.directories in yolo_directories:
                # In YOLO's layout, an image without objects needs no label file.
                pairs.append(Pair(source.path, LabelFile(create_boxes([])), split))
                negatives.append(source.path)
            else:
                unlabelled.append(source.path)
        unused = [
            f"`{each.stem}` in {each.path}"
            for each in unmatched
            if each.path not in used_lists and not _DOCUMENT.match(each.stem)
        ]
        self._add_note("images without a label file, read as having no objects", negatives)
        self._add_note("left out for lack of labels", unlabelled)
        self._add_note("labels without a recording or image", unused)
        return pairs

    def read_class_names(self) -> dict[int, str] | None:
        """Return the data set's names for the formats that only number their classes."""
        first_path, first_names = None, None
        for path, read_names in self._name_readers.items():
            with prefix_errors(path):
                names = read_names(path)
            if names and not first_names:
                first_path, first_names = path, names
            elif names and names != first_names:
                raise InputError(
                    f"{path}: its class names differ from those of {first_path}: remove one, or "
                    "give --label-names"
                )
        return first_names

    def _add_note(self, description: str, items: Sequence[object]) -> None:
        if items:
            self.notes.append(f"{description}: {len(items):,}, as {items[0]}")

    def _get_directories(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self._root.parts) : -1]

    def _add_file(self, path: Path) -> None:
        name, directories = normalise_name(path.name), self._get_directories(path)
        lower_directories = [part.lower() for part in directories]

        def add_candidate(format_name: str, stem: str, read: Callable[[Path], LabelFile]) -> None:
            split = find_split(directories)
            candidate = _Candidate(format_name, path, stem, directories, split, partial(read, path))
            self._candidates.append(candidate)

        if any(part in _MASK_DIRECTORIES for part in lower_directories):
            return
        if "imagesets" in lower_directories:
            if lower_directories[-1] in ("imagesets", "main") and name.endswith(".txt"):
                self._split_lists.append(path)
        elif name == CLASS_NAMES_FILE:
            self._name_readers[path] = read_label_map
        elif _NAME_LIST.fullmatch(name):
            self._name_readers[path] = read_name_list
        elif name.endswith((".yaml", ".yml")):
            self._name_readers[path] = read_yaml_names
        elif name.endswith(".json"):
            self._add_coco_file(path, (*directories, path.stem))
        elif name.endswith(LABEL_SUFFIX):
            add_candidate(PROPHESEE, name.removesuffix(LABEL_SUFFIX), read_prophesee_labels)
        elif name.endswith(".xml"):
            add_candidate(VOC, get_stem(name), read_voc_labels)
        elif name.endswith(".txt"):
            add_candidate(YOLO, get_stem(name), read_yolo_labels)
        elif name.endswith(_SOURCE_SUFFIXES):
            self._sources.append(Source(path, directories))

    def _add_coco_file(self, path: Path, names: tuple[str, ...]) -> None:
        if is_other_task(path):
            return
        for file_name, labels in read_coco_labels(path).items():
            directories, name = split_path(file_name)
            stem, read = get_stem(name), partial(lambda value: value, labels)
            candidate = _Candidate(COCO, path, stem, names + directories, find_split(names), read)
            self._candidates.append(candidate)

    def _match_candidates(self) -> tuple[dict[Source, _Candidate], list[_Candidate]]:
        """Return the labels of each source, and those that have no source."""
        matches: dict[Source, _Candidate] = {}
        unmatched = []
        for candidate in sorted(self._candidates, key=lambda each: _FORMATS.index(each.format)):
            with prefix_errors(candidate.path):
                source = self._index.find_source(
                    candidate.stem, candidate.directories, candidate.split
                )
            if source is None:
                unmatched.append(candidate)
                continue
            first = matches.setdefault(source, candidate)
            if first is not candidate and first.format == candidate.format:
                raise InputError(
                    f"{source.path}: both {first.path} and {candidate.path} label it: remove one"
                )
        return matches, unmatched

    def _read_split_lists(self, paths: Sequence[Path]) -> tuple[dict[Source, str], set[Path]]:
        """Return the split of each listed source, and those of `paths` that list a source."""
        splits: dict[Source, str] = {}
        training_sources, used_paths = set(), set()
        for split in (TRAIN, VALIDATION, TEST):  # a later one overrides
            for path in (path for path in paths if find_split((path.stem,)) == split):
                with prefix_errors(path):
                    sources = self._find_listed_sources(path)
                splits |= dict.fromkeys(sources, split)
                used_paths.update([path] if sources else [])
                if split == TRAIN and "val" not in path.stem.lower():
                    training_sources.update(sources)
        shared = [
            each.path for each in splits if each in training_sources and splits[each] != TRAIN
        ]
        self._add_note("listed for training and for evaluation, and not trained on", shared)
        return splits, used_paths

    def _find_listed_sources(self, path: Path) -> list[Source]:
        sources, own_directories = [], self._get_directories(path)
        for directories, name in read_split_list(path):
            # VOC lists stems, which may contain dots. YOLO lists paths on its author's machine.
            has_suffix = name.lower().endswith(_SOURCE_SUFFIXES)
            if (stem := get_stem(name if has_suffix else f"{name}.txt")) in self._index:
                split = find_split(directories[::-1])
                sources.append(self._index.find_source(stem, own_directories + directories, split))
        return list(filter(None, sources))
