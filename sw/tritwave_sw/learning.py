"""Adding, extending and deleting a network's learned classes by name."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .clip import Clip, open_clip
from .datasets.labelled import normalise_label
from .errors import InputError
from .events import Recording
from .frames.views import ViewOptions
from .ir.prototypes import MAX_OFFSET
from .network import BACKGROUND, Network, Sums
from .reference import golden
from .reference.prototypes import PrototypeTable

# Maps a network, a table index and the examples to that entry's new prototype and count.
EntryLearner = Callable[[Network, int, Sequence[Clip]], tuple[Sums, int]]
_CALIBRATION_QUANTILE = 0.9  # the share of the examples' windows that the first class must win


def learn_class(
    network: Network,
    name: str,
    recordings: Sequence[Recording],
    options: ViewOptions | None = None,
) -> Network:
    """Return `network` with the learned class `name` added or extended.

    Each recording is one example. One without an active window raises `InputError`.
    """
    clips = [open_clip(recording, network, options) for recording in recordings]
    return learn_from_clips(network, name, clips, learn_entry)


def learn_from_clips(
    network: Network, name: str, clips: Sequence[Clip], learner: EntryLearner
) -> Network:
    """Like `learn_class`, with the prototype computed by `learner`."""
    if not clips:
        raise InputError(f"class `{name}` needs at least one recording to learn from")
    names = list(network.learned_classes)
    index = _find_entry(network, name)
    if index is None:
        _check_new_name(name)
        index = len(names)
        names.append(name)
    table = PrototypeTable(network, len(names))
    table.load_entry(index, *learner(network, index, clips))
    result = table.export_network(names)
    return result if network.stored_learning else _calibrate_offset(result, clips)


def _calibrate_offset(network: Network, clips: Sequence[Clip]) -> Network:
    """Replace an estimated offset by the lowest with which the one learned class wins `clips`."""
    learning, rejection = network.learning, network.rejection
    deficits = [
        step.scores[:-1].max() - step.scores[-1]
        for clip in clips
        for step in golden.run(network, clip.frames())
        if step.scores is not None and step.activity >= max(rejection.min_activity, 1)
    ]
    deficit = int(np.quantile(deficits, _CALIBRATION_QUANTILE, method="higher"))
    offset = learning.offset + deficit + max(rejection.min_margin, 1)
    return replace(
        network, stored_learning=replace(learning, offset=min(max(offset, 0), MAX_OFFSET))
    )


def learn_entry(network: Network, index: int, clips: Sequence[Clip]) -> tuple[Sums, int]:
    """The golden model's `EntryLearner`."""
    table = PrototypeTable(network, len(network.learned_classes) + 1)
    for clip in clips:
        table.start_example(index, clip.frame_count)  # which no number of windows exceeds
        for _ in golden.run(network, clip.frames(), table):
            pass
        table.end_example()
        if table.no_activity:
            raise InputError(
                f"{clip.recording.name}: no window has an activity of at least "
                f"{max(network.rejection.min_activity, 1)} (--min-activity)"
            )
    return table.read_entry(index)


def delete_class(network: Network, name: str) -> Network:
    """Return `network` without the learned class `name`. Later classes' indices fall by one."""
    index = _find_entry(network, name)
    if index is None:
        names = ", ".join(network.learned_classes) or "none"
        raise InputError(f"the network has no learned class `{name}`; it has: {names}")
    table = PrototypeTable(network)
    table.delete_entry(index)
    return table.export_network(network.learned_classes)


def _find_entry(network: Network, name: str) -> int | None:
    """Return the table index of the class that `name` matches as a data set's label would."""
    keys = list(map(normalise_label, network.classes))
    if (key := normalise_label(name)) not in keys:
        return None
    class_index = network.classes.index(name) if name in network.classes else keys.index(key)
    if class_index < len(network.built_in_classes):
        raise InputError(
            f"`{network.classes[class_index]}` is a built-in class, which only `train` can change"
        )
    return class_index - len(network.built_in_classes)


def _check_new_name(name: str) -> None:
    if not normalise_label(name) or not name.isprintable() or "," in name:
        raise InputError(f"a class name must be printable text without a comma, not {name!r}")
    if name.casefold().partition("/")[0] == BACKGROUND:
        raise InputError(
            f"`{name}` names scenes without a gesture, so it cannot be a learned class"
        )
