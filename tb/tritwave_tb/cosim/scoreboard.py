"""Comparison of the core's outputs with the golden model's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse, zip_longest

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.clip import BaseClip
from tritwave_sw.network import Network
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import Decision

from .trace import UNWRITTEN, build_bounds_check, decode_layer_outputs
from .transactions import TracedWindow

_AXIS_NAMES = {0: (), 1: ("class",), 2: ("channel", "step"), 3: ("channel", "row", "column")}


@dataclass(frozen=True)
class Difference:
    """A mismatch in one value. `actual` is `None` if it is missing, `expected` if it is extra."""

    window: int
    layer: int  # from 0
    index: tuple[int, ...]  # the channel or class, then the row and column or the step
    actual: int | None
    expected: int | None

    def __str__(self) -> str:
        axes = zip(_AXIS_NAMES[len(self.index)], self.index, strict=True)
        coordinates = [f"{axis} {coordinate}" for axis, coordinate in axes]
        location = ", ".join([f"window {self.window}", f"layer {self.layer + 1}", *coordinates])
        actual, expected = ("no value" if v is None else v for v in (self.actual, self.expected))
        return f"{location}: actual {actual}, expected {expected}"


def compare_scores(clip: BaseClip, scores: Iterable[Sequence[int]]) -> Iterator[Difference]:
    """Yield the first difference of each inference that is wrong, missing or extra."""
    return compare_decided_scores(clip.network, scores, clip.golden_decisions())


def compare_decided_scores(
    network: Network, scores: Iterable[Sequence[int]], expected_decisions: Iterable[Decision]
) -> Iterator[Difference]:
    """Do as `compare_scores`, for decisions that the golden model has already made."""
    last_layer, window = len(network.layers) - 1, network.steps - 2
    decisions = enumerate(expected_decisions, network.steps - 1)
    inferences = ((index, each.scores) for index, each in decisions if each.scores is not None)
    for actual, inference in zip_longest(scores, inferences):
        window, expected = inference or (window + 1, None)
        if actual is None or expected is None or len(actual) != len(expected):
            first_scores = (None if row is None else int(row[0]) for row in (actual, expected))
            yield Difference(window, last_layer, (0,), *first_scores)
        elif difference := _find_first_difference(window, last_layer, np.array(actual), expected):
            yield difference


def compare_layers(
    clip: BaseClip, core_network: Network, windows: Iterable[TracedWindow], unit_count: int
) -> Iterator[Difference]:
    """Yield the first difference of each traced window. `windows` must be in ascending order.

    `core_network` is the compiler's lowered network, and supplies only the samples' shapes. A layer
    that lowering prepends has no expected output: a fault there shows in the next layer.
    """
    prepended_count = len(core_network.layers) - len(clip.network.layers)
    is_in_bounds = build_bounds_check(core_network)
    steps = enumerate(golden.run(clip.network, clip.frames()))
    for window, samples in windows:
        step = next(step for index, step in steps if index == window)
        unexpected_samples = samples if step.skipped else list(filterfalse(is_in_bounds, samples))
        if unexpected_samples:
            layer, y, x, _, channel, _, pixels = unexpected_samples[0]
            layer = max(layer - prepended_count, 0)
            value = pixels[0] if core_network.graph.is_quantised else pixels & 1
            yield Difference(window, layer, (channel, y, x), value, None)
            continue
        if step.skipped:
            continue
        outputs = decode_layer_outputs(core_network, samples, unit_count)[prepended_count:]
        for layer, (actual, expected) in enumerate(zip(outputs, step.outputs, strict=False)):
            if difference := _find_first_difference(window, layer, actual, expected):
                yield difference
                break


def _find_first_difference(
    window: int, layer: int, actual: NDArray, expected: NDArray
) -> Difference | None:
    """Search the pixels in raster order, and within a pixel the channels."""
    mismatches = np.argwhere(np.moveaxis(actual != expected, 0, -1))
    if len(mismatches) == 0:
        return None
    index = tuple(np.roll(mismatches[0], 1).tolist())
    is_missing = actual.dtype == np.int16 and actual[index] == UNWRITTEN
    value = None if is_missing else int(actual[index])
    return Difference(window, layer, index, value, int(expected[index]))
