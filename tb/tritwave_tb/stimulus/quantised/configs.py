"""Random cores with the quantised operators. Each depends only on its seed."""

from dataclasses import replace
from typing import Any

from numpy.random import default_rng

from tritwave_hw.config import Config

from ..random_values import draw_choice, draw_count, draw_near_maximum

# A small core with every quantised feature at its full width.
COMPLETE_CORE = Config(
    units=4,
    slices=1,
    slice_channels=4,
    patch_size=1,
    spread=False,
    skip=False,
    ports=("stream",),
    sum_bits=24,
    channels=10,
    layers=7,
    classes=6,
    steps=2,
    frames=4,
    width=8,
    height=8,
    weight_words=1500,
    map_words=2000,
    scale_words=64,
    activation_bits=9,
    input_bits=9,
    weight_digits=6,
    residual_bits=24,
    depthwise=True,
    pooling=True,
    upsampling=True,
    history=7,
    states=4,
    state_words=400,
    state_channels=24,
)
_FEATURES = "depthwise", "pooling", "upsampling"
# The first seeds take the features and the widths to their limits.
_CORNERS: list[dict[str, Any]] = [
    {},
    {"frontend": "image", "frames": 9, "skip_empty": False, "ram_ports": 1, "output_words": 256},
    dict.fromkeys(_FEATURES, False)
    | dict.fromkeys(("weight_digits", "multiplier_bits", "history"), 1)
    | dict.fromkeys(("units", "slice_channels", "frames", "activation_bits"), 2)
    | {"bias_bits": 2, "output_bits": 2, "sum_bits": 8, "residual_bits": 0, "states": 0},
    {"frontend": "image", "width": 1, "height": 1, "frames": 70, "channels": 70, "classes": 40}
    | {"history": 65, "scale_words": 400, "state_channels": 150, "weight_words": 6000},
    {"frontend": "image", "width": 320, "height": 2, "frames": 1, "channels": 3, "sum_bits": 32},
    {"units": 10, "slice_channels": 10, "classes": 10, "boxes": 5, "output_bits": 15},
]


def draw_quantised_config(seed: int) -> Config:
    """Return a configuration small enough to build in seconds."""
    if seed < len(_CORNERS):
        return replace(COMPLETE_CORE, **_CORNERS[seed])
    rng = default_rng([seed, 9])

    def draw_flag(probability: float) -> bool:
        return bool(rng.random() < probability)

    def draw_width(minimum: int, maximum: int) -> int:
        return minimum - 1 + draw_count(rng, maximum - minimum + 1)

    units, has_events = draw_choice(rng, 2, 3, 4, 5, 8, 16), seed % 2 == 0
    return replace(
        COMPLETE_CORE,
        frontend="events" if has_events else "image",
        units=units,
        slice_channels=units,
        channels=1 + draw_count(rng, 3 * units),
        layers=draw_width(3, 9),
        classes=1 + draw_count(rng, 16),
        frames=draw_count(rng, units if has_events else 2 * units),
        width=draw_width(2, 13),
        height=draw_width(2, 13),
        sum_bits=draw_choice(rng, 12, 16, 20, 26),
        max_offset=draw_choice(rng, None, 7, 12),
        weight_words=int(rng.integers(200, 2500)),
        map_words=int(rng.integers(100, 2500)),
        scale_words=int(rng.integers(8 * units, 30 * units)),
        pack_weights=draw_flag(0.7),
        activation_bits=draw_width(2, 9),
        input_bits=draw_width(2, 9),
        weight_digits=draw_count(rng, 6),
        multiplier_bits=draw_width(3, 15),
        bias_bits=draw_width(8, 32),
        residual_bits=draw_count(rng, 24) * draw_flag(0.75),
        output_words=400 * (seed % 4 >= 2),
        output_bits=draw_width(6, 24),
        **{name: draw_flag(0.7) for name in _FEATURES},  # type: ignore[arg-type]
        history=draw_count(rng, 17),
        states=draw_near_maximum(rng, 4) * draw_flag(0.7),
        state_words=int(rng.integers(20, 600)),
        state_channels=int(rng.integers(2 * units, 8 * units)),
        state_bits=draw_choice(rng, 16, draw_width(9, 16)),
        state_weight_bits=draw_width(2, 8),
        ram_ports=draw_choice(rng, 1, 2),
        accumulators=draw_choice(rng, 1, 2, 4),
        clock_gating=draw_flag(0.8),
        skip_empty=draw_flag(0.6),
        bus=draw_choice(rng, "apb", "wishbone", "axi4lite"),
        separate_clocks=draw_flag(0.25),
        dft=seed % 4 == 1,
        memory_test=seed % 5 == 2,
        power_gating=seed % 3 == 2,
    )
