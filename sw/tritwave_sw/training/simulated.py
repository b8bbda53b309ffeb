"""The simulated clips that a training uses."""

from dataclasses import replace
from functools import partial

from ..datasets import DataSet, LabelledClip, list_simulated_gestures
from ..events import Recording
from ..events.simulator import (
    CLASSES,
    EMPTY_SCENES,
    MOTION_SCENES,
    PEOPLE_SCENES,
    simulate,
    simulate_background,
    simulate_motion,
)
from ..network import BACKGROUND
from .recipe import Simulated, Transfer

# Scenes are repeated in proportion to how easily they are mistaken for a gesture.
_BACKGROUND_CYCLE = (
    EMPTY_SCENES + 3 * MOTION_SCENES + 4 * PEOPLE_SCENES + 6 * ("handling",) + 4 * ("flicker",)
)
# For a recipe without a `simulated` table: the clips that preserve an initial network's classes.
REPLAY = Simulated(clips=40, background_clips=10 * len(_BACKGROUND_CYCLE))


def simulate_dataset(settings: Simulated) -> DataSet:
    """Each training clip has its own subject, since subjects and rooms vary more than gestures."""
    train = []
    for seed in range(settings.clips * len(CLASSES)):
        gesture = seed % len(CLASSES)
        name = f"simulated {CLASSES[gesture]}, seed {seed}, {settings.seconds} s"
        opener = partial(_buffer_recording, partial(simulate, gesture, seed, settings.seconds))
        train.append(LabelledClip(name, CLASSES[gesture], f"seed {seed}", opener))
    test = list_simulated_gestures(settings.test_people, settings.test_seconds)
    split = f"{settings.test_people} unseen simulated people"
    return DataSet(CLASSES, tuple(train), tuple(test), split, has_own_split=True)


def simulate_backgrounds(settings: Simulated) -> tuple[LabelledClip, ...]:
    clips = []
    for seed in range(settings.background_clips or 0):
        scene = _BACKGROUND_CYCLE[seed % len(_BACKGROUND_CYCLE)]
        name = f"simulated {scene}, seed {seed}, {settings.seconds} s"
        simulator = partial(simulate_background, scene, seed, settings.seconds)
        clips.append(LabelledClip(name, BACKGROUND, None, partial(_buffer_recording, simulator)))
    return tuple(clips)


def simulate_motions(settings: Transfer) -> tuple[tuple[LabelledClip, ...], ...]:
    """Return the clips of each training-only motion."""

    def create_clip(motion: int, seed: int) -> LabelledClip:
        name = f"simulated motion {motion}, seed {seed}, {settings.seconds} s"
        simulator = partial(simulate_motion, motion, seed, 0, settings.seconds)
        return LabelledClip(name, f"motion {motion}", None, partial(_buffer_recording, simulator))

    return tuple(
        tuple(create_clip(motion, motion * settings.clips + i) for i in range(settings.clips))
        for motion in range(settings.motions)
    )


def _buffer_recording(simulator: partial[Recording]) -> Recording:
    """Simulate once and keep the events, since framing reads a recording twice."""
    recording = simulator()
    return replace(recording, chunks=list(recording.chunks()).__iter__)
