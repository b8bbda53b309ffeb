"""Drives 8-bit frames into the stream port, or into the register `pixels`."""

import random
from collections.abc import Coroutine
from typing import Any

import numpy as np

from tritwave_hw.target.image_input import PIXEL
from tritwave_sw.ir.image import Pixels

from ...bfm.stream import StreamSource
from ..monitors import monitor_rising_edges
from ..vector_run import VectorRun
from .images import read_frames
from .interface import SourceDriver


class ImageDriver(SourceDriver):
    """Sends each frame as soon as the core accepts it."""

    def __init__(self, run: VectorRun, settings: dict[str, Any]) -> None:
        super().__init__(run, settings)
        self._sent_pixel_count = 0

    async def drive_stimulus(self) -> None:
        run, seed = self.run, self.run.options.stall_seed
        delays = None if seed is None else random.Random(seed)
        await run.driver.start(run.header.encoder)
        for frame in read_frames(run.directory):
            self._sent_pixel_count += frame.size
            if run.options.port == "host":
                await run.prepare_frame_end()
                await run.driver.write_image(frame)
            else:
                await self._stream_frame(StreamSource(run.dut, delays), frame)

    @property
    def progress(self) -> tuple[int, int]:
        return int(self.run.dut.event_count.value), self.run.frame_count

    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        return [monitor_rising_edges(self.run.dut.frame_tick, self.run.handle_frame_end)]

    def get_counts(self) -> dict[str, int]:
        return {"sent": self._sent_pixel_count}

    async def _stream_frame(self, source: StreamSource, frame: Pixels) -> None:
        """Send all but the last pixel during the previous inference, against back-pressure."""
        words = frame.transpose(1, 2, 0).ravel().astype(np.uint32)
        words[0] |= 1 << PIXEL["first"].offset
        await source.send_words(words[:-1])
        await self.run.prepare_frame_end()
        await source.send_words(words[-1:])
