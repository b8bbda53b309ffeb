"""Runs clips with operations through the RTL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tritwave_hw.compiler.prototypes import can_learn
from tritwave_hw.config import Config
from tritwave_hw.target.prototypes import MAX_EXAMPLE_WINDOWS
from tritwave_sw.clip import Clip
from tritwave_sw.errors import InputError, ToolError
from tritwave_sw.network import Network, Sums

from ..cosim.options import DriveOptions
from ..cosim.runner import Bench, Case
from ..cosim.transactions import read_values_by_kind
from ..stimulus.random_learning import draw_operations
from .operations import Operation


def run_operations(
    bench: Bench, cases: Sequence[Case], on_frame: Callable[[], object] | None = None
) -> Iterator[list[Any]]:
    """Yield the results of each case's `options.operations`."""
    logs = bench.simulate_logs(cases, on_frame)
    for (log_path, _), case in zip(logs, cases, strict=True):
        results = read_values_by_kind(log_path)["operation"]
        if len(results) != len(case.options.operations):
            raise ToolError(f"{len(results)} of {len(case.options.operations)} operations ran")
        yield results


def find_learning_failures(
    bench: Bench, cases: Sequence[Case], seeds: Sequence[int]
) -> dict[int, str]:
    """Repeat the cases with random operations, and return the first wrong result by seed."""
    failures: dict[int, str] = {}
    scripts, scripted_cases = {}, []
    for case, seed in zip(cases, seeds, strict=True):
        if bench.config.learned_classes and can_learn(case.clip.network):
            scripts[seed] = draw_operations(seed, case.clip, bench.config)
            operations = tuple(operation for operation, _ in scripts[seed])
            options = DriveOptions(case.options.port, operations=operations)
            scripted_cases.append(Case(case.clip, options))
    actual_results = run_operations(bench, scripted_cases) if scripts else ()
    for results, (seed, script) in zip(actual_results, scripts.items(), strict=True):
        for ((frame, name, arguments), expected), actual in zip(script, results, strict=True):
            if actual != expected:
                call = f"after {frame} frames, {name}{arguments}"
                failures.setdefault(seed, f"{call}: actual {actual}, expected {expected}")
    return failures


def learn_on_core(
    network: Network,
    config: Config,
    entry: int,
    clips: Sequence[Clip],
    on_frame: Callable[[], object] | None = None,
) -> tuple[Sums, int]:
    """Learn table entry `entry` from all windows of `clips`, and return its prototype and count.

    The table starts with the learned classes of `network`. Inactive windows change nothing.
    """
    if entry >= config.learned_classes:
        raise InputError(
            f"the core's table is full: set learned_classes = {entry + 1} in a --config file"
        )
    class_index = len(network.built_in_classes) + entry
    port = "stream" if "stream" in config.ports else (*config.ports, "host")[0]
    cases = []
    for clip in clips:
        operations = tuple(_iterate_example_operations(network, clip.frame_count, class_index))
        cases.append(
            Case(replace(clip, network=network), DriveOptions(port, operations=operations))
        )
    # The testbench loads an image only when it changes, so each clip extends the same table.
    *_, last_results = run_operations(Bench(config), cases, on_frame)
    values, count = last_results[-1]
    return np.array(values, np.int32), count


def _iterate_example_operations(
    network: Network, frame_count: int, class_index: int
) -> Iterator[Operation]:
    """Cover `frame_count` frames with examples of the maximum length, and read the prototype."""
    example_frames = MAX_EXAMPLE_WINDOWS * network.input.stride
    for start in range(0, frame_count, example_frames):
        yield Operation(start, "learn", (class_index, MAX_EXAMPLE_WINDOWS))
        yield Operation(min(start + example_frames, frame_count), "end_example")
    yield Operation(frame_count, "read", (class_index,))
