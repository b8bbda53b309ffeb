"""Simulated gestures and background scenes as labelled clips."""

from collections.abc import Sequence
from functools import partial

from ..events.simulator import BACKGROUND_SCENES, CLASSES, simulate, simulate_background
from ..network import BACKGROUND
from .labelled import LabelledClip

UNSEEN_SEED = 1 << 40  # training uses only smaller seeds


def list_simulated_gestures(
    people: int, seconds: float = 2.0, first_seed: int = UNSEEN_SEED
) -> list[LabelledClip]:
    """Every gesture by each of `people` subjects."""
    return [
        LabelledClip(
            f"simulated {label}, seed {seed}",
            label,
            f"seed {seed}",
            partial(simulate, gesture, seed, seconds),
            f"simulated {label}, seed {seed}, {seconds} s",
        )
        for seed in range(first_seed, first_seed + people)
        for gesture, label in enumerate(CLASSES)
    ]


def list_simulated_backgrounds(
    count: int,
    seconds: float = 2.0,
    first_seed: int = UNSEEN_SEED,
    scenes: Sequence[str] = BACKGROUND_SCENES,
) -> list[LabelledClip]:
    """`count` clips of each of `scenes`, in rotation, with consecutive seeds from `first_seed`."""
    return [
        LabelledClip(
            f"simulated {scene}, seed {seed}",
            BACKGROUND,
            f"seed {seed}",
            partial(simulate_background, scene, seed, seconds),
            f"simulated {scene}, seed {seed}, {seconds} s",
        )
        for seed, scene in enumerate(list(scenes) * count, first_seed)
    ]
