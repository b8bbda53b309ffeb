"""YOLO's text files: class index, centre x, centre y, width and height, relative to the image."""

import re
from pathlib import Path

import numpy as np
import yaml

from ...boxes import create_box
from ...errors import InputError
from ...events.formats.table import open_table
from .label_file import (
    END_US,
    MAX_CLASS_INDEX,
    MAX_RELATIVE,
    RELATIVE_SIZE,
    LabelFile,
    create_boxes,
    read_text,
)

_COLUMN_COUNT = 5
_HEADING_PATTERNS = r"^(?!.*(min|left|1)).*x", "y", r"(\b|_)w", r"(\b|_)h"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_DECIMAL_COMMAS = re.compile(r"\s*\d+(?>\s+\d+(?:,\d+)?)+\s*")
_POLYGON = re.compile(rf"\s*\d+(?>\s+{_NUMBER}\s+{_NUMBER}){{3,}}\s*")


def read_yolo_labels(path: Path) -> LabelFile:
    lines = list(map(_normalise_row, read_text(path).splitlines()))
    if all(line.lstrip().startswith("#") or not line.strip(" \t,;") for line in lines):
        return LabelFile(create_boxes([]))
    table = open_table(lambda: iter([lines]), lambda cells: "class" in cells[0].lower())
    if len(table.sample) != _COLUMN_COUNT:
        raise InputError(
            f"a row has {len(table.sample)} values, but a YOLO box has {_COLUMN_COUNT}: "
            "class, centre x, centre y, width and height"
        )
    if table.headings:
        _check_headings(table.headings)
    rows = []
    for columns in table.chunks(range(_COLUMN_COUNT)):
        for class_index, x, y, width, height in np.stack(columns, 1).tolist():
            if class_index % 1 or not 0 <= class_index < MAX_CLASS_INDEX:
                raise InputError(f"a row must start with a class index, not with {class_index:g}")
            if (largest := max(map(abs, (x, y, width, height)))) > MAX_RELATIVE:
                raise InputError(f"YOLO coordinates are from 0 to 1, but one is {largest:g}")
            rectangle = x - width / 2, y - height / 2, width, height
            rows.append(create_box(END_US, rectangle, int(class_index)))
    # Ultralytics' tools also drop a repeated row.
    return LabelFile(create_boxes(dict.fromkeys(rows)), size=RELATIVE_SIZE)


def _normalise_row(line: str) -> str:
    """Convert decimal commas between spaces to points, and a polygon to its bounding box."""
    if _DECIMAL_COMMAS.fullmatch(line):
        line = line.replace(",", ".")
    if not _POLYGON.fullmatch(line):
        return line
    class_index, *values = line.split()
    points = np.array(values, float).reshape(-1, 2)
    low, high = points.min(0), points.max(0)
    return " ".join([class_index, *(f"{value:.9f}" for value in (*(low + high) / 2, *high - low))])


def _check_headings(headings: list[str]) -> None:
    """YOLO has no header. A header that a spreadsheet added must not declare other columns."""
    if not all(map(re.search, _HEADING_PATTERNS, map(str.lower, headings[1:]), strict=True)):
        raise InputError(
            "the columns must be class, centre x, centre y, width and height, not "
            + ", ".join(headings)
        )


def read_name_list(path: Path) -> dict[int, str]:
    """Read `classes.txt` or `obj.names`, which have a class name in each line."""
    return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines()))))


def read_yaml_names(path: Path) -> dict[int, str] | None:
    """Read `names`, a list or a mapping, from the YAML file of a data set."""
    text = read_text(path)
    if not re.search(r"\bnames\W*:", text):  # such as a camera's calibration, in OpenCV's dialect
        return None
    try:
        # This loader keeps every scalar a string, so a class `no` is not the Boolean False.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict) or "names" not in document:
        return None
    if "kpt_shape" in document:
        raise InputError("`kpt_shape` declares keypoints, but only boxes and polygons are read")
    names = document["names"]
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(
        str(key).isdecimal() and isinstance(name, str) for key, name in pairs
    ):
        raise InputError("`names` must be a list of class names, or a mapping from indices to them")
    return {int(key): name for key, name in pairs}
