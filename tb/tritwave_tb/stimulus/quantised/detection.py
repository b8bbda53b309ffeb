"""Random cores with the detection head. Each depends only on its seed."""

from dataclasses import replace
from typing import Any

from numpy.random import default_rng

from tritwave_hw.config import Config
from tritwave_sw.ir.detection import CLASS_CHANNELS, MAX_BOXES

from ..random_values import draw_count
from .configs import COMPLETE_CORE, draw_quantised_config

_ARRAY: dict[str, Any] = {"units": 10, "slice_channels": 10, "classes": 10}
# The first seeds have each front end, the largest frames, and the extremes of the list.
_CORNERS: list[dict[str, Any]] = [
    {"boxes": 5, "frontend": "image", "ram_ports": 1},
    {"boxes": MAX_BOXES, "width": 320, "height": 3, "frames": 2},
    {"boxes": 1, "units": 5, "slice_channels": 5, "classes": 5, "width": 2, "height": 320},
]


def draw_detection_config(seed: int) -> Config:
    """Return a configuration small enough to build in seconds."""
    if seed < len(_CORNERS):
        return replace(COMPLETE_CORE, **_ARRAY | _CORNERS[seed])
    rng, config = default_rng([seed, 12]), draw_quantised_config(100 + seed)
    channel_count = len(CLASS_CHANNELS) * draw_count(rng, 3) + int(rng.integers(2))
    units = max(config.units, channel_count)
    return replace(
        config,
        units=units,
        slice_channels=units,
        classes=channel_count,
        scale_words=config.scale_words + 4 * units,
        boxes=draw_count(rng, 20),
        output_words=0,
    )
