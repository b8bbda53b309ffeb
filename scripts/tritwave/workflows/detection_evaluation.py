"""Selecting samples and evaluating a detector on them."""

from collections.abc import Sequence

from tritwave_sw.datasets.detection.dataset import Sample
from tritwave_sw.datasets.detection.layout import open_detection_set
from tritwave_sw.datasets.detection.simulated import list_simulated_scenes
from tritwave_sw.errors import InputError
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import Network

from .evaluation import ClipSources


def collect_samples(
    network: Network, sources: ClipSources, label_names: Sequence[str] | None
) -> tuple[Sequence[Sample], list[str]]:
    """Return the samples, and their description followed by any notes."""
    if (count := sources.simulated_subjects) is not None:
        if count < 1:
            raise InputError(f"--simulated must be at least 1, not {count}")
        if sources.split or sources.held_out is not None or label_names:
            raise InputError("--split, --held-out and --label-names need a directory")
        samples = list_simulated_scenes(count, classes=network.classes, scenes=sources.scenes)
        return samples, [f"{count} unseen simulated scenes"]
    if (directory := sources.directory) is None:
        raise InputError("give a directory or --simulated COUNT")
    if sources.scenes:
        raise InputError("--scenes needs --simulated COUNT")
    has_held_out = sources.held_out is not None
    held_out = 0.2 if sources.held_out is None else sources.held_out
    takes_images = isinstance(network.input, ImageInput)
    data = open_detection_set(
        directory, sources.read_options, held_out, network.classes, label_names, takes_images
    )
    if has_held_out and data.has_own_split:
        raise InputError(
            f"{directory}: the data set has its own split, so --held-out does not apply"
        )
    split = sources.split or ("test" if has_held_out or data.has_own_split else "all")
    samples, description = {
        "test": (data.test, data.test_description),
        "validation": (data.validation, "its validation split"),
        "train": (data.train, "its training files"),
        "all": (data.samples, "every file"),
    }[split]
    if not samples:
        raise InputError(f"{directory}: the data set has no {split} files (see --split)")
    return samples, [f"{directory}, {description}", *data.notes]
