"""The scoreboard of a graph that ends in a feature map, as the pins `score` show it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.clip import BaseClip
from tritwave_sw.network import Network
from tritwave_sw.reference import golden

from ..options import DriveOptions
from ..scoreboard import Difference
from .interface import Comparison, Scoreboard

type Maps = Sequence[NDArray | None]  # by window; None for a skipped one


class MapScoreboard(Scoreboard):
    """Gives each inference's map, shaped (channels, rows, columns)."""

    monitor_name = "map_monitor:MapMonitor"

    def compute_expected(self, clip: BaseClip) -> Maps:
        steps = golden.run(clip.network, clip.frames())
        return [None if step.skipped else step.outputs[-1] for step in steps]

    def compare_outputs(
        self, clip: BaseClip, options: DriveOptions, logged: Mapping[str, list], expected: Maps
    ) -> Comparison:
        differences = compare_maps(clip.network, logged["map"], expected)
        maps = [decode_map(clip.network, samples) for samples in logged["map"]]
        return Comparison(maps, [(each.window, each) for each in differences])

    def get_expected_flags(self, options: DriveOptions, expected: Maps) -> dict[str, bool]:
        return {"result": options.uses_timer and any(each is not None for each in expected)}


def decode_map(network: Network, samples: Sequence[Sequence[int]]) -> NDArray:
    """Return the map whose values `monitor_maps` logged in raster order."""
    channel_count, *size = network.graph.output.shape
    values = np.resize([value for *_, value in samples], (*size, channel_count))
    return np.moveaxis(values, -1, 0)


def compare_maps(
    network: Network, maps: Sequence[Sequence[Sequence[int]]], expected_maps: Maps
) -> Iterator[Difference]:
    """Yield the first difference of each map from `monitor_maps` that is wrong, missing or extra.

    A value with wrong coordinates, or out of raster order, is missing.
    """
    layer, (channel_count, *size) = len(network.layers) - 1, network.graph.output.shape
    indices = np.roll(np.indices((*size, channel_count)).reshape(3, -1), 1, 0).T
    inferences = [(window, each) for window, each in enumerate(expected_maps) if each is not None]
    for samples, inference in zip_longest(maps, inferences):
        if inference is None:
            yield Difference(len(expected_maps), layer, (0, 0, 0), samples[0][-1], None)
            continue
        window, expected_map = inference
        expected = np.column_stack([indices, expected_map[*indices.T]]).tolist()
        if samples == expected:
            continue
        actual_row, expected_row = next(
            pair for pair in zip_longest(samples or (), expected) if pair[0] != pair[1]
        )
        index = (expected_row or actual_row)[:3]
        actual = actual_row[3] if actual_row and actual_row[:3] == index else None
        yield Difference(window, layer, tuple(index), actual, expected_row and expected_row[3])
