"""Random cores, and random events and settings for them. Each depends only on its seed."""

from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.random import Generator, default_rng

from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.map_heads import has_map_head
from tritwave_hw.config import Config, Port
from tritwave_hw.rtl.frontends.sensor.ports import ADDRESS_LIMITS
from tritwave_hw.target.geometry import ceil_div
from tritwave_sw.clip import Clip
from tritwave_sw.events.stream import MAX_SENSOR, Events, Recording, summarise_recording
from tritwave_sw.frames.builder import View, get_frame_start_us
from tritwave_sw.network import FrameInput, Network

from ..cosim.runner import Case
from .audio import draw_audio_case
from .quantised.cases import draw_quantised_case
from .random_front_end import draw_drive_options, draw_front_end
from .random_learning import draw_learned_classes
from .random_networks import calibrate_network, random_network
from .random_rejection import draw_rejection, insert_idle_frames
from .random_values import draw_choice, draw_count

# Full frames give the largest sums, and sparse ones test the boundaries of skipped regions.
Scene = Literal["full", "patches", "sparse"]
_MAX_LATENCY_CYCLES = 20_000  # cycles to the first result, beyond which another network is drawn

# The first seeds take the dimensions to their limits.
_CORNERS: list[dict[str, Any]] = [
    dict.fromkeys(("units", "slices", "slice_channels", "channels", "classes", "steps"), 1)
    | dict.fromkeys(("frames", "width", "height", "layers", "weight_words", "map_words"), 1)
    | {"sum_bits": 4},
    {"width": 256, "height": 3, "map_words": 300},
    {"width": 3, "height": 256, "map_words": 300},
    {"layers": 64, "classes": 256, "weight_words": 2000},
    {"steps": 255, "width": 4, "height": 4, "frames": 1, "map_words": 500, "weight_words": 2000},
    {"channels": 1024, "width": 3, "height": 3, "map_words": 1000, "weight_words": 4000},
    {"slices": 1, "slice_channels": 64, "frames": 64, "units": 2, "width": 5, "height": 5},
    {"slices": 8, "slice_channels": 32, "units": 256, "channels": 256, "weight_words": 24},
]

# The order decides which ports a seed draws.
_EVENT_PORTS: tuple[Port, ...] = ("stream", "dvs128", "dvs132s", "evt2")


def random_config(seed: int) -> Config:
    """Return a configuration small enough to build in seconds."""
    rng = default_rng([seed, 0])
    slices, slice_channels = draw_choice(rng, 1, 2, 4, 8, 8), draw_choice(rng, 1, 1, 1, 2, 2, 3, 5)
    lanes, draw_flag = slices * slice_channels, lambda probability: bool(rng.random() < probability)
    # SPI is too slow for the images of the corners.
    buses: Any = ["apb", "apb" if seed < len(_CORNERS) else "spi", "wishbone", "axi4lite"]
    config = Config(
        units=draw_count(rng, min(lanes, 12)),
        slices=slices,
        slice_channels=slice_channels,
        spread=draw_flag(0.8),
        skip=draw_flag(0.8),
        fine_skip=seed % 3 != 2,
        channels=1 + draw_count(rng, 3 * lanes),
        layers=draw_choice(rng, 2, 3, 4, 5, 6, 7, 8, 9, 9, 12),
        classes=1 + draw_count(rng, 16),
        steps=draw_count(rng, 9),
        frames=draw_count(rng, min(lanes, 9)),
        width=int(rng.integers(3, 34)),
        height=int(rng.integers(3, 34)),
        sum_bits=draw_choice(rng, 8, 12, 16, 24),
        weight_words=int(rng.integers(40, 400)),
        map_words=int(rng.integers(4, 100)),
        pack_weights=draw_flag(0.7),
        clock_gating=draw_flag(0.8),
        ports=tuple(port for port in _EVENT_PORTS if draw_flag(0.85 if port == "stream" else 0.5)),
        bus=(bus := buses[int(len(buses) * rng.random())]),
        separate_clocks=draw_flag(0.4),
        export=draw_flag(0.3) and bus != "spi",
        scan_period_us=0,
        scan_restart_us=1,
        dft=seed % 2 == 1,
        memory_test=seed % 5 == 2,
        power_gating=seed % 3 == 2,
    )
    if seed < len(_CORNERS):
        return replace(config, **_CORNERS[seed])
    config = _draw_area_options(default_rng([seed, 3]), config, is_serial=seed % 3 == 0)
    config = draw_front_end(config, seed)
    if seed % 5 < 2:
        config = replace(config, learned_classes=1 + seed % 7, embedding_bits=6 + seed % 6)
    if seed % 4:
        return config
    tenn = {"taps": 1 + draw_count(rng, 8), "bins": draw_count(rng, 12) * bool(config.ports)}
    tenn |= {"degree": draw_count(rng, 5) - 1, "clip": draw_count(rng, 15), "map_words": 200}
    return replace(config, **tenn)  # type: ignore[arg-type]


