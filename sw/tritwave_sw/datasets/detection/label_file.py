"""The content of a label file, whatever its format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import webencodings
from numpy.typing import NDArray

from ...boxes import BOX, Boxes, Labels, get_corners, replace_corners
from ...errors import InputError

END_US = 1 << 62  # the time of a label without one: it describes the end of its recording
RELATIVE_SIZE = (1, 1)  # of the image, for boxes in fractions of its sides
MAX_RELATIVE = 1.5  # of such a value: tools write boxes that extend beyond the image
MAX_CLASS_INDEX = 1 << 16
_MAX_COORDINATE = 1e6


@dataclass(frozen=True)
class LabelFile:
    """The labels of one recording or image, with the file's own class indices and scale."""

    boxes: Boxes
    class_names: Mapping[int, str] | None = None  # if the file names its classes
    size: tuple[float, float] | None = None  # the image's width and height in the boxes' unit
    times_us: NDArray[np.int64] = field(default_factory=lambda: np.array([END_US]))  # labelled

    def __post_init__(self) -> None:
        is_valid = (abs(get_corners(self.boxes)) < _MAX_COORDINATE).all(1)
        is_valid &= (self.boxes["width"] >= 0) & (self.boxes["height"] >= 0)
        for index in np.flatnonzero(~is_valid)[:1]:
            x, y, width, height = self.boxes[["x", "y", "width", "height"]][index].tolist()
            raise InputError(
                f"box {index + 1} is invalid: x {x:g}, y {y:g}, width {width:g}, height {height:g}"
            )

    def renumber_classes(self, new_indices: Mapping[int, int]) -> LabelFile:
        """Drop the boxes of the classes that `new_indices` omits."""
        boxes = self.boxes[np.isin(self.boxes["class_index"], list(new_indices))]
        boxes["class_index"] = [new_indices[index] for index in boxes["class_index"].tolist()]
        return replace(self, boxes=boxes, class_names=None)

    def build_labels(self, size: tuple[int, int] | None) -> Labels:
        """Return the labels in the pixels of an image or a sensor of `size`, if it is known."""
        if size and size != self.size and size[::-1] == self.size:
            raise InputError(
                "its size is {0} x {1}, but its labels are for {1} x {0}: correct their size, or "
                "the image's orientation tag".format(*size)
            )
        scale = np.tile(np.divide(size, self.size), 2) if size and self.size else 1
        boxes = replace_corners(self.boxes, get_corners(self.boxes) * scale)
        return Labels(boxes[boxes["t_us"].argsort(stable=True)], self.times_us)


def create_boxes(rows: Iterable[tuple]) -> Boxes:
    with np.errstate(over="ignore"):  # `LabelFile` refuses the infinite values
        return np.array(list(rows), BOX)


def read_text(path: Path) -> str:
    """Decode UTF-8, or the encoding that a byte order mark declares."""
    return webencodings.decode(path.read_bytes(), "utf-8")[0]
