"""Random choices that favour boundary values."""

from numpy.random import Generator


def draw_choice[T](rng: Generator, *choices: T) -> T:
    return choices[rng.integers(len(choices))]


def draw_count(rng: Generator, maximum: int) -> int:
    """Return a value from 1 to `maximum`, often one of those two."""
    return draw_choice(rng, 1, maximum, maximum, *rng.integers(1, maximum + 1, 5).tolist())


def draw_size(rng: Generator, maximum: int) -> int:
    """As `draw_count`, but less often 1, which masks errors in earlier layers."""
    if rng.random() < 0.4:
        return draw_count(rng, maximum)
    return max(draw_count(rng, maximum), draw_count(rng, maximum))


def draw_near_maximum(rng: Generator, maximum: int) -> int:
    """Return a value from 1 to `maximum`, which is `maximum` in over half of the draws."""
    return min(int(rng.integers(2 * maximum)) + 1, maximum)
