"""Random input encoders for each front end, and clips that give chosen input tensors."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tritwave_hw.config import Config
from tritwave_hw.target.geometry import ceil_div
from tritwave_sw.clip import Clip, open_clip
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.images import Images
from tritwave_sw.images.clip import ImageClip, open_image_clip
from tritwave_sw.ir.image import MAX_TABLES, PIXEL_LEVELS, ImageInput
from tritwave_sw.network import FrameInput, Network

from ...cosim.options import DriveOptions
from ..random_front_end import draw_drive_options
from ..random_values import draw_choice, draw_size
from .operators import draw_range


class InputGenerator(ABC):
    @abstractmethod
    def draw_encoder(self, rng: Generator, config: Config, shrink_factor: int) -> Any:
        """Return an encoder whose sizes are at most the core's divided by `shrink_factor`."""

    @abstractmethod
    def create_clip(self, network: Network, levels: NDArray) -> Any:
        """Return a clip with a window for each of `levels`, where -1 and 1 are the extremes."""

    @abstractmethod
    def draw_options(self, rng: Generator, config: Config, clip: Any, cycles: int) -> DriveOptions:
        """Return options that trace every layer. `cycles` is an inference's worst case."""


def draw_input_shape(rng: Generator, config: Config, shrink_factor: int) -> list[int]:
    """Return channels, rows and columns. A fifth of the inputs have one pixel, as audio has."""
    limits = config.frames, config.height, config.width
    channel_count, *size = (draw_size(rng, ceil_div(limit, shrink_factor)) for limit in limits)
    return [channel_count, *([1, 1] if rng.random() < 0.2 else size)]


class EventInputGenerator(InputGenerator):
    def draw_encoder(self, rng: Generator, config: Config, shrink_factor: int) -> FrameInput:
        frame_count, height, width = draw_input_shape(rng, config, shrink_factor)
        return FrameInput(30, frame_count, frame_count, width, height, downsample=False)

    def create_clip(self, network: Network, levels: NDArray) -> Clip:
        frames = np.rint(np.concatenate(levels)).astype(np.int8)
        return open_clip(frames_as_recording(frames, network.input), network)

    def draw_options(self, rng: Generator, config: Config, clip: Clip, cycles: int) -> DriveOptions:
        ports = [port for port in config.ports if not port.startswith("dvs")] * 3
        port = draw_choice(rng, *([*ports, *["host"] * config.host_tiles] or config.ports))
        return draw_drive_options(rng, config, clip, port, cycles, int(rng.integers(1 << 30)))


class ImageInputGenerator(InputGenerator):
    def draw_encoder(self, rng: Generator, config: Config, shrink_factor: int) -> ImageInput:
        """Return tables that map the pixel levels 0, 128 and 255 to an extreme, 0 and the other."""
        channel_count, height, width = draw_input_shape(rng, config, shrink_factor)
        low, high = draw_range(rng, config.input_bits)
        table_count = channel_count if channel_count <= MAX_TABLES and rng.random() < 0.5 else 1
        values = low, np.clip(0, low, high), high
        tables = (
            np.interp(np.arange(PIXEL_LEVELS), [0, 128, 255], values[:: (-1) ** index])
            for index in range(table_count)
        )
        return ImageInput(
            channel_count, height, width, tuple(tuple(map(round, table)) for table in tables)
        )

    def create_clip(self, network: Network, levels: NDArray) -> ImageClip:
        frames = np.rint(128 + 128 * levels).clip(0, PIXEL_LEVELS - 1).astype(np.uint8)
        return open_image_clip(Images.from_frames("random frames", frames), network)

    def draw_options(
        self, rng: Generator, config: Config, clip: ImageClip, cycles: int
    ) -> DriveOptions:
        port = draw_choice(rng, "host", *config.ports, *config.ports)
        stall_seed = draw_choice(rng, None, int(rng.integers(1 << 30)))
        return DriveOptions(port, stall_seed=stall_seed, trace_range=(0, clip.frame_count))


# By `Config.frontend`.
INPUT_GENERATORS: dict[str, InputGenerator] = {
    "events": EventInputGenerator(),
    "image": ImageInputGenerator(),
}
