"""Frames bound to a network: the common input of the golden model and the core."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from ..clip import BaseClip
from ..errors import InputError
from ..frames.placement import Placement
from ..frames.views import ViewOptions
from ..ir.detection import Detection
from ..ir.image import ImageInput, Pixels
from ..ir.tensors import Shape
from ..network import Network
from .read import Images

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])  # of ITU-R BT.601


@dataclass(frozen=True)
class _AxisFit:
    """Maps `size` source pixels from `start` to `input_size` input pixels from `input_start`."""

    start: float
    size: float
    input_start: int
    input_size: int


@dataclass(frozen=True)
class ImageClip(BaseClip):
    """Crops, flips and scales each frame to the network's input, and keeps its aspect ratio.

    A classifier gets the centre of the frame. A detector gets all of it, between black borders.
    """

    recording: Images
    network: Network
    options: ViewOptions
    frame_count: int

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def notes(self) -> tuple[str, ...]:
        input_shape = self.network.input.shape
        other = next((shape for shape in self.recording.shapes if shape != input_shape), None)
        if other is None:
            return ()
        sizes = ("{2} x {1} x {0}".format(*shape) for shape in (other, input_shape))
        return ("frames of {} are converted to the network's {}".format(*sizes),)

    def frames(self) -> Iterator[Pixels]:
        return map(self._convert_frame, self.recording.frames())

    def get_placement(self, frame_index: int) -> Placement:
        x, y = self._fit_axes(self.recording.shapes[frame_index])
        return Placement(
            (x.start, y.start, x.size, y.size),
            (x.input_start, y.input_start, x.input_size, y.input_size),
            self.options.flip_x,
            self.options.flip_y,
        )

    def get_source_size(self, frame_index: int) -> tuple[int, int]:
        _, height, width = self.recording.shapes[frame_index]
        return width, height

    def _fit_axes(self, shape: Shape) -> tuple[_AxisFit, _AxisFit]:
        encoder = self.network.input
        left, top, width, height = self.options.crop or (0, 0, shape[2], shape[1])
        choose_scale = min if isinstance(self.network.task, Detection) else max
        scale = choose_scale(encoder.width / width, encoder.height / height)

        def fit_axis(start: int, size: int, limit: int) -> _AxisFit:
            input_size = max(min(round(size * scale), limit), 1)
            kept_size = size if round(size * scale) <= limit else limit / scale
            return _AxisFit(
                start + (size - kept_size) / 2, kept_size, (limit - input_size) // 2, input_size
            )

        return fit_axis(left, width, encoder.width), fit_axis(top, height, encoder.height)

    def _convert_frame(self, frame: Pixels) -> Pixels:
        encoder, options = self.network.input, self.options
        if _is_flattened(frame.shape, encoder):
            return frame.reshape(encoder.shape)
        if len(frame) != encoder.channels:
            frame = _convert_channels(frame, encoder.channels)
        x, y = self._fit_axes(frame.shape)
        if frame.shape != encoder.shape or options.crop:
            frame = _resize_frame(frame, x, y)
        canvas = np.zeros(encoder.shape, np.uint8)
        region = canvas[:, y.input_start :, x.input_start :][:, : y.input_size, : x.input_size]
        region[:] = frame[:, :: -1 if options.flip_y else 1, :: -1 if options.flip_x else 1]
        return canvas


def open_image_clip(
    images: Images, network: Network, options: ViewOptions | None = None
) -> ImageClip:
    """Bind `images` to `network`, or raise `InputError` if it cannot run on them."""
    encoder, options = network.input, options or ViewOptions()
    if not isinstance(encoder, ImageInput):
        raise InputError(f"{images.name}: it has 8-bit frames, and the network does not take them")
    if options.bin:
        raise InputError(f"{images.name}: --bin applies to events, and frames are scaled to fit")
    for shape in set(images.shapes):
        channel_count, height, width = shape
        is_convertible = channel_count in (1, 3, 4) and encoder.channels in (1, 3)
        if not (
            channel_count == encoder.channels or is_convertible or _is_flattened(shape, encoder)
        ):
            raise InputError(
                f"{images.name}: a frame has shape {shape} (channels, rows, columns), and the "
                f"network's input has {encoder.shape}"
            )
        left, top, crop_width, crop_height = options.crop or (0, 0, width, height)
        if not (0 <= left < left + crop_width <= width and 0 <= top < top + crop_height <= height):
            raise InputError(f"{images.name}: --crop must lie within {width} x {height} pixels")
    return ImageClip(images, network, options, len(images.shapes))


def _is_flattened(shape: Shape, encoder: ImageInput) -> bool:
    """Return whether the input is a vector with one value for each value of a frame of `shape`."""
    return prod(shape) == prod(encoder.shape) == max(encoder.shape) and shape != encoder.shape


def _convert_channels(frame: Pixels, channel_count: int) -> Pixels:
    if len(frame) == 1:
        return frame.repeat(channel_count, 0)
    if channel_count == 1:
        return np.tensordot(_LUMA_WEIGHTS, frame[:3], 1).round().astype(np.uint8)[None]
    return frame[:3]


def _resize_frame(frame: Pixels, x: _AxisFit, y: _AxisFit) -> Pixels:
    from PIL import Image

    size, box = (x.input_size, y.input_size), (x.start, y.start, x.start + x.size, y.start + y.size)
    planes = (Image.fromarray(plane) for plane in frame)
    return np.array([plane.resize(size, Image.Resampling.BILINEAR, box) for plane in planes])
