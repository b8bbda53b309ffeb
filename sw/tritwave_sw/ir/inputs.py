"""The interface of input encoders, their limits, and the frame input encoder."""

from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from .tensors import Pair, Shape
from .validation import require, require_integer

MAX_GRID = 4096
MAX_FPS = 1_000_000
MAX_WINDOW = 255


class InputEncoder(Protocol):
    """The settings of a front end, which computes the graph's input for each window."""

    @property
    def shape(self) -> Shape:
        """The input's channels, rows and columns."""

    @property
    def low(self) -> int:
        """The input's minimum value."""

    @property
    def high(self) -> int:
        """The input's maximum value."""

    @property
    def frames(self) -> int:
        """The number of frames in a window."""

    @property
    def stride(self) -> int:
        """The number of frames from one window to the next."""


@dataclass(frozen=True)
class FrameInput:
    """The input encoder that converts events to windows of ternary frames."""

    fps: int = 30
    frames: int = 8  # the paper's C_in: a window's frames are its channels, oldest first
    stride: int = 3  # the paper's s_win: frames from one window to the next
    width: int = 128  # of the capture grid
    height: int = 128
    downsample: bool = True
    on_sum: int = 2  # a 2 x 2 block is +1 from this sum up
    off_sum: int = -2  # and -1 from this sum down
    needs_polarity: bool = True  # false if trained for recordings without polarity too
    # The width and height to assume for a recording that states no size. None is the grid's.
    sensor: Pair | None = field(default=None, kw_only=True)

    has_time_bins: ClassVar[bool] = False  # whether a frame holds event counts instead of trits
    low: ClassVar[int] = -1
    high: ClassVar[int] = 1

    def __post_init__(self) -> None:
        limits = {
            "fps": (1, MAX_FPS),
            "frames": (1, MAX_WINDOW),
            "stride": (1, MAX_WINDOW),
            "width": (1, MAX_GRID),
            "height": (1, MAX_GRID),
            "on_sum": (1, 4),
            "off_sum": (-4, -1),
        }
        for name, (low, high) in limits.items():
            require_integer(name, getattr(self, name), low, high)
        for name in ("downsample", "needs_polarity"):
            require(type(getattr(self, name)) is bool, f"{name} must be true or false")
        if self.sensor is not None:
            is_pair = type(self.sensor) is tuple and len(self.sensor) == 2
            require(is_pair, f"sensor must be (width, height), not {self.sensor!r}")
            for size in self.sensor:
                require_integer("sensor", size, 1, MAX_GRID)
        is_odd = self.downsample and (self.width % 2 or self.height % 2)
        require(not is_odd, f"downsampling needs an even grid, not {self.width} x {self.height}")

    @property
    def shape(self) -> Shape:
        """A window's channels, rows and columns."""
        return self.frames, self.height >> self.downsample, self.width >> self.downsample
