"""CenterNet's targets and losses, for the output map that `ir.detection` describes.

A float map has a logit, a width, a height and two offsets for each class, with lengths in cells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ...boxes import Boxes
from ...ir.detection import CLASS_CHANNELS

_SIGMA_PER_SIDE = 0.1  # of a box's Gaussian, along each axis
_MIN_SIGMA = 0.45  # cells
_MIN_REGRESSION_HEAT = 0.2
_MAX_EXCESS = 60  # avoids subnormal numbers, which are slow
_DIFFICULT_WEIGHT = 0.25  # of a difficult box's regression


class Targets(NamedTuple):
    """Each is (batch, classes, rows, columns)."""

    is_centre: Tensor
    negative_weights: Tensor
    box_weights: Tensor  # the weights of one box sum to 1
    boxes: Tensor  # with one more axis before the rows: width, height and the two offsets


def build_targets(batch: Sequence[Boxes], cell_size: int, shape: tuple[int, int, int]) -> Targets:
    """`shape` is the heat map's, and a cell's side is `cell_size` of the boxes' pixels.

    A difficult box has no centre, and a crowd has no size either. Neither is a negative.
    """
    class_count, row_count, column_count = shape
    boxes = np.concatenate(batch)
    first_planes = np.arange(len(batch)).repeat(list(map(len, batch))) * class_count
    planes = torch.from_numpy(first_planes + boxes["class_index"])
    left, top, width, height, is_difficult, is_crowd = (
        torch.from_numpy(boxes[name].copy())[:, None, None]
        for name in ("x", "y", "width", "height", "is_difficult", "is_crowd")
    )
    width, height = width / cell_size, height / cell_size
    dx = left / cell_size + width / 2 - torch.arange(column_count)
    dy = top / cell_size + height / 2 - torch.arange(row_count)[:, None]
    distance = _compute_distance(dx, width) + _compute_distance(dy, height)
    excess = distance - distance.amin((1, 2), keepdim=True)
    heat = (-excess.clamp(max=_MAX_EXCESS) / 2).exp()
    is_inside = ((dx - 0.5).abs() <= width / 2) & ((dy - 0.5).abs() <= height / 2)
    tolerance = torch.where(is_crowd, is_inside, torch.where(is_difficult, heat**0.25, heat))
    # The cells around the centre learn the box too, since any of them may become the peak.
    weights = heat * (heat > _MIN_REGRESSION_HEAT) * ~is_crowd
    gain = torch.where(is_difficult, _DIFFICULT_WEIGHT, 1)
    priorities = weights * gain
    weights = priorities / weights.sum((1, 2), keepdim=True).clamp(min=1)

    def merge_boxes(values: Tensor, reduction: str) -> Tensor:
        merged = values.new_zeros(len(batch) * class_count, *values.shape[1:])
        index = planes.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        return merged.scatter_reduce_(0, index, values, reduction)

    is_owner = (priorities > 0) & (priorities == merge_boxes(priorities, "amax")[planes])
    owner_counts = merge_boxes(is_owner.float(), "sum").clamp(min=1)[:, None]
    values = torch.stack([value * is_owner for value in (width, height, dx, dy)], 1)
    targets = (
        merge_boxes(((excess == 0) & ~is_difficult & ~is_crowd).float(), "amax"),
        (1 - merge_boxes(tolerance, "amax")) ** 4,
        merge_boxes(weights * is_owner, "amax"),
        merge_boxes(values, "sum") / owner_counts,
    )
    return Targets(*(target.unflatten(0, (len(batch), class_count)) for target in targets))


def _compute_distance(offset: Tensor, side: Tensor) -> Tensor:
    """Return the squared distance from each cell's centre on one axis, in deviations."""
    return ((offset - 0.5) / (_SIGMA_PER_SIDE * side).clamp(min=_MIN_SIGMA)) ** 2


def compute_losses(maps: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Return the heat map's focal loss and the boxes' L1 loss, for each box of the batch.

    The L1 loss is relative to the box's size, as the IoU is.
    """
    maps = maps.float().unflatten(1, (-1, len(CLASS_CHANNELS)))
    logits, boxes = maps[:, :, 0], maps[:, :, 1:]
    probabilities = logits.sigmoid()
    focal = targets.is_centre * (1 - probabilities) ** 2 * logsigmoid(logits)
    focal = focal + targets.negative_weights * probabilities**2 * logsigmoid(-logits)
    sizes = targets.boxes[:, :, :2].clamp(min=0.5)
    # An offset moves both edges, and a size each by half as much.
    errors = (boxes - targets.boxes).abs() / torch.cat([2 * sizes, sizes], 2)
    box_count = targets.is_centre.sum().clamp(min=1)
    return -focal.sum() / box_count, (errors.sum(2) * targets.box_weights).sum() / box_count
