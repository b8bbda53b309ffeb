"""The in-memory representation of an event stream."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .read_log import ReadLog

MAX_SENSOR = 4096  # the core's coordinates have 12 bits
CHUNK = 1 << 16  # events that a reader decodes at a time


@dataclass(frozen=True)
class Events:
    """A chunk of events in time order. The origin is the top left of the upright image."""

    t: NDArray[np.int64]  # microseconds
    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    on: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: slice | NDArray) -> Events:
        return Events(self.t[index], self.x[index], self.y[index], self.on[index])

    @staticmethod
    def join(chunks: Iterable[Events]) -> Events:
        empty = Events(*(np.zeros(0, dtype) for dtype in ("i8", "u2", "u2", "?")))
        fields = ((chunk.t, chunk.x, chunk.y, chunk.on) for chunk in list(chunks) or [empty])
        return Events(*map(np.concatenate, zip(*fields, strict=True)))


@dataclass(frozen=True)
class Recording:
    """An event stream that can be iterated any number of times, one chunk at a time."""

    name: str
    chunks: Callable[[], Iterator[Events]]
    size: tuple[int, int] | None = None  # the sensor's width and height, if known
    has_polarity: bool = True  # if False, every event is ON
    start_us: int | None = None  # a labelled clip's start; else frames start at the first event
    notes: tuple[str, ...] = ()  # the reader's assumptions, for display
    format: str = ""
    get_read_log: Callable[[], ReadLog] = ReadLog  # of the last complete iteration of `chunks`


@dataclass(frozen=True)
class Summary:
    """Statistics of one complete pass over a recording."""

    events: int = 0
    on_events: int = 0
    first_us: int = 0
    last_us: int = 0
    max_x: int = 0
    max_y: int = 0
    discarded_events: int = 0  # invalid events, which the reader dropped
    skipped_records: int = 0  # valid records that are not used, such as triggers and IMU samples
    notes: tuple[str, ...] = ()  # both counts by reason, for display

    def add_events(self, events: Events) -> Summary:
        """Return the statistics after one more chunk, which must not be empty."""
        return Summary(
            self.events + len(events),
            self.on_events + int(np.count_nonzero(events.on)),
            self.first_us if self.events else int(events.t[0]),
            int(events.t[-1]),
            max(self.max_x, int(events.x.max())),
            max(self.max_y, int(events.y.max())),
        )


def summarise_recording(recording: Recording) -> Summary:
    """Read a recording to its end, which also raises any error in its file."""
    summary = reduce(Summary.add_events, filter(len, recording.chunks()), Summary())
    return finish_summary(recording, summary)


def finish_summary(recording: Recording, summary: Summary) -> Summary:
    """Add the reader's counts to the `summary` of a complete pass, and refuse an empty one."""
    log = recording.get_read_log()
    notes = log.format_notes(summary.events)
    if not summary.events:
        raise InputError("; ".join((f"{recording.name}: the recording contains no events", *notes)))
    dropped_count, skipped_count = log.dropped.total(), log.skipped.total()
    return replace(
        summary, discarded_events=dropped_count, skipped_records=skipped_count, notes=notes
    )
