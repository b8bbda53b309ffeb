"""Labelled recordings: finding them, splitting them by subject, and caching their frames."""

from .cache import Grids, load_cached_grids
from .example import open_example_recording, open_example_recordings
from .labelled import DataSet, LabelledClip, find_class_index
from .layouts import find_background_clips, open_dataset
from .simulated import list_simulated_backgrounds, list_simulated_gestures

__all__ = [
    "DataSet",
    "Grids",
    "LabelledClip",
    "find_background_clips",
    "find_class_index",
    "list_simulated_backgrounds",
    "list_simulated_gestures",
    "load_cached_grids",
    "open_dataset",
    "open_example_recording",
    "open_example_recordings",
]