def _draw_area_options(rng: Generator, config: Config, is_serial: bool) -> Config:
    """Draw the options that make a core smaller. With `is_serial`, it reads one pixel a cycle."""
    max_offset = draw_choice(rng, None, 3, 7, 12) if is_serial else draw_choice(rng, None, None, 15)
    config = replace(config, ram_ports=draw_choice(rng, 1, 2), max_offset=max_offset)
    config = replace(config, accumulators=draw_choice(rng, 1, 2, 4, 4))
    if not is_serial:
        return config
    units = draw_choice(rng, 1, 2, 3, 5, 6, 8)
    return replace(
        config,
        patch_size=1,
        slices=1,
        spread=False,
        skip=False,
        units=units,
        slice_channels=units,
        channels=1 + draw_count(rng, 3 * units),
        frames=min(config.frames, units),
        width=min(config.width, 16),
        height=min(config.height, 16),
        weight_words=int(rng.integers(40, 1500)),
        map_words=int(rng.integers(20, 600)),
    )


def random_periods(config: Config, seed: int) -> dict[str, int]:
    """Return unrelated clock periods. The sensor clock's follows from `sensor_hz`."""
    clk, bus_clk = (2 * default_rng([seed, 2]).integers(4_000, 30_000, 2)).tolist()
    sensor_clk = 2 * ceil_div(10**12, 2 * config.sensor_hz)
    clk = clk if config.separate_clocks else sensor_clk
    return {"clk": clk, "sensor_clk": sensor_clk, "bus_clk": bus_clk}


def random_case(config: Config, seed: int, inferences: int = 4) -> Case:
    """Return a network and a clip, driven through a random port, with every layer traced."""
    if config.frontend == "audio":
        return draw_audio_case(config, seed, inferences)
    can_run_ternary = config.runs_ternary and not has_map_head(config)
    if config.is_quantised and not (can_run_ternary and seed % 5 == 4):
        return draw_quantised_case(config, seed, inferences)
    rng = default_rng([seed, 1])
    saturate = rng.random() < 0.1
    port = "host" if saturate else draw_choice(rng, "host", *config.ports, *["stream"] * 5)
    port = port if port in config.ports else "host" if config.host_tiles else config.ports[0]
    scene: Scene = "full" if saturate else "sparse" if rng.random() < 0.15 else "patches"
    inferences = {"full": min(inferences, 4), "sparse": 3 * inferences}.get(scene, inferences)
    for _ in range(4):
        clip = _draw_clip(rng, config, port, inferences, scene)
        program = compile_network(clip.network, config)
        cycles = program.worst_cycles
        varies = len({tuple(scores) for scores in islice(clip.golden_scores(), 6)}) > 1
        skips = any(layer["skip"] for layer in program.descriptors)
        useful = {"full": True, "sparse": skips}.get(scene, varies)
        if useful and cycles * clip.network.steps < _MAX_LATENCY_CYCLES:
            break

    options = draw_drive_options(rng, config, clip, port, cycles, seed)
    if rng.random() < 0.4:
        clip = insert_idle_frames(rng, clip)
    return Case(draw_rejection(rng, draw_learned_classes(rng, clip, config)), options)


def create_clip(events: Events, network: Network, frames: int) -> Clip:
    """Return a clip of `events`, which start at time 0 and lie on the network's grid."""
    recording = Recording("a random clip", lambda: iter([events]), start_us=0)
    view = View(network.input.width, network.input.height)
    return Clip(recording, network, view, summarise_recording(recording), frames)


