"""Sorts clips into gestures of a network's classes and negatives."""

import difflib
import re
from collections.abc import Sequence
from pathlib import PurePath

from ..datasets import LabelledClip, find_class_index
from ..errors import InputError
from ..network import BACKGROUND, Network
from .inference import Streaming, get_rejection

_MIN_SIMILARITY = 0.8  # `difflib`'s ratio, from which a label counts as a misspelt class name


def resolve_labels(
    network: Network | Streaming, clips: Sequence[LabelledClip]
) -> tuple[dict[str, int | None], list[str]]:
    """Return each label's class index (None for a negative), and the labels that are unknown.

    Raise `InputError` if an unknown label is a misspelt class name, or if all labels are unknown.
    """
    if not clips:
        raise InputError("there are no clips to evaluate")
    classes, background = network.classes, get_rejection(network).background
    indices: dict[str, int | None] = {}
    unknown: dict[str, InputError] = {}
    for clip in clips:
        if clip.label in indices:
            continue
        indices[clip.label] = None
        if clip.label.casefold().partition("/")[0] == BACKGROUND:
            continue
        try:
            index = find_class_index(classes, clip)
        except InputError as error:
            unknown[clip.label] = error
        else:
            indices[clip.label] = None if classes[index] == background else index
    hint = f"recordings without a gesture go in a directory `{BACKGROUND}`"
    # A simulated scene's label has a slash, and says nothing about the user's directories.
    if unknown and all(label in unknown or "/" in label for label in indices):
        raise InputError(f"{next(iter(unknown.values()))} ({hint})")
    absent = [name for index, name in enumerate(classes) if index not in indices.values()]
    for label in unknown:
        for name in absent:
            if name not in (background, BACKGROUND) and _is_misspelling(label, name):
                message = f"the network has no class `{label}`: did you mean `{name}`?"
                raise InputError(f"{message} ({hint})")
    return indices, list(unknown)


def get_scene_name(clip: LabelledClip) -> str:
    """Return the name under which a negative is reported: its label and any subdirectories."""
    directories = PurePath(clip.name).parent.parts
    starts = [index for index, name in enumerate(directories) if name == clip.label]
    return "/".join(directories[starts[-1] :]) if starts else clip.label


def _is_misspelling(label: str, class_name: str) -> bool:
    if re.findall(r"\d+", label) != re.findall(r"\d+", class_name):
        return False
    first, second = (re.sub(r"[\W_]", "", name.casefold()) for name in (label, class_name))
    return difflib.SequenceMatcher(None, first, second).ratio() >= _MIN_SIMILARITY
