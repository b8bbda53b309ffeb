"""Events to ternary frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..events.stream import Events, Recording
from ..ir.polynomial import CountInput, PolynomialInput
from ..ir.registry import get_handler
from ..network import FrameInput, Trits


@dataclass(frozen=True)
class View:
    """The mapping from sensor pixels to the capture grid: crop, flip, bin, then offset.

    Events outside the crop, or that map outside the grid, are discarded.
    """

    width: int  # of the crop, in sensor pixels
    height: int
    left: int = 0
    top: int = 0
    flip_x: bool = False
    flip_y: bool = False
    shift: int = 0  # 2**shift sensor pixels a side make one grid pixel
    offset_x: int = 0  # the position of the crop's corner, in grid pixels
    offset_y: int = 0


def get_frame_start_us[Count: (int, NDArray)](frame: Count, fps: int) -> Count:
    """Return the first integer microsecond of `frame`, from the start of frame 0."""
    return -(-frame * 1_000_000 // fps)


def split_frames(recording: Recording, fps: int) -> Iterator[tuple[Events, int]]:
    """Yield runs of events within one frame, each with the number of frames that end before it.

    Readers sort their events. An event that is still out of order counts in the frame that is
    open when it arrives, as in the core.
    """
    start, current, is_open = recording.start_us, 0, False
    for events in filter(len, recording.chunks()):
        clock = np.maximum.accumulate(events.t)
        start = int(clock[0]) if start is None else start
        position = 0 if is_open else int(clock.searchsorted(start))
        while position < len(events):
            frame = max((int(clock[position]) - start) * fps // 1_000_000, current)
            next_frame_us = start + get_frame_start_us(frame + 1, fps)
            end = int(clock.searchsorted(next_frame_us))
            yield events[position:end], frame - current
            position, current, is_open = end, frame, True


def build_grids(recording: Recording, encoder: FrameInput, view: View) -> Iterator[Trits]:
    """Yield each complete frame's capture grid, (height, width). A pixel keeps its last event."""
    grid = np.zeros((encoder.height + 1, encoder.width + 1), np.int8)
    for pixels, on, ended_count in _split_grid_indices(recording, encoder, view, 0):
        for _ in range(ended_count):
            yield grid[:-1, :-1].copy()
            grid.fill(0)
        grid.put(pixels, on.view(np.int8) * 2 - 1)


def build_counts(recording: Recording, encoder: FrameInput, view: View) -> Iterator[NDArray]:
    """Yield every complete time bin's counts of OFF and of ON events, (2, rows, columns)."""
    shape = 2, encoder.shape[1] + 1, encoder.shape[2] + 1
    counts = np.zeros(shape, np.int64)
    for pixels, on, ended_count in _split_grid_indices(
        recording, encoder, view, encoder.downsample
    ):
        for _ in range(ended_count):
            yield counts[:, :-1, :-1]
            counts = np.zeros(shape, np.int64)
        np.add.at(counts.ravel(), pixels + on * counts[0].size, 1)


def _build_clipped_bins(
    recording: Recording, encoder: PolynomialInput, view: View
) -> Iterator[Trits]:
    """Yield every complete time bin's clipped counts, (rows, columns)."""
    for counts in build_counts(recording, encoder, view):
        off, on = np.minimum(counts, encoder.clip).astype(np.int8)
        yield on + encoder.off_weight * off


def _build_ternary_frames(recording: Recording, encoder: FrameInput, view: View) -> Iterator[Trits]:
    return (downsample(grid, encoder) for grid in build_grids(recording, encoder, view))


FRAME_BUILDERS: dict[type[FrameInput], Callable[[Recording, Any, View], Iterator[NDArray]]] = {
    FrameInput: _build_ternary_frames,
    PolynomialInput: _build_clipped_bins,
    CountInput: build_counts,
}


def build_frames(recording: Recording, encoder: FrameInput, view: View) -> Iterator[Trits]:
    """Yield every complete frame or time bin, in the form that the input encoder reads."""
    return get_handler(FRAME_BUILDERS, encoder, "the frame builder")(recording, encoder, view)


def downsample(grids: Trits, encoder: FrameInput) -> Trits:
    """Capture grids (..., height, width) to frames: threshold the sum of each 2 x 2 block."""
    if not encoder.downsample:
        return grids.copy()
    rows = grids[..., 0::2, :] + grids[..., 1::2, :]
    sums = rows[..., 0::2] + rows[..., 1::2]
    return (sums >= encoder.on_sum).view(np.int8) - (sums <= encoder.off_sum).view(np.int8)


def frames_as_recording(frames: Trits, encoder: FrameInput) -> Recording:
    """Return events that reproduce `frames`, which is any ternary (count, rows, columns) array."""
    grids = frames.repeat(1 + encoder.downsample, 1).repeat(1 + encoder.downsample, 2)
    closing = np.zeros_like(grids[:1])
    closing[0, 0, 0] = 1  # an event in the frame that stays open
    grids = np.concatenate([grids, closing])
    frame, y, x = grids.nonzero()
    t = get_frame_start_us(frame, encoder.fps)
    events = Events(t, x.astype(np.uint16), y.astype(np.uint16), grids[frame, y, x] > 0)
    return Recording("frames", lambda: iter([events]), (encoder.width, encoder.height), start_us=0)


def build_grid_tables(encoder: FrameInput, view: View) -> tuple[NDArray, NDArray]:
    """Return lookup tables from sensor y and x to grid row and column.

    A discarded coordinate maps to the grid's size. The last entry also covers larger coordinates.
    """
    return (
        _build_axis_table(
            view.top, view.height, view.flip_y, view.shift, view.offset_y, encoder.height
        ),
        _build_axis_table(
            view.left, view.width, view.flip_x, view.shift, view.offset_x, encoder.width
        ),
    )


def _split_grid_indices(
    recording: Recording, encoder: FrameInput, view: View, downsample_shift: int
) -> Iterator[tuple[NDArray, NDArray, int]]:
    """As `split_frames`, with each event as its polarity and its index in a grid.

    The grid has one more row and column, for the events that the view discards.
    """
    row, column = build_grid_tables(encoder, view)
    column, row = (
        column >> downsample_shift,
        (row >> downsample_shift) * ((encoder.width >> downsample_shift) + 1),
    )
    for events, ended_count in split_frames(recording, encoder.fps):
        yield (
            row.take(events.y, mode="clip") + column.take(events.x, mode="clip"),
            events.on,
            ended_count,
        )


def _build_axis_table(
    start: int, size: int, flip: bool, shift: int, offset: int, limit: int
) -> NDArray:
    """Return a table from sensor to grid coordinate, with `limit` for discarded ones."""
    relative = np.arange(start + size + 1) - start
    mapped = ((size - 1 - relative if flip else relative) >> shift) + offset
    return np.where((relative >= 0) & (relative < size) & (mapped < limit), mapped, limit)
