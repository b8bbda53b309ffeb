"""Prophesee's `_bbox.npy`: a structured array with a row for each box."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...boxes import BOX, Boxes
from ...errors import InputError
from ...events.formats.numpy_file import load_array
from ...support.settings import parse_bounded
from .label_file import END_US, MAX_CLASS_INDEX, LabelFile, read_text

LABEL_SUFFIX = "_bbox.npy"
RECORDING_TAG = "_td"  # ends the stem of a recording
CLASS_NAMES_FILE = "label_map_dictionary.json"
# The first GEN1 files have `ts` and `confidence`, and later ones `t` and `class_confidence`.
_FIELDS = {
    "t_us": ("t", "ts"),
    "x": ("x",),
    "y": ("y",),
    "width": ("w", "width"),
    "height": ("h", "height"),
    "class_index": ("class_id",),
}
_FILE_BOX = np.dtype(
    [
        ("t", "<i8"),
        *((name, "<f4") for name in "xywh"),
        ("class_id", "<u4"),
        ("track_id", "<u4"),
        ("class_confidence", "<f4"),
        ("difficult", "?"),  # an extension, in the padding of Prophesee's 40 bytes
    ],
    align=True,
)


def read_prophesee_labels(path: Path) -> LabelFile:
    rows = load_array(path).ravel()
    boxes = np.zeros(len(rows), BOX)
    boxes["score"] = 1
    names = {name.lower(): name for name in rows.dtype.names or ()}
    for field, spellings in _FIELDS.items() if len(rows) else ():
        name = next((names[spelling] for spelling in spellings if spelling in names), None)
        if name is None or rows.dtype[name].kind not in "iuf":
            raise InputError(f"the array has no numeric field `{'` or `'.join(spellings)}`")
        values = rows[name]
        if limit := {"t_us": END_US, "class_index": MAX_CLASS_INDEX}.get(field):
            is_valid = (values >= 0) & (values < limit) & (values == values.round())
            for value in values[~is_valid][:1]:
                raise InputError(f"`{name}` must be a non-negative integer, not {value}")
        with np.errstate(over="ignore"):
            boxes[field] = values
    if "difficult" in names:
        boxes["is_difficult"] = rows[names["difficult"]] != 0
    is_marker = (boxes["width"] == 0) & (boxes["height"] == 0)
    return LabelFile(boxes[~is_marker], times_us=np.unique(boxes["t_us"]))


def write_prophesee_labels(path: Path, boxes: Boxes, times_us: ArrayLike = ()) -> None:
    """Mark each of `times_us` that has no box with a row of no width and height."""
    empty_times_us = np.setdiff1d(times_us, boxes["t_us"])
    markers = np.zeros(len(empty_times_us), BOX)
    markers["t_us"] = empty_times_us
    boxes = np.concatenate([boxes, markers])
    boxes = boxes[boxes["t_us"].argsort(stable=True)]
    rows = np.zeros(len(boxes), _FILE_BOX)
    for field, (name, *_) in _FIELDS.items():
        rows[name] = boxes[field]
    rows["class_confidence"], rows["difficult"] = boxes["score"], boxes["is_difficult"]
    with path.open("wb") as file:
        np.save(file, rows)


def read_label_map(path: Path) -> dict[int, str]:
    """Read the class names of a data set, as in `{"0": "car", "1": "pedestrian"}`."""
    try:
        return {
            int(key): str(name) for key, name in parse_bounded(json.loads, read_text(path)).items()
        }
    except (ValueError, AttributeError) as error:
        raise InputError(f"expected a JSON object from class indices to names: {error}") from None
