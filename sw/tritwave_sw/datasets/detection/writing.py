"""Writing simulated scenes as a data set in Prophesee's layout."""

import json
from pathlib import Path

from tqdm import tqdm

from ...events import Recording
from ...events.simulator import BOX_CLASSES, SIZE
from ...events.stream import Events
from ...events.writers import write_with_faery
from ...support.outputs import OutputFiles
from ..simulated import UNSEEN_SEED
from .dataset import Sample
from .prophesee import CLASS_NAMES_FILE, LABEL_SUFFIX, RECORDING_TAG, write_prophesee_labels
from .simulated import VALIDATION_SEED, list_simulated_scenes

_FIRST_SEEDS = {"train": 0, "val": VALIDATION_SEED, "test": UNSEEN_SEED}
_TRAIN_PER_TEST = 5


def write_simulated_scenes(directory: Path, count: int, outputs: OutputFiles) -> dict[str, int]:
    """Write `count` training scenes, and a fifth as many in the others. Return the counts."""
    counts = dict.fromkeys(_FIRST_SEEDS, -(-count // _TRAIN_PER_TEST)) | {"train": count}
    scenes = {
        split: list_simulated_scenes(counts[split], first_seed=seed)
        for split, seed in _FIRST_SEEDS.items()
    }
    outputs.check_location(directory / CLASS_NAMES_FILE)
    with outputs.write(directory / CLASS_NAMES_FILE) as path:
        path.write_text(json.dumps(dict(enumerate(BOX_CLASSES))) + "\n")
    for split, samples in scenes.items():
        with outputs.write_directory(directory / split) as staging_directory:
            progress = tqdm(samples, f"simulating {split}", unit="scene", disable=None, leave=False)
            for index, sample in enumerate(progress):
                _write_scene(staging_directory / f"{split}_{index:06}", sample)
            names = {path.name for path in staging_directory.iterdir()}
        for path in outputs.list_previous(directory / split):
            if path.name not in names:  # of an earlier run with a larger count
                outputs.remove(path)
    return counts


def _write_scene(stem: Path, sample: Sample) -> None:
    recording, labels = sample.open()
    assert isinstance(recording, Recording)
    events = Events.join(recording.chunks())
    events.t[0] = 0  # a file's frames start at its first event, and the labels' at 0
    write_with_faery(Path(f"{stem}{RECORDING_TAG}.dat"), events, (SIZE, SIZE))
    write_prophesee_labels(Path(f"{stem}{LABEL_SUFFIX}"), labels.boxes, labels.times_us)
