"""The regression's pass criteria for one case: values, counters, flags, skips and cycles."""

from collections.abc import Iterator, Mapping
from typing import Any

from tritwave_hw.compiler import Program
from tritwave_hw.compiler.clock import get_power_up_cycles
from tritwave_hw.compiler.program import TICK_TO_INTERRUPT
from tritwave_sw.reference import golden

from .outcome import Outcome
from .runner import Case
from .skipping import find_missed_skips, get_cycle_bounds, get_quantised_skip_bounds
from .tables import create_scoreboard, create_source


def find_failures(case: Case, program: Program, outcome: Outcome) -> Iterator[str]:
    """Yield a message for each failed check, starting with the first mismatched value."""
    if outcome.mismatches:
        yield str(outcome.difference)
    steps = outcome.golden_steps
    for name, expected in _get_expected_counts(case, outcome, steps).items():
        if outcome.counts[name] != expected:
            yield f"the core's `{name}` is {outcome.counts[name]}, expected {expected}"
    if program.network.graph.is_quantised:
        yield from _check_quantised_counters(program, outcome)
    else:
        yield from find_missed_skips(program, outcome)
        yield from _check_layer_counters(program, outcome, steps)
    yield from _check_latencies(program, outcome)


def select_inferences[T](by_window: Mapping[int, T], steps: list[golden.Step]) -> list[T]:
    """Return the values of the windows that produce scores."""
    return [value for window, value in by_window.items() if steps[window].scores is not None]


def _get_expected_counts(case: Case, outcome: Outcome, steps: list[golden.Step]) -> dict[str, Any]:
    counts, clip = outcome.counts, outcome.clip
    expected = create_source(clip.network).get_expected_counts(case.clip, counts)
    expected["skipped"] = sum(step.skipped for step in steps)
    flags = {"window": True, "overrun": counts["overruns"] > 0, "unread": counts["unread"] > 0}
    scoreboard = create_scoreboard(clip.network)
    flags |= scoreboard.get_expected_flags(case.options, scoreboard.compute_expected(clip))
    if not case.options.uses_timer:
        expected |= {"frames": clip.frame_count, "overruns": 0, "unread": 0}
    return expected | {"flags": sorted(name for name, is_set in flags.items() if is_set)}


def _check_layer_counters(
    program: Program, outcome: Outcome, steps: list[golden.Step]
) -> Iterator[str]:
    """Check each inference's skip counters against the trace, and cycles against the compiler."""
    skip_masks = select_inferences(outcome.skipped, steps)
    outputs = select_inferences(outcome.outputs, steps)
    for layers, masks, layer_outputs in zip(outcome.layers, skip_masks, outputs, strict=False):
        actual_skips = [layer["skipped"] for layer in layers]
        expected_skips = [*(int(mask.sum()) for mask in masks), 0]  # a classifier never skips
        if actual_skips != expected_skips:
            yield f"the layers' `skipped` counters are {actual_skips}, expected {expected_skips}"
        bounds = get_cycle_bounds(program, layer_outputs)
        for number, (layer, bound) in enumerate(zip(layers, bounds, strict=True), 1):
            if layer["cycles"] > bound or (layer["cycles"] < bound and not layer["skipped"]):
                yield f"layer {number} took {layer['cycles']} cycles, expected {bound}"


def _check_quantised_counters(program: Program, outcome: Outcome) -> Iterator[str]:
    """Only `skip_empty` lets a layer skip pixels, or take less than its worst case."""
    bounds, network = program.layer_cycles, program.network
    steps = (step for step in golden.run(network, outcome.clip.frames()) if not step.skipped)
    for layers, step in zip(outcome.layers, steps, strict=False):
        for index, (layer, bound) in enumerate(zip(layers, bounds, strict=True)):
            cycles, skipped_count = layer["cycles"], layer["skipped"]
            if cycles > bound or (cycles < bound and not program.config.skip_empty):
                yield f"layer {index + 1} took {cycles} cycles, expected {bound}"
            low, high = get_quantised_skip_bounds(program, index, step.outputs)
            if not low <= skipped_count <= high:
                yield f"layer {index + 1} skipped {skipped_count} pixels, expected {low} to {high}"


def _check_latencies(program: Program, outcome: Outcome) -> Iterator[str]:
    for layers, latency in zip(outcome.layers, outcome.cycles, strict=False):
        expected_latency = sum(layer["cycles"] for layer in layers) + TICK_TO_INTERRUPT
        expected_latency += program.count_head_cycles(len(program.network.learned_classes))
        is_expected = latency - expected_latency in get_power_up_cycles(program.config)
        if not (is_expected or program.config.separate_clocks):
            yield f"the tick-to-interrupt latency is {latency} cycles, expected {expected_latency}"