def _draw_clip(rng: Generator, config: Config, port: str, inferences: int, scene: Scene) -> Clip:
    saturate = scene == "full"
    network = random_network(
        rng, replace(config, bins=0) if port == "host" else config, dense=saturate
    )
    encoder, (width, height) = network.input, ADDRESS_LIMITS.get(port, (MAX_SENSOR, MAX_SENSOR))
    view = View(encoder.width, encoder.height)
    side = min(width, height, 1 << config.sensor_bits)
    view = _draw_view(rng, encoder, side) if scene == "patches" else view
    frames = network.span + (inferences - 1) * encoder.stride
    # Events take most of the time of a long clip, and far more at the pin-level ports.
    max_events = 12 if port.startswith("dvs") else 2000 if inferences <= 4 else 100
    generate_frame = {
        "full": lambda index: _create_full_frame(encoder, index),
        "patches": lambda index: _draw_patch_frame(rng, encoder, view, index, max_events),
        "sparse": lambda index: _draw_sparse_frame(rng, encoder, index),
    }[scene]
    events = Events.join(
        [*map(generate_frame, range(frames)), _create_closing_event(frames, encoder)]
    )
    events = replace(events, x=events.x % width, y=events.y % height)
    clip = replace(create_clip(events, network, frames), view=view)
    return replace(
        clip, network=calibrate_network(rng, network, list(clip.frames()), saturate=saturate)
    )


def _create_full_frame(encoder: FrameInput, index: int) -> Events:
    """Return an ON event at every pixel."""
    y, x = np.indices((encoder.height, encoder.width), np.uint16).reshape(2, -1)
    return Events(np.full(len(x), get_frame_start_us(index, encoder.fps)), x, y, x == x)


def _draw_sparse_frame(rng: Generator, encoder: FrameInput, index: int) -> Events:
    """Return events that set one pixel of a frame, about once in a window."""
    _, rows, columns = encoder.shape
    side, count = 1 + encoder.downsample, int(rng.random() * encoder.frames < 1.2)
    corner = rng.integers([[rows], [columns]]) * side
    y, x = (corner + np.indices((side, side)).reshape(2, -1)).repeat(count, 1).astype(np.uint16)
    start_us = np.full(len(x), get_frame_start_us(index, encoder.fps))
    return Events(start_us, x, y, np.full(len(x), rng.random() < 0.7))


def _create_closing_event(frames: int, encoder: FrameInput) -> Events:
    """Return an event that ends the last frame."""
    zero = np.zeros(1, np.uint16)
    return Events(np.array([get_frame_start_us(frames, encoder.fps)]), zero, zero, zero == 0)


def _draw_view(rng: Generator, encoder: FrameInput, side: int) -> View:
    if rng.random() < 0.5:
        return View(encoder.width, encoder.height)
    shift = draw_choice(rng, 0, 0, 1, 2, 3, 7)
    width, height = (
        min(size + draw_choice(rng, 0, 1, -size // 4) << shift, side) or 1
        for size in (encoder.width, encoder.height)
    )
    left, top = (
        draw_choice(rng, 0, side - size, int(rng.integers(side - size + 1)))
        for size in (width, height)
    )
    offsets = (int(rng.integers(size // 4 + 1)) for size in (encoder.width, encoder.height))
    return View(
        width,
        height,
        left,
        top,
        draw_choice(rng, False, True),
        draw_choice(rng, False, True),
        shift,
        *offsets,
    )


def _draw_patch_frame(
    rng: Generator, encoder: FrameInput, view: View, index: int, max_events: int
) -> Events:
    """Return an empty, local or dense frame, with repeated pixels and some outside the crop."""
    extent = draw_choice(rng, 0.15, 0.3, 0.3, 0.5, 1.2)
    count = min(
        int(draw_choice(rng, 0, 1, 1, 2, 2, 4) * (extent**2 * encoder.width * encoder.height + 1)),
        max_events,
    )
    axes = (
        start + size * (rng.random() * (1 - extent) + extent * rng.random(count))
        for start, size in ((view.left, view.width), (view.top, view.height))
    )
    order = np.maximum.accumulate(np.arange(count) * (rng.random(count) < 0.85))
    x, y = (axis[order].clip(0, MAX_SENSOR - 1).astype(np.uint16) for axis in axes)
    start_us = np.full(count, get_frame_start_us(index, encoder.fps))
    return Events(start_us, x, y, rng.random(count) < draw_choice(rng, 0, 0.2, 0.5, 0.8, 1))
