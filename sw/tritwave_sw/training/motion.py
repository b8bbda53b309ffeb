"""A training-only regression of each window's motion.

A small network learns the direction of a circle very slowly from class labels alone.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .recipe import MOTION_SEGMENTS

# Positions are in quarters of the frame's size. The gains scale a gesture's motion to about 1.
_VELOCITY_GAIN = 4
_TURN_GAIN = 80
_POSITION_WEIGHT = 0.2


def measure_motion(windows: Tensor) -> Tensor:
    """Return the activity centroid's x, y, x velocity, y velocity and turn, shaped (windows, 5).

    `windows` is (windows, frames, rows, columns). A clockwise turn in the image is positive.
    """
    activity = windows.abs().float()
    moments = []
    for profile in (activity.sum(2), activity.sum(3)):
        size = profile.shape[-1]
        positions = (torch.arange(size, device=profile.device) - (size - 1) / 2) * 4 / size
        moments.append(profile @ positions / (profile.sum(-1) + 1))
    first, middle, last = (
        part.mean(1) for part in torch.stack(moments, -1).tensor_split(MOTION_SEGMENTS, 1)
    )
    before, after = middle - first, last - middle
    turn = before[:, :1] * after[:, 1:] - before[:, 1:] * after[:, :1]
    velocity = _VELOCITY_GAIN * (last - first)
    return torch.cat([middle, velocity.tanh(), (_TURN_GAIN * turn).tanh()], 1)


class MotionHead(nn.Module):
    """Predicts `measure_motion` from the last feature map."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.linear = nn.Linear(feature_count, 5)

    def forward(self, features: Tensor, windows: Tensor) -> Tensor:
        """Return the mean loss for `features` of (windows, features)."""
        errors = F.mse_loss(self.linear(features), measure_motion(windows), reduction="none")
        return (_POSITION_WEIGHT * errors[:, :2].sum(1) + errors[:, 2:].sum(1)).mean()
