"""A figure's proportions and joints.

Coordinates are in metres from the midpoint of the shoulders: x to the image's right, y down and z
towards the camera. A `Path` has one point per time step, with shape (steps, 3).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Path = NDArray[np.float64]
RIGHT, LEFT = -1, 1  # the subject faces the camera, so their right is the image's left


def path(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Path:
    return np.stack(np.broadcast_arrays(x, y, z), -1).astype(float)


def normalize(vectors: Path) -> Path:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


@dataclass(frozen=True)
class Body:
    half_shoulders: float
    upper_arm: float
    forearm: float
    hand: float
    girth: float  # scales the radius of every limb

    @staticmethod
    def sample(rng: np.random.Generator) -> Body:
        lengths = np.array([0.18, 0.29, 0.26, 0.17]) * rng.uniform(0.88, 1.12)
        shoulders, upper_arm, forearm, hand = lengths * rng.uniform(0.92, 1.08, 4)
        return Body(shoulders, upper_arm, forearm, hand, rng.uniform(0.8, 1.25))

    def shoulder(self, side: int) -> Path:
        return path(side * self.half_shoulders, 0, 0)

    def point(self, side: int, upper_arm: Path, forearm: Path, hand: Path) -> Path:
        """An arm's shoulder, elbow, wrist and fingertips (4, steps, 3), from its directions."""
        bones = normalize(upper_arm) * self.upper_arm, normalize(forearm) * self.forearm
        return np.cumsum(
            np.broadcast_arrays(self.shoulder(side), *bones, normalize(hand) * self.hand), 0
        )

    def reach(self, side: int, wrist: Path, pole_vector: Path, hand_bend: Path) -> Path:
        """Two-bone inverse kinematics: the arm whose wrist is nearest to `wrist`."""
        direction = wrist - self.shoulder(side)
        upper, lower = self.upper_arm, self.forearm
        distance = np.linalg.norm(direction, axis=-1, keepdims=True).clip(
            0.1, 0.995 * (upper + lower)
        )
        direction = normalize(direction)
        axial = (upper**2 - lower**2 + distance**2) / (2 * distance)
        normal = normalize(
            pole_vector - direction * (pole_vector * direction).sum(-1, keepdims=True)
        )
        elbow = direction * axial + normal * np.sqrt(np.maximum(upper**2 - axial**2, 0))
        forearm = direction * distance - elbow
        return self.point(side, elbow, forearm, normalize(forearm) + hand_bend)


@dataclass(frozen=True)
class Pose:
    arms: Path  # (2 arms, 4 joints, steps, 3)
    sway: Path  # of the whole figure
    nod: Path  # of the head alone
    fist: float  # 0 for open hands, 1 for closed ones
