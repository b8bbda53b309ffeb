"""Cropping and reordering a recording as a DVS132S would report it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.config import Config
from tritwave_sw.clip import Clip
from tritwave_sw.events.stream import Events, summarise_recording
from tritwave_sw.frames.builder import View, get_frame_start_us, split_frames

SENSOR_SIZE = 132, 104  # width and height
X_GROUP_COUNT = SENSOR_SIZE[1] // 2


def get_scan_indices(events: Events, config: Config) -> NDArray:
    """Return each event's index in a read-out, which is ordered by the chip's Y, X and pin."""
    x, y = events.x.astype(int), events.y.astype(int)
    pin_indices = np.argsort(config.scan_pixels)[x % 2 + y % 2 * 2]
    return (x // 2 * X_GROUP_COUNT + y // 2) * 4 + pin_indices


def convert_to_scan_order(clip: Clip, config: Config) -> Clip:
    """Sort each frame's events into read-outs, preserving all events and each grid pixel's order.

    An image of 105 to 132 rows is cropped at the top and bottom. A larger one is returned
    unchanged, and the bench rejects it.
    """
    (width, height), view, fps = SENSOR_SIZE, clip.view, clip.network.input.fps
    if max(clip.summary.max_x, clip.summary.max_y) >= width:
        return clip
    top, needs_crop = 0, clip.summary.max_y >= height
    if needs_crop:
        cropped_rows = max(view.height - height, 0) // 2 >> view.shift << view.shift
        top, offset = view.top + cropped_rows, view.offset_y
        if not view.flip_y:
            offset += cropped_rows >> view.shift
        view = replace(view, top=0, height=view.height - cropped_rows, offset_y=offset)

    def iterate_chunks() -> Iterator[Events]:
        frame = last_output_frame = 0
        for events, ended_frame_count in split_frames(clip.recording, fps):
            frame += ended_frame_count
            visible = events[(events.y >= top) & (events.y < top + height)]
            if len(visible):
                visible = replace(
                    visible, t=_get_start_times(frame, fps, len(visible)), y=visible.y - top
                )
                sort_keys = get_scan_indices(visible, config), _get_read_out_indices(visible, view)
                yield visible[np.lexsort(sort_keys)]
                last_output_frame = frame
        if last_output_frame < frame:  # an event in the last, partial frame completes the others
            corner = np.zeros(1, np.uint16)
            yield Events(_get_start_times(frame, fps, 1), corner, corner, corner == 0)

    recording = replace(clip.recording, chunks=iterate_chunks, start_us=0)
    summary = summarise_recording(recording)
    if needs_crop:
        note = (
            f"a DVS132S has {height} rows: it captures rows {top} to {top + height - 1}, with "
            f"{summary.events} of {clip.summary.events} events, and the golden model uses the same"
        )
        view = replace(view, height=view.height if view.flip_y else min(view.height, height))
        recording = replace(recording, size=SENSOR_SIZE, notes=(*recording.notes, note))
    return replace(clip, recording=recording, view=view, summary=summary)


def _get_start_times(frame: int, fps: int, count: int) -> NDArray:
    return np.full(count, get_frame_start_us(frame, fps))


def _get_read_out_indices(events: Events, view: View) -> NDArray:
    """Return each event's read-out index: the count of earlier events at its grid pixel."""
    origin_x = view.left + view.width if view.flip_x else view.left
    origin_y = view.top + view.height if view.flip_y else view.top
    x = (events.x.astype(int) - origin_x) >> view.shift
    y = (events.y.astype(int) - origin_y) >> view.shift
    pixels = x * SENSOR_SIZE[1] + y
    order = pixels.argsort(kind="stable")
    sorted_pixels = pixels[order]
    return (np.arange(len(order)) - sorted_pixels.searchsorted(sorted_pixels))[order.argsort()]
