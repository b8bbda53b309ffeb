"""Event sources that need no rendering: background activity, hot pixels and lamps."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .renderer import SIZE
from .rooms import sample_room
from .trajectories import EPISODE_SECONDS, sample_log_uniform

EMPTY_SCENES = ("empty", "noise", "hot_pixels", "flicker")
_PIXEL_COUNT = SIZE * SIZE
# From a time range in microseconds to unsorted timestamps, pixel indices and polarities.
EventSource = Callable[[int, int], tuple[NDArray, NDArray, NDArray]]


def sample_sources(rng: np.random.Generator, scene: str) -> list[EventSource]:
    """The event sources of a scene in `EMPTY_SCENES`."""
    if scene == "empty":
        return [_sample_activity(rng, 1e-4, 0.01)] if rng.random() < 0.6 else []
    if scene == "noise":
        # Half are above 1 Hz, where noise passes an activity threshold.
        sources = [_sample_activity(rng, *((1, 10) if rng.random() < 0.5 else (0.01, 1)))]
        return sources + _sample_hot_pixels(rng) if rng.random() < 0.3 else sources
    sources = _sample_hot_pixels(rng) if scene == "hot_pixels" else _sample_lamps(rng)
    return [*sources, _sample_activity(rng, 0.005, 2)]


def _sample_activity(rng: np.random.Generator, min_hertz: float, max_hertz: float) -> EventSource:
    """Poisson background activity whose rate is log-normal over the pixels."""
    mean_hertz = sample_log_uniform(rng, min_hertz, max_hertz)
    log_rates = rng.uniform(0, 1.5) * rng.standard_normal(_PIXEL_COUNT)
    if rng.random() < 0.5:  # the rate depends on the illumination, so the room shows in it
        log_rates += rng.uniform(-2, 2) * sample_room(rng).ravel()
    rates = np.exp(log_rates)
    rates *= mean_hertz / rates.mean()
    on_probability = rng.uniform(-0.1, 1.2)
    return partial(_generate_poisson, rng, np.arange(_PIXEL_COUNT), rates, on_probability)


def _sample_hot_pixels(rng: np.random.Generator) -> list[EventSource]:
    count = round(sample_log_uniform(rng, 1, 80))
    coordinates = [rng.integers(SIZE, size=(count, 2))]
    for _ in range(rng.choice([0, 0, 1, 2, 4])):
        # Unequal spreads give blobs and parts of a row or column.
        spread = [sample_log_uniform(rng, 0.2, 6) for _ in range(2)]
        cluster = rng.normal(rng.uniform(0, SIZE, 2), spread, (rng.integers(2, 30), 2))
        coordinates.append(cluster.astype(int).clip(0, SIZE - 1))
    pixels = np.unique(np.concatenate(coordinates) @ [SIZE, 1])
    rates = np.exp(rng.uniform(np.log(10), np.log(3000), len(pixels)))
    on_probability = rng.uniform(-1, 2.5, len(pixels))  # most have a single polarity
    return [partial(_generate_poisson, rng, pixels, rates, on_probability)]


def _generate_poisson(
    rng: np.random.Generator,
    pixels: NDArray,
    rates: NDArray,
    on_probability: NDArray | float,
    start_us: int,
    end_us: int,
) -> tuple[NDArray, NDArray, NDArray]:
    counts = rng.poisson(rates * (end_us - start_us) / 1e6)
    on = rng.random(counts.sum()) < np.broadcast_to(on_probability, counts.shape).repeat(counts)
    return rng.integers(start_us, end_us, len(on)), pixels.repeat(counts), on


def _sample_lamps(rng: np.random.Generator) -> list[EventSource]:
    sources: list[EventSource] = []
    for _ in range(1 + (rng.random() < 0.25)):
        mode = rng.choice(["mains", "blinking", "switched"], p=[0.55, 0.25, 0.2])
        lights_room = rng.random() < (0.8 if mode == "switched" else 0.4)
        gain = _sample_lit_room(rng) if lights_room else _sample_lamp_image(rng)
        if mode == "switched":
            edges = rng.uniform(0.3, 4, 70).cumsum()
            edges += rng.uniform(0, 0.8) - edges[0]
            gain, latency = gain * rng.uniform(1, 5), sample_log_uniform(rng, 0.002, 0.08)
        else:
            if mode == "mains":
                hertz = float(rng.choice([100, 120])) * rng.uniform(0.998, 1.002)
                gain *= sample_log_uniform(rng, *((0.01, 0.5) if lights_room else (0.3, 2.5)))
            else:
                hertz = sample_log_uniform(rng, 0.7, 30)
                gain *= rng.uniform(0.5, 3) * (min(1, 5 / hertz) if lights_room else 1)
            cycles = np.arange(-2, hertz * EPISODE_SECONDS + 1) + rng.random()
            edges = (cycles[:, None] + [0, rng.uniform(0.3, 0.7)]).ravel() / hertz
            latency = sample_log_uniform(rng, 0.03, 0.3) / hertz
        pixels = np.flatnonzero(gain > 0.02 * gain.max())
        gain = gain[pixels] * np.exp(rng.normal(0, rng.uniform(0.1, 0.5), len(pixels)))
        # Each edge has ON or OFF events in turn, and the two thresholds differ.
        edge_gain = np.resize(rng.permutation([1, -1]) * rng.uniform(0.5, 1, 2), len(edges))
        sources.append(
            partial(_generate_edges, rng, pixels, gain, edges * 1e6, edge_gain, latency * 1e6)
        )
    return sources


def _sample_lit_room(rng: np.random.Generator) -> NDArray:
    """Each pixel's response to the room's lamp, from 0 to 1: bright surfaces respond most."""
    room = sample_room(rng).ravel() + rng.normal(0, 0.05, _PIXEL_COUNT)
    low, high = np.quantile(room, [rng.uniform(0, 0.9), 0.97])
    return ((room - low) / (high - low)).clip(rng.choice([0, rng.random()]), 1)


def _sample_lamp_image(rng: np.random.Generator) -> NDArray:
    """Each pixel's response to bulbs, tubes or screens in view, from 0 to 1."""
    y, x = np.divmod(np.arange(_PIXEL_COUNT), SIZE)
    gain = np.zeros(_PIXEL_COUNT)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        angle = rng.choice([0, rng.uniform(0, np.pi)])
        offset = (x + 1j * y - complex(*rng.uniform(5, SIZE - 5, 2))) * np.exp(1j * angle)
        height = sample_log_uniform(rng, 1.5, 22)
        width = rng.choice([height, sample_log_uniform(rng, height, 45)])
        power = rng.choice([2, 8])
        distance = (offset.real / width) ** power + (offset.imag / height) ** power
        gain = np.maximum(gain, 1 / (1 + distance ** rng.uniform(1, 3)))
    return gain


def _generate_edges(
    rng: np.random.Generator,
    pixels: NDArray,
    pixel_gain: NDArray,
    edges_us: NDArray,
    edge_gain: NDArray,
    latency_us: float,
    start_us: int,
    end_us: int,
) -> tuple[NDArray, NDArray, NDArray]:
    """The events of the intensity steps at `edges_us`; the product of the gains is their count."""
    selected = slice(*np.searchsorted(edges_us, [start_us, end_us]))
    edges_us, edge_gain = edges_us[selected], edge_gain[selected]
    expected = np.outer(abs(edge_gain).astype(np.float32), pixel_gain.astype(np.float32)).ravel()
    expected += rng.random(len(expected), np.float32)
    active = np.flatnonzero(expected >= 1)
    edge, index = np.divmod(active.repeat(expected[active].astype(int)), len(pixels))
    t = edges_us[edge] + rng.exponential(latency_us, len(edge))
    return t.astype(np.int64), pixels[index], edge_gain[edge] > 0
