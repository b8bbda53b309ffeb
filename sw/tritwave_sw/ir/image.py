"""The input encoder for 8-bit frames."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from .inputs import MAX_FPS, InputEncoder
from .schema import Schema, map_keys
from .tensors import Shape
from .validation import require, require_integer

MAX_SIDE = 320
MAX_CHANNELS = 4096
MAX_TABLES = 3
MAX_VALUES = (1 << 24) - 1  # of a frame
PIXEL_LEVELS = 256
MIN_VALUE, MAX_VALUE = -128, 255
IDENTITY_TABLE = tuple(range(PIXEL_LEVELS))

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class ImageInput(InputEncoder):
    """Maps each frame of 8-bit pixels, shaped (channels, height, width), to one input tensor.

    The value of pixel `p` in channel `c` is `tables[c][p]`. A single table serves every channel.
    A table represents any normalisation and input quantiser exactly.
    """

    channels: int
    height: int
    width: int
    tables: tuple[tuple[int, ...], ...] = field(default=(IDENTITY_TABLE,), repr=False)
    fps: int = 30  # the source's nominal rate, for timestamps, the clock check and power

    frames: ClassVar[int] = 1  # in a window
    stride: ClassVar[int] = 1  # frames from one window to the next

    def __post_init__(self) -> None:
        require_integer("channels", self.channels, 1, MAX_CHANNELS)
        require_integer("height", self.height, 1, MAX_SIDE)
        require_integer("width", self.width, 1, MAX_SIDE)
        require_integer("fps", self.fps, 1, MAX_FPS)
        value_count = self.channels * self.height * self.width
        require_integer("channels x height x width", value_count, 1, MAX_VALUES)
        counts = {1, self.channels} if self.channels <= MAX_TABLES else {1}
        require(
            type(self.tables) is tuple and len(self.tables) in counts,
            f"tables must hold one table, or one for each of at most {MAX_TABLES} channels",
        )
        for table in self.tables:
            is_complete = type(table) is tuple and len(table) == PIXEL_LEVELS
            require(is_complete, f"a table must have {PIXEL_LEVELS} values")
            for value in table:
                require_integer("a table's value", value, MIN_VALUE, MAX_VALUE)

    @property
    def shape(self) -> Shape:
        return self.channels, self.height, self.width

    @property
    def low(self) -> int:
        return min(map(min, self.tables))

    @property
    def high(self) -> int:
        return max(map(max, self.tables))


IMAGE_SCHEMA = Schema("image", map_keys("channels", "height", "width", "tables", "fps"))
