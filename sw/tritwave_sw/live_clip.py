"""A live stream bound to a network. Unlike a `Clip`, it is read once and not scanned first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .clip import Clip, check_encoder, check_length, count_frames
from .events import Events, Recording
from .events.stream import CHUNK, Summary, finish_summary
from .frames.views import (
    MAX_STRAY_SHARE,
    ViewOptions,
    adapt_view_options,
    choose_view,
    get_assumed_size,
)
from .network import Network
from .reference.decision import Decision


class LiveClip:
    """Applies the checks of `open_clip` while the events arrive. `clip` can be read once."""

    def __init__(self, recording: Recording, network: Network, options: ViewOptions) -> None:
        check_encoder(recording, network.input)
        self._recording, self._options = recording, options
        self._summary, self._stray_count = Summary(), 0
        view = choose_view(
            recording, self._summary, network.input, adapt_view_options(options, network)
        )
        self._clip = Clip(replace(recording, chunks=self._read_chunks), network, view, Summary(), 0)

    @property
    def clip(self) -> Clip:
        """The stream, with the time of its first event once that has arrived."""
        return replace(self._clip, summary=Summary(first_us=self._summary.first_us))

    @property
    def network(self) -> Network:
        return self.clip.network

    @property
    def notes(self) -> tuple[str, ...]:
        """The assumptions made in reading the stream."""
        return self.clip.notes

    @property
    def final_notes(self) -> tuple[str, ...]:
        """The records that were not used. Complete once `golden_decisions` has ended."""
        if not self._stray_count:
            return self._summary.notes
        note = f"dropped {self._stray_count:,} events: outside the assumed sensor (--sensor)"
        return *self._summary.notes, note

    def golden_decisions(self) -> Iterator[Decision]:
        """Yield each window's decision as soon as the window is complete."""
        return self.clip.golden_decisions()

    def _read_chunks(self) -> Iterator[Events]:
        recording = self._recording
        for events in filter(len, recording.chunks()):
            self._summary = self._summary.add_events(events)
            self._count_strays(events)
            self._check_strays(max(self._summary.events, CHUNK))
            yield events
        self._summary = finish_summary(recording, self._summary)
        self._check_strays(self._summary.events)
        frame_count = count_frames(recording, self._summary, self.network.input)
        check_length(recording, self._summary, frame_count, self.network.input, self.network.span)

    def _count_strays(self, events: Events) -> None:
        if not (self._recording.size or self._options.crop):
            width, height = get_assumed_size(self.network.input, self._options)
            self._stray_count += int(np.count_nonzero((events.x >= width) | (events.y >= height)))

    def _check_strays(self, event_count: int) -> None:
        """Raise the error of a file that needs `--sensor`, if too many events are strays."""
        if self._stray_count > MAX_STRAY_SHARE * event_count:
            choose_view(self._recording, self._summary, self.network.input, self._options)
