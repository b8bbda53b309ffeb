"""The golden model of the detection head: from an output map to a list of boxes."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..ir.detection import (
    CELL_UNITS,
    CLASS_CHANNELS,
    LOGIT_RANGE,
    OFFSET_RANGE,
    SIZE_RANGE,
    Detection,
)


class Box(NamedTuple):
    """A box as the core reports it. Lengths are in 1 / `CELL_UNITS` of a cell."""

    class_index: int
    logit: int
    centre_x: int
    centre_y: int
    width: int
    height: int

    def compute_bounds(self, stride: float) -> tuple[float, float, float, float]:
        """Return left, top, width and height in pixels, for cells of `stride` pixels a side."""
        scale = stride / CELL_UNITS
        left, top = self.centre_x - self.width / 2, self.centre_y - self.height / 2
        return left * scale, top * scale, self.width * scale, self.height * scale


@dataclass(frozen=True)
class BoxList:
    """The result of one window."""

    boxes: tuple[Box, ...] = ()
    overflow: bool = False  # there were more peaks than `max_boxes`


def find_peaks(logits: NDArray) -> NDArray[np.bool_]:
    """Return the mask of the 3 x 3 maxima in each channel of `logits`.

    A peak is above its four neighbours that precede it in raster order, and not below the other
    four. Two adjacent cells of one channel are therefore never both peaks.
    """
    _, row_count, column_count = logits.shape
    border = [(0, 0), (1, 1), (1, 1)]
    padded = np.pad(logits.astype(np.int32), border, constant_values=LOGIT_RANGE[0] - 1)
    is_peak = np.ones(logits.shape, bool)
    for dy, dx in product(range(3), repeat=2):
        neighbours = padded[:, dy : dy + row_count, dx : dx + column_count]
        is_peak &= logits > neighbours if (dy, dx) < (1, 1) else logits >= neighbours
    return is_peak


def decode_map(output_map: NDArray, detection: Detection) -> BoxList:
    """Return the `max_boxes` highest peaks of at least `threshold`, highest first.

    Equal logits are in raster order, and those of one cell in class order.
    """
    by_class = output_map.reshape(-1, len(CLASS_CHANNELS), *output_map.shape[1:])
    logits = by_class[:, 0].astype(np.int32).clip(*LOGIT_RANGE)
    is_box = find_peaks(logits) & (logits >= detection.threshold)
    rows, columns, classes = is_box.transpose(1, 2, 0).nonzero()
    order = np.argsort(-logits[classes, rows, columns], kind="stable")[: detection.max_boxes]
    overflow = len(rows) > len(order)
    rows, columns, classes = rows[order], columns[order], classes[order]
    values = by_class[classes, 1:, rows, columns].T.astype(np.int32)
    widths, heights = values[:2].clip(*SIZE_RANGE)
    centres = np.stack([columns, rows]) * CELL_UNITS + values[2:].clip(*OFFSET_RANGE)
    fields = np.stack([classes, logits[classes, rows, columns], *centres, widths, heights], axis=1)
    return BoxList(tuple(map(Box._make, fields.tolist())), overflow)
