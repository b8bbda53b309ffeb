"""Random signals of time, from which the background scenes build their motion."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EPISODE_SECONDS = 20  # the longest time range that a background scene is asked for


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_smooth_noise(rng: np.random.Generator, t: NDArray, max_hertz: float) -> NDArray:
    """A sum of sinusoids up to `max_hertz`, within -1 to 1."""
    hertz, phase = rng.uniform(0.15, 1, (4, 1)) * max_hertz, rng.random((4, 1))
    return np.sin(2 * np.pi * (hertz * t + phase)).mean(0)


def interpolate_keyframes(t: NDArray, times: ArrayLike, values: ArrayLike) -> NDArray:
    """Minimum-jerk interpolation along the first axis of `values`, at rest at every keyframe."""
    times, values = np.asarray(times), np.asarray(values)
    position = np.interp(t, times, np.arange(len(times)))
    index = np.minimum(position.astype(int), len(times) - 2)
    u = (position - index).reshape(-1, *[1] * (values.ndim - 1))
    return values[index] + (values[index + 1] - values[index]) * u**3 * (10 - 15 * u + 6 * u * u)


def sample_move_times(
    rng: np.random.Generator, move_seconds: tuple[float, float], max_hold_seconds: float
) -> NDArray:
    """The start and end times of moves that cover an episode. Time 0 is within the first move."""
    count = int(EPISODE_SECONDS / move_seconds[0]) + 2
    holds, moves = max_hold_seconds * rng.random(count) ** 2, rng.uniform(*move_seconds, count)
    times = np.stack([holds + 1e-3, moves], 1).cumsum()
    return times - times[0] - rng.uniform(-0.1, 0.7) * moves[0]


def hold_values(t: NDArray, move_times: NDArray, values: NDArray) -> NDArray:
    """Go from `values[i]` to `values[i + 1]` in move i, and hold between moves."""
    return interpolate_keyframes(t, move_times, values.repeat(2, 0)[1 : len(move_times) + 1])


def sample_moves(
    rng: np.random.Generator, t: NDArray, seconds: float, max_hold_seconds: float, size: int = 1
) -> NDArray:
    """(size, steps): moves of about `seconds` between random points within -1 to 1."""
    times = sample_move_times(rng, (0.6 * seconds, 1.4 * seconds), max_hold_seconds)
    return hold_values(t, times, rng.uniform(-1, 1, (len(times), size))).T
