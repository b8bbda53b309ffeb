"""Expected values for the binning of events into frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.clip import Clip
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import get_frame_start_us, split_frames


def count_ignored_events(clip: Clip) -> int:
    """Return the number of events that fall outside the clip's view or the network's input."""
    view, encoder = clip.view, clip.network.input

    def is_in_range(offsets: NDArray, size: int, flip: bool, grid_size: int) -> NDArray:
        coordinates = size - 1 - offsets if flip else offsets
        return (offsets >= 0) & (offsets < size) & (coordinates >> view.shift < grid_size)

    grid_width, grid_height = encoder.width - view.offset_x, encoder.height - view.offset_y
    count = 0
    for events, _ in split_frames(clip.recording, encoder.fps):
        x_valid = is_in_range(events.x.astype(int) - view.left, view.width, view.flip_x, grid_width)
        y_valid = is_in_range(
            events.y.astype(int) - view.top, view.height, view.flip_y, grid_height
        )
        count += int((~(x_valid & y_valid)).sum())
    return count


def rebin_clip(clip: Clip, event_counts_at_ticks: Sequence[int]) -> Clip:
    """Return `clip` retimed so that frame k ends after `event_counts_at_ticks[k]` events."""
    fps, boundaries = clip.network.input.fps, np.array(event_counts_at_ticks, np.int64)

    def iterate_chunks() -> Iterator[Events]:
        event_count = 0
        for events, _ in split_frames(clip.recording, fps):
            frame_indices = boundaries.searchsorted(event_count + np.arange(len(events)), "right")
            yield replace(events, t=get_frame_start_us(frame_indices, fps))
            event_count += len(events)
        # An extra event in the last, partial frame completes all earlier frames.
        yield replace(events[-1:], t=get_frame_start_us(np.array([len(boundaries)]), fps))

    recording = replace(clip.recording, chunks=iterate_chunks, start_us=0)
    return replace(clip, recording=recording, frame_count=len(boundaries))
