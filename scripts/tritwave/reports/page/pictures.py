"""Frames and layer outputs as images inside a page."""

import math
from base64 import b64encode
from io import BytesIO

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imsave
from numpy.typing import NDArray

from tritwave_sw.ir.image import Pixels
from tritwave_sw.network import Trits

COLOURS = {
    "empty": "#10141c",
    "on": "#ffb43c",
    "off": "#4aa8ff",
    "active": "#7dffb0",
    "skipped": "#dfe3ea",
}
_RGB = {name: np.array(to_rgb(colour)) for name, colour in COLOURS.items()}


def encode_data_url(png: BytesIO) -> str:
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()


def render_frame(counts: NDArray) -> str:
    return _encode_image(np.array([_RGB["empty"], _RGB["on"], _RGB["off"]])[np.sign(counts)])


def render_image(frame: Pixels) -> str:
    """Render three channels as red, green and blue, and any other count as their mean."""
    planes = frame if len(frame) == 3 else frame.mean(0, keepdims=True).repeat(3, 0)
    return _encode_image(planes.transpose(1, 2, 0) / 255)


def render_heat_map(probabilities: NDArray, colour: str) -> str:
    ramp = np.array(to_rgb(colour)) - _RGB["empty"]
    return _encode_image(_RGB["empty"] + probabilities[..., None] * ramp)


def render_activity(output: Trits, skipped: NDArray[np.bool_]) -> str:
    """Render the fraction of non-zero channels at each pixel or step.

    A multi-bit map of one pixel shows each channel's magnitude instead, in a square.
    """
    if skipped.size == 1 and (peak := np.abs(output.astype(int)).max()) > 1:
        side = math.isqrt(output.size - 1) + 1
        fraction = np.pad(np.abs(output.ravel() / peak), (0, side**2 - output.size))
        fraction = fraction.reshape(side, side, 1)
    else:
        fraction = (output != 0).mean(0).reshape(*skipped.shape, 1)
    pixels = _RGB["empty"] + fraction * (_RGB["active"] - _RGB["empty"])
    return _encode_image(np.where(skipped[..., None], _RGB["skipped"], pixels))


def _encode_image(pixels: NDArray) -> str:
    png = BytesIO()
    imsave(png, (pixels * 255).round().astype(np.uint8), format="png")
    return encode_data_url(png)
