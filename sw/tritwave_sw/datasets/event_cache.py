"""Clips' events on the capture grid, on disk, for the input stages that count events."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..clip import scan_recording
from ..errors import InputError
from ..frames.builder import build_grid_tables, get_frame_start_us
from ..frames.counts import Binned
from ..frames.views import ViewOptions
from ..network import FrameInput
from ..support.cache import cache_files
from ..support.files import write_atomically
from .cache_key import generate_keys
from .labelled import LabelledClip

# A file is 64-bit words: the events, then the polarity flag, the duration in us and the event
# count. An event packs its time, pixel and polarity, time first, so words sort by time.
_TIME_SHIFT = 25
_FOOTER_WORDS = 3


@dataclass(frozen=True)
class CachedEvents:
    """One clip. A slice of its time bins is read from disk."""

    path: Path
    stage: FrameInput
    has_polarity: bool
    duration_us: int

    def __len__(self) -> int:
        return self.duration_us * self.stage.fps // 1_000_000

    def __getitem__(self, bins: slice) -> Binned:
        start, stop, _ = bins.indices(len(self))
        stage, words = self.stage, np.asarray(np.memmap(self.path, np.int64, "r"))[:-_FOOTER_WORDS]
        edges_us = get_frame_start_us(np.arange(start, stop + 1), stage.fps)
        edges = words.searchsorted(edges_us << _TIME_SHIFT)
        words = words[edges[0] : edges[-1]] & (1 << _TIME_SHIFT) - 1
        bin_indices = np.arange(stop - start).repeat(np.diff(edges))
        shape = stop - start, stage.height, stage.width
        return Binned(shape, bin_indices, words >> 1, (words & 1).astype(bool))


def load_cached_events(
    clips: Iterable[LabelledClip], stage: FrameInput, options: ViewOptions | None = None
) -> list[CachedEvents]:
    """Return each clip's events, from the cache."""
    progress = tqdm(clips, "reading", unit="clip", disable=None, leave=False)
    options = options or ViewOptions()
    keys = generate_keys(progress, stage.width, stage.height, stage.sensor, options)
    return cache_files("events", keys, partial(_load_or_build, stage, options))


def _load_or_build(
    stage: FrameInput, options: ViewOptions, clip: LabelledClip, path: Path
) -> CachedEvents:
    if (cached := _load(path, stage)) is None:
        _write(path, clip, stage, options)
        cached = _load(path, stage)
    assert cached is not None
    return cached


def _write(path: Path, clip: LabelledClip, stage: FrameInput, options: ViewOptions) -> None:
    recording = clip.open()
    view, summary, _ = scan_recording(recording, stage, options)
    start = summary.first_us if recording.start_us is None else recording.start_us
    if (duration_us := max(summary.last_us - start, 0)) >> 63 - _TIME_SHIFT:
        raise InputError(f"{clip.name}: the clip is longer than three days (see --time-unit)")
    rows, columns = build_grid_tables(stage, view)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for events in recording.chunks():
            x, y = columns.take(events.x, mode="clip"), rows.take(events.y, mode="clip")
            words = events.t - start << _TIME_SHIFT | y * stage.width + x << 1 | events.on
            file.write(words[(events.t >= start) & (x < stage.width) & (y < stage.height)].data)
        file.write(np.array([recording.has_polarity, duration_us, file.tell() // 8], np.int64).data)


def _load(path: Path, stage: FrameInput) -> CachedEvents | None:
    count, remainder = (
        divmod(path.stat().st_size - 8 * _FOOTER_WORDS, 8) if path.exists() else (-1, 0)
    )
    if count < 0 or remainder:
        return None
    has_polarity, duration_us, stored_count = np.fromfile(path, np.int64, offset=8 * count).tolist()
    return (
        CachedEvents(path, stage, bool(has_polarity), duration_us)
        if stored_count == count
        else None
    )
