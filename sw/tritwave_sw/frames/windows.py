"""A recording as the inputs of a model that reads the input of one inference at a time."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..clip import scan_recording
from ..events import Recording
from ..ir.inputs import InputEncoder
from ..network import FrameInput, Trits
from .builder import build_frames
from .views import ViewOptions


def windows(
    recording: Recording, stage: FrameInput, steps: int = 1, options: ViewOptions | None = None
) -> Iterator[Trits]:
    """Yield each inference's input, shaped (steps, frames, rows, columns), oldest first."""
    view, _, _ = scan_recording(recording, stage, options or ViewOptions())
    yield from group_windows(build_frames(recording, stage, view), stage, steps)


def group_windows(frames: Iterable[NDArray], stage: InputEncoder, steps: int) -> Iterator[NDArray]:
    """Yield the `frames` of each run of `steps` consecutive windows."""
    frame_indices = np.arange(steps)[:, None] * stage.stride + np.arange(stage.frames)
    span = int(frame_indices.max()) + 1
    recent: deque[Trits] = deque(maxlen=span)
    for count, frame in enumerate(frames, 1):
        recent.append(frame)
        if count >= span and not (count - span) % stage.stride:
            yield np.stack(recent)[frame_indices]
