"""Random signals and arm poses from which a simulated motion is composed."""

import numpy as np
from numpy import pi, sin
from numpy.typing import NDArray

from .body import LEFT, RIGHT, Body, Path, Pose, path


class Performer:
    """The state of one motion at the times `t`, in seconds.

    The values drawn from `rng` never depend on `t`, so equal seeds give one continuous motion.
    """

    def __init__(self, body: Body, rng: np.random.Generator, t: NDArray) -> None:
        self.body, self.rng, self.t, self.uniform = body, rng, t, rng.uniform
        self.phase = np.zeros_like(t)
        self.fist = self.uniform(0, 1)

    def sample_noise(self, amplitude: float, hertz: float = 0.6) -> NDArray:
        """A smooth random signal within +-`amplitude`, with no frequency above `hertz`."""
        rates, offsets = self.uniform(0.2, 1, (2, 3, 1))
        return amplitude * sin(2 * pi * (hertz * rates * self.t + 5 * offsets)).mean(0)

    def sample_drift(self, amplitude: float, hertz: float = 0.6) -> Path:
        """Independent `sample_noise` signals for x, y and z."""
        return path(*(self.sample_noise(amplitude, hertz) for _ in range(3)))

    def sample_phase(self, min_hertz: float, max_hertz: float) -> NDArray:
        """The phase, in radians, of an oscillation with jitter. Also sets `self.phase`."""
        hertz = np.exp(self.uniform(np.log(min_hertz), np.log(max_hertz)))
        phase = 2 * pi * (hertz * self.t + self.uniform(0, 1)) + self.sample_noise(0.6 * hertz)
        self.phase = phase + self.uniform(0, 0.3) * sin(phase + self.uniform(0, 2 * pi))
        return self.phase

    def sample_amplitude(self, minimum: float, maximum: float) -> NDArray:
        """A value from `minimum` to `maximum` that varies by up to 30% over time."""
        return self.uniform(minimum, maximum) * (1 + self.sample_noise(0.3))

    def sample_side(self) -> int:
        return RIGHT if self.uniform() < 0.5 else LEFT

    def pose_reaching_arm(
        self, side: int, wrist: Path, flare: float, bend: Path | None = None
    ) -> Path:
        """`flare` raises the elbow outwards; `bend` turns the hand from the forearm's axis."""
        bend = self.uniform(-0.3, 0.3, 3) + (0 if bend is None else bend)
        wrist = wrist + self.sample_drift(0.03)
        return self.body.reach(side, wrist, path(side * flare, 1, -0.3), bend)

    def pose_resting_arm(self, side: int) -> Path:
        swing = self.sample_drift(self.uniform(0, 0.25) ** 2)
        upper = path(side * self.uniform(0.05, 0.25), 1, 0) + swing
        lower = path(side * self.uniform(-0.5, 0.15), 1, self.uniform(0, 1)) + swing
        return self.body.point(side, upper, lower, lower)

    def build_pose(self, moving_arms: dict[int, Path]) -> Pose:
        """Complete `moving_arms`, keyed by side, with resting arms, sway and head movements."""
        arms = np.stack(
            [
                moving_arms[side] if side in moving_arms else self.pose_resting_arm(side)
                for side in (RIGHT, LEFT)
            ]
        )
        x, y = (sin(self.phase + self.uniform(0, 2 * pi)) for _ in range(2))
        sway = self.uniform(0, 0.11) ** 2 * path(x, 0.4 * y, 0)
        sway = sway + self.sample_drift(self.uniform(0, 0.17) ** 2)
        return Pose(arms, sway, self.sample_drift(self.uniform(0, 0.14) ** 2, 1.2), self.fist)
