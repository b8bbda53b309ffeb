"""The topology of a float TENN, the baseline for the ternary networks. No core runs it."""

from dataclasses import dataclass
from typing import Literal

from ...errors import InputError
from ...ir.polynomial import CountInput
from ...network import FrameInput
from ...support.tensor_file import TensorFormat
from ..topology import require_within

FORMAT = TensorFormat("a float network", "tritwave_float", 1, "torch")
GROUPS = 4  # of the group norms
Family = Literal["chebyshev", "legendre", "jacobi"]


@dataclass(frozen=True)
class FloatTopology:
    """The defaults are Pei and Coenen's network for gestures."""

    # Each block's output channel counts: temporal convolution, then spatial convolution.
    blocks: tuple[tuple[int, int], ...] = ((8, 16), (32, 48), (64, 80), (96, 112), (128, 256))
    full: int = 2  # the number of leading blocks that are not depthwise separable
    kernel_ms: int = 100
    family: Family = "jacobi"
    degree: int = 4
    hidden: int = 256  # of the head

    def __post_init__(self) -> None:
        if not 0 < len(self.blocks) <= 12:
            raise InputError("there must be from 1 to 12 `blocks`")
        require_within(self, blocks=(1, 1024), full=(0, len(self.blocks)), hidden=(1, 4096))
        require_within(self, kernel_ms=(1, 60_000), degree=(0, 32))
        if any(temporal % GROUPS for temporal, _ in self.blocks):
            raise InputError(f"each of the `blocks` must begin with a multiple of {GROUPS}")

    def build_skeleton(self, encoder: FrameInput, classes: tuple[str, ...]) -> FloatNetwork:
        """Uses only the grid, `fps` and `needs_polarity` of `encoder`."""
        grid = encoder.width, encoder.height, encoder.downsample
        counts = CountInput(encoder.fps, 1, 1, *grid, needs_polarity=encoder.needs_polarity)
        return FloatNetwork(counts, self, classes)


@dataclass(frozen=True)
class FloatNetwork:
    """A float network without its weights. It has one output per time bin."""

    input: CountInput
    topology: FloatTopology
    classes: tuple[str, ...]
    description: str = ""
    vectors = 1

    def __post_init__(self) -> None:
        ms, fps = self.topology.kernel_ms, self.input.fps
        if ms * fps % 1000 or self.taps > 1000:
            raise InputError(
                f"a kernel of {ms} ms must be a whole number of time bins, up to 1000, "
                f"and at {fps} fps it is {ms * fps / 1000:g}"
            )

    @property
    def taps(self) -> int:
        return self.topology.kernel_ms * self.input.fps // 1000

    @property
    def span(self) -> int:
        return len(self.topology.blocks) * (self.taps - 1) + 1

    @property
    def steps(self) -> int:
        return self.span
