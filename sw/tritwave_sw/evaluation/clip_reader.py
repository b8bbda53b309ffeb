"""Opens a labelled clip as a stream of frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..clip import check_encoder, check_length, list_notes, scan_recording
from ..datasets import LabelledClip
from ..events import Events, Recording, Summary
from ..frames.builder import View, build_frames
from ..frames.views import ViewOptions
from ..network import Network
from .inference import Streaming
from .perturbation import Perturbation

_MAX_BUFFERED_EVENTS = 1 << 20
_ONE_EVENT = Events(*(np.zeros(1, dtype) for dtype in ("i8", "u2", "u2", "?")))


@dataclass(frozen=True)
class ClipReader:
    network: Network | Streaming
    options: ViewOptions | None = None
    perturbation: Perturbation | None = None

    def read_frames(
        self, labelled: LabelledClip, seed: int
    ) -> tuple[Iterator[NDArray], tuple[str, ...]]:
        """Return the clip's frames and its notes. `seed` is that of the added noise."""
        recording = labelled.open()
        if recording.size and not recording.format:
            # A simulated recording needs no validation pass, and its view depends only on its size.
            scanned = replace(recording, chunks=[_ONE_EVENT].__iter__)
        else:
            scanned = recording = _buffer_events(recording)
        encoder = self.network.input
        view, summary, _ = self._scan_recording(scanned)
        notes = list_notes(scanned, summary, view, encoder)
        if self.perturbation:
            recording = self.perturbation.apply(recording, view, seed)
        return build_frames(recording, encoder, view), notes

    def check_duration(self, labelled: LabelledClip) -> None:
        """Raise `InputError` if the clip is too short for one inference."""
        recording = labelled.open()
        _, summary, frame_count = self._scan_recording(recording)
        check_length(recording, summary, frame_count, self.network.input, self.network.span)

    def _scan_recording(self, recording: Recording) -> tuple[View, Summary, int]:
        check_encoder(recording, self.network.input)
        return scan_recording(recording, self.network.input, self.options or ViewOptions())


def _buffer_events(recording: Recording) -> Recording:
    """Hold a short recording in memory, so that its two passes decode it once."""
    chunks: list[Events] = []
    event_count = 0
    for events in recording.chunks():
        chunks.append(events)
        if (event_count := event_count + len(events)) > _MAX_BUFFERED_EVENTS:
            return recording
    return replace(recording, chunks=chunks.__iter__)
