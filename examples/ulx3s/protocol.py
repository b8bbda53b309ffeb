"""The serial protocol.

An event is three bytes: `OFF` or `ON`, then x and y, each below 128. `TICK` closes a frame. The
board responds to each tick with one byte after it has processed the frame: the index of the latest
class that won at least two of three consecutive inferences, or `NO_GESTURE` until one has. Send
nothing while a response is pending.
"""

from collections.abc import Iterator

import numpy as np

from tritwave_sw.clip import Clip
from tritwave_sw.errors import InputError
from tritwave_sw.frames import View, split_frames

BAUD = 1_000_000
OFF, ON, TICK = 0x80, 0x81, 0xFF
NO_GESTURE = 0xFF
VOTES = 3


def encode_frames(clip: Clip) -> Iterator[bytes]:
    """Yield each frame's events, followed by `TICK`."""
    front_end, payload = clip.network.input, b""
    if (
        clip.view != View(front_end.width, front_end.height)
        or max(front_end.width, front_end.height) > 128
    ):
        raise InputError(
            f"{clip.recording.name}: the board needs a recording of the network's "
            f"{front_end.width} x {front_end.height} pixels, at most 128 x 128"
        )
    for events, ended_frame_count in split_frames(clip.recording, front_end.fps):
        for _ in range(ended_frame_count):
            yield payload + bytes([TICK])
            payload = b""
        payload += np.stack([OFF + events.on, events.x, events.y], 1).astype(np.uint8).tobytes()
