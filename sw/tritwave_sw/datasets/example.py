"""Default recordings, for commands that are given none."""

from collections.abc import Sequence
from dataclasses import replace

from ..events import Recording
from ..support.environment import get_data_directory
from .download import DEFAULT_DIRECTORY, IBM, TONIC
from .labelled import LabelledClip
from .layouts import open_dataset
from .simulated import list_simulated_gestures

_MAX_CLIPS = 22  # two subjects' gestures


def open_example_recording() -> tuple[Recording, str]:
    """Return a real gesture if one is available, else a simulated one, and its description."""
    if clips := _find_real_clips():
        return _open_clip(clips[0]), f"a real recording of {clips[0].label}"
    clip = next(clip for clip in list_simulated_gestures(1) if clip.label == "right_hand_wave")
    return clip.open(), f"a simulated {clip.label} (`tritwave data` fetches real recordings)"


def open_example_recordings() -> tuple[list[Recording], str]:
    """Return several gestures, and a description that says whether they are real."""
    clips = (real := _find_real_clips()) or list_simulated_gestures(1)
    return [
        _open_clip(clip) for clip in clips
    ], f"{len(clips)} {'real' if real else 'simulated'} clips"


def _open_clip(clip: LabelledClip) -> Recording:
    return replace(clip.open(), size=(128, 128))  # a DVS128's, which not every file states


def _find_real_clips() -> Sequence[LabelledClip]:
    samples = get_data_directory()
    if samples and (samples / "gesture").is_dir():
        return open_dataset(samples / "gesture", held_out=0).clips[:_MAX_CLIPS]
    if any((DEFAULT_DIRECTORY / archive.directory).is_dir() for archive in (*TONIC, IBM)):
        data = open_dataset(DEFAULT_DIRECTORY)
        return (data.test or data.train)[:_MAX_CLIPS]
    return ()
