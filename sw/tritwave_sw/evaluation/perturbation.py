"""Robustness tests: shifts a clip's events, and adds background noise to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..events import Events, Recording
from ..events.stream import CHUNK, MAX_SENSOR
from ..frames.builder import View
from ..ir.validation import require

MAX_NOISE_HZ = 1000


@dataclass(frozen=True)
class Perturbation:
    noise_hz: float = 0.0  # added events a second at each sensor pixel
    offset: tuple[int, int] = (0, 0)  # sensor pixels to the right, and down

    def __post_init__(self) -> None:
        message = f"--noise-hz must be from 0 to {MAX_NOISE_HZ}, not {self.noise_hz:g}"
        require(0 <= self.noise_hz <= MAX_NOISE_HZ, message)
        message = f"--offset must be from -{MAX_SENSOR} to {MAX_SENSOR}, not {self.offset}"
        require(max(map(abs, self.offset)) <= MAX_SENSOR, message)

    def apply(self, recording: Recording, view: View, seed: int) -> Recording:
        """Return `recording` shifted and then with noise, with the same start and duration."""
        shifted = recording
        if any(self.offset):
            shifted = replace(recording, chunks=lambda: map(self._shift_events, recording.chunks()))
        if not self.noise_hz:
            return shifted
        return replace(shifted, chunks=lambda: self._add_noise(shifted, view, seed))

    def _shift_events(self, events: Events) -> Events:
        # Negative coordinates wrap to values outside every view. Such events are not removed,
        # because their timestamps still end frames.
        right, down = np.array(self.offset).astype(np.uint16)
        return replace(events, x=events.x + right, y=events.y + down)

    def _add_noise(self, recording: Recording, view: View, seed: int) -> Iterator[Events]:
        """Merge in a Poisson process at each pixel of `view`, about `CHUNK` events at a time."""
        rng = np.random.default_rng(seed)
        events_per_us = self.noise_hz * view.width * view.height / 1e6
        start_us = recording.start_us
        for events in filter(len, recording.chunks()):
            start_us = int(events.t[0]) if start_us is None else start_us
            while len(events):
                remaining_us = max(int(events.t[-1]) - start_us, 0)
                duration_us = remaining_us
                if remaining_us * events_per_us > CHUNK:
                    duration_us = int(CHUNK / events_per_us)
                count = rng.poisson(duration_us * events_per_us)
                noise = Events(
                    start_us + rng.integers(max(duration_us, 1), size=count),
                    rng.integers(view.left, view.left + view.width, count, np.uint16),
                    rng.integers(view.top, view.top + view.height, count, np.uint16),
                    rng.random(count) < (0.5 if recording.has_polarity else 1),
                )
                start_us += duration_us
                is_last = duration_us == remaining_us
                end = len(events) if is_last else int(events.t.searchsorted(start_us))
                merged, events = Events.join([events[:end], noise]), events[end:]
                yield merged[merged.t.argsort(kind="stable")]
