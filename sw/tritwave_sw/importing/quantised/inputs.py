"""The input encoder of an imported model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from math import isfinite, isqrt, prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.image import MAX_CHANNELS, MAX_SIDE, PIXEL_LEVELS, ImageInput
from ...ir.validation import require
from ...network import FrameInput, Shape
from ..geometry import make_indices
from ..graph import QUANTISERS, WEIGHTED, Node

DEFAULT_PIXEL_RANGE = 0, 1


@dataclass(frozen=True)
class InputOptions:
    """What the ONNX file does not state about the model's input."""

    frames: FrameInput = field(default_factory=FrameInput)  # its sizes are replaced by the model's
    kind: Literal["events", "image"] | None = None  # None selects by the model's first nodes
    shape: Shape | None = None  # the (channels, rows, columns) of a flat input
    # The model's input for pixel 0 and for pixel 255: one pair, or one for each channel.
    pixel_range: Sequence[float] | None = None

    def __post_init__(self) -> None:
        require(self.kind in (None, "events", "image"), "the input must be 'events' or 'image'")
        if self.shape is not None:
            is_valid = len(self.shape) == 3 and min(self.shape) > 0
            require(is_valid, f"the input shape must be 3 positive sizes, not {self.shape}")
        if (values := self.pixel_range) is not None:
            require(self.kind != "events", "a pixel range applies to images, not to events")
            is_valid = len(values) > 0 and len(values) % 2 == 0 and all(map(isfinite, values))
            require(is_valid, f"the pixel range must be pairs of finite numbers, not {values}")

    @property
    def requires_image(self) -> bool:
        return self.kind == "image" or self.pixel_range is not None

    def create_frame_input(self, shape: Shape) -> FrameInput:
        factor = 1 + self.frames.downsample
        frames, height, width = shape
        return replace(self.frames, frames=frames, height=height * factor, width=width * factor)


@dataclass(frozen=True)
class ModelInput:
    """The model's input is `gain * x + offset` in each channel, for trits or pixels x."""

    encoder: FrameInput | ImageInput
    window_count: int
    indices: NDArray  # of the model's input values in (windows, channels, rows, columns), from 1
    gain: NDArray
    offset: NDArray
    is_row: bool = False  # the steps of a 1-D model are the columns of one image

    def compute_values(self, windows: NDArray) -> NDArray:
        values = windows * self.gain[:, None, None] + self.offset[:, None, None]
        return values.take(self.indices - 1)


def describe_input(shape: Shape, nodes: Sequence[Node], options: InputOptions) -> ModelInput:
    is_sequence = len(shape) == 3 and any(_get_delay(node) is not None for node in nodes)
    is_row = is_sequence and options.kind != "events" and _is_non_causal(nodes)
    indices = make_indices(shape)
    window_shape: Shape
    if is_row:
        require(
            shape[2] <= MAX_SIDE,
            f"its input has {shape[2]} steps, and the limit is {MAX_SIDE} unless its 1-D "
            "convolutions are causal",
        )
        window_shape = shape[1], 1, shape[2]
    elif is_sequence:
        require(shape[0] == 1, f"its batch is {shape[0]}: export with a batch of 1")
        window_shape, indices = (shape[1], 1, 1), make_indices(shape[::-1]).T
    elif len(shape) == 2:
        window_shape = options.shape or _guess_image_shape(shape[1])
        require(
            prod(window_shape) == shape[1],
            f"its input has {shape[1]} values, and the input shape is {window_shape}",
        )
    else:
        window_shape = (1, *shape[1:])[-3:]
    require(
        options.shape in (None, window_shape),
        f"its input has the shape {window_shape}, not {options.shape}",
    )
    window_count, ones = prod(shape) // prod(window_shape), np.ones(window_shape[0])
    is_image = options.requires_image or (options.kind is None and not _takes_trits(shape, nodes))
    if not is_image:
        encoder = options.create_frame_input(window_shape)
        return ModelInput(encoder, window_count, indices, ones, 0 * ones)
    first, last = np.reshape(options.pixel_range or DEFAULT_PIXEL_RANGE, (-1, 2)).T
    require(
        len(first) in (1, len(ones)),
        f"the pixel range has {len(first)} pairs, and the input has {len(ones)} channels",
    )
    channels, height, width = window_shape
    image = ImageInput(channels, height, width, fps=options.frames.fps)
    gain = ones * (last - first) / (PIXEL_LEVELS - 1)
    return ModelInput(image, window_count, indices, gain, ones * first, is_row)


def _get_delay(node: Node) -> int | None:
    """Return the steps from the first to the last tap of a 1-D convolution, or else None."""
    weights = node.get_constant(1) if node.op_type == "Conv" else None
    if weights is None or weights.ndim != 3:
        return None
    return (weights.shape[2] - 1) * node.attributes.get("dilations", [1])[0]


def _is_non_causal(nodes: Sequence[Node]) -> bool:
    """Return whether a 1-D model has kernels of several steps, and none has causal padding."""
    has_causal_padding = any(
        node.op_type == "Pad" or 0 < (_get_delay(node) or 0) <= node.attributes.get("pads", [0])[0]
        for node in nodes
    )
    has_kernel = any(
        _get_delay(node) or node.op_type in ("AveragePool", "MaxPool") for node in nodes
    )
    return has_kernel and not has_causal_padding


def _guess_image_shape(size: int) -> Shape:
    """Return a square image of 1 or 3 channels if there is one, or else a vector."""
    for channels in (1, 3):
        side = isqrt(size // channels)
        if channels * side * side == size:
            return channels, side, side
    if size > MAX_CHANNELS:
        raise InputError(f"its input is {size} flat values: give their shape with --input-shape")
    return size, 1, 1


def _takes_trits(shape: Shape, nodes: Sequence[Node]) -> bool:
    """Return whether the nodes before the first weights keep -1, 0 and +1, at 2 bits at most.

    Without an input quantiser, one or three channels are an image's.
    """
    prefix = list(takewhile(lambda n: n.op_type not in WEIGHTED and len(n.data_inputs) == 1, nodes))
    has_quantiser = any(node.op_type in QUANTISERS for node in prefix)
    if len(shape) < 4 or (len(shape) == 4 and shape[1] in (1, 3) and not has_quantiser):
        return False
    values = {nodes[0].data_inputs[0]: [np.full(shape, value, float) for value in (-1, 0, 1)]}
    for node in prefix:
        bit_width = node.get_constant(3) if node.op_type in ("Quant", "IntQuant") else None
        if bit_width is not None and np.any(bit_width > 2):
            return False
        values[node.output] = [node(each) for each in values[node.data_inputs[0]]]
    *_, (negative, zero, positive) = values.values()
    return bool(positive.any() and not zero.any() and np.allclose(negative, -positive))
