"""The stimulus of a recording: its events, or its frames for the host to write."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.config import Config
from tritwave_hw.driver import Mode, setting_words
from tritwave_hw.rtl.frontends.sensor.ports import ADDRESS_LIMITS
from tritwave_sw.clip import Clip
from tritwave_sw.errors import InputError
from tritwave_sw.events.stream import MAX_SENSOR, Events
from tritwave_sw.frames.builder import split_frames
from tritwave_sw.network import Trits

from ..binning import count_ignored_events, rebin_clip
from ..options import DriveOptions
from .interface import Source


class EventSource(Source):
    driver_name = "event_driver:EventDriver"

    def validate_options(self, options: DriveOptions, clip: Clip, config: Config) -> None:
        port = options.port
        if port not in (*config.ports, "host"):
            raise InputError(
                f"the core has no {port} port: add it to `ports`, which is {list(config.ports)}"
            )
        width, height = ADDRESS_LIMITS.get(port, (MAX_SENSOR, MAX_SENSOR))
        max_x, max_y = clip.summary.max_x, clip.summary.max_y
        if max_x >= width or max_y >= height:
            raise InputError(
                f"{clip.recording.name}: events reach x = {max_x} and y = {max_y}, beyond the "
                f"{port.upper()} port's {width} x {height} pixels: use the stream port"
            )
        if port == "host" and clip.network.input.has_time_bins:
            raise InputError("the host port writes frames, but a polynomial input requires events")
        setting_words(config, clip.network.input, clip.view, Mode(options.clock_hz, port != "host"))

    def write_stimulus(self, directory: Path, clip: Clip, options: DriveOptions) -> dict[str, Any]:
        with (directory / "stimulus").open("wb") as file:
            for array in _encode_stimulus(clip, options.port):
                np.save(file, array)
        return asdict(clip.view)

    def get_driven_clip(
        self, clip: Clip, options: DriveOptions, logged: Mapping[str, list]
    ) -> Clip:
        return rebin_clip(clip, logged["tick"]) if options.uses_timer else clip

    def get_expected_counts(self, clip: Clip, counts: Mapping[str, Any]) -> dict[str, int]:
        ignored_count = count_ignored_events(clip) if counts["sent"] else 0
        return {"events": counts["sent"], "lost": 0, "ignored": ignored_count}


def read_stimulus(directory: Path) -> Iterator[Events | Trits | None]:
    """Yield event batches or frames for the host to write, and `None` at each frame's end."""
    with (directory / "stimulus").open("rb") as file:
        while file.peek(1):
            array = np.load(file)
            if array.ndim == 0:
                yield from (None for _ in range(array))
            elif array.dtype == np.int8:
                yield array
            else:
                x, y, on = array.T
                yield Events(np.zeros(len(array), np.int64), x, y, on == 1)


def _encode_stimulus(clip: Clip, port: str) -> Iterator[NDArray]:
    """Yield int8 frames or (x, y, on) event rows. A scalar is a count of frames that end."""
    if port == "host":
        for frame in clip.frames():
            yield frame
            yield np.array(1)
        return
    for events, ended_frame_count in split_frames(clip.recording, clip.network.input.fps):
        yield np.array(ended_frame_count)
        yield np.stack([events.x, events.y, events.on], 1)
