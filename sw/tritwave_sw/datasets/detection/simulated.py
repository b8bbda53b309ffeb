"""Simulated scenes with boxes, as samples."""

from collections.abc import Sequence
from functools import partial

from ...errors import InputError
from ...events import Recording
from ...events.simulator import BOX_CLASSES, simulate_detection_scene
from ..simulated import UNSEEN_SEED
from .dataset import Sample
from .label_file import LabelFile

VALIDATION_SEED = UNSEEN_SEED // 2  # training uses only smaller seeds
TEST_SECONDS = 0.5
MAX_SCENES = 1_000_000
_SCENE_CYCLE = 8 * ("gesture",) + 10 * ("people",) + ("objects", "sensor_noise")


def list_simulated_scenes(
    count: int,
    seconds: float = TEST_SECONDS,
    first_seed: int = UNSEEN_SEED,
    classes: tuple[str, ...] = BOX_CLASSES,
    scenes: Sequence[str] | None = None,
) -> tuple[Sample, ...]:
    """`count` of `scenes` in rotation, with consecutive seeds and the labels of `classes`."""
    if not 0 <= count <= MAX_SCENES:
        raise InputError(f"the number of scenes must be at most {MAX_SCENES:,}, not {count}")
    if not set(classes) & set(BOX_CLASSES):
        raise InputError(f"the simulator labels {', '.join(BOX_CLASSES)}, not {', '.join(classes)}")
    cycle = scenes or _SCENE_CYCLE
    samples = []
    for index in range(count):
        scene, seed = cycle[index % len(cycle)], first_seed + index
        name = f"simulated {scene}, seed {seed}"
        opener = partial(_open_scene, scene, seed, seconds, classes)
        samples.append(Sample(name, opener, f"{name}, {seconds} s, {classes}"))
    return tuple(samples)


def _open_scene(
    scene: str, seed: int, seconds: float, classes: tuple[str, ...]
) -> tuple[Recording, LabelFile]:
    recording, labels = simulate_detection_scene(scene, seed, seconds)
    indices = {i: classes.index(name) for i, name in enumerate(BOX_CLASSES) if name in classes}
    return recording, LabelFile(labels.boxes, times_us=labels.times_us).renumber_classes(indices)
