"""The result of co-simulating one clip, evaluated from its transaction log."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.compiler import Program
from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import ToolError
from tritwave_sw.network import Network, Trits
from tritwave_sw.reference import golden

from .options import DriveOptions
from .scoreboard import Difference, compare_layers
from .tables import create_scoreboard, create_source
from .trace import decode_layer_outputs, find_skipped_pixels
from .transactions import read_traced_windows, read_values_by_kind


@dataclass(frozen=True)
class Outcome:
    """The core's outputs for a clip. `scores`, `cycles` and `layers` are indexed by inference."""

    clip: BaseClip  # with the frame boundaries that the core used
    scores: list[list[int]]
    cycles: list[int]  # from tick to interrupt; with the frame timer, for the first inference only
    layers: list[list[dict[str, int]]]  # each layer's `cycles` and `skipped` pixel count
    counts: dict[str, Any]  # the core's counters and flags over the whole clip
    mismatches: int  # the number of windows with at least one wrong output
    difference: Difference | str | None  # the earliest observed mismatch
    outputs: dict[int, list[Trits]]  # each layer's output by traced window, with `keep_outputs`
    skipped: dict[int, list[NDArray[np.bool_]]]  # the masks of skipped pixels for `outputs`
    decisions: list[Any]  # the head's outputs: for classification, each window's `Decision`
    core_network: Network  # as compiled: `layers`, `outputs` and `skipped` follow its layers

    @property
    def dropped_events(self) -> int:
        return (self.counts["sent"] - self.counts["events"]) % 2**32 + self.counts["lost"]

    @cached_property
    def golden_steps(self) -> list[golden.Step]:
        """Every window of the golden model, for the regression's short clips."""
        return list(golden.run(self.clip.network, self.clip.frames()))

    def describe_matches(self) -> str:
        """Return a sentence with the number of windows that match, skipped windows included."""
        total = self.clip.inferences
        matches, skipped = max(total - self.mismatches, 0), total - len(self.scores or self.layers)
        if skipped <= 0:
            return f"{matches} of {total} inferences match the golden model"
        return f"{matches} of {total} windows match the golden model ({skipped} skipped as idle)"


def evaluate_log(
    log_path: Path,
    clip: BaseClip,
    options: DriveOptions,
    program: Program,
    expected: Any = None,
    *,
    keep_outputs: bool,
) -> Outcome:
    """Compare a log with the golden model of `clip.network`, never of the lowered network.

    `expected` is the result of the scoreboard's `compute_expected`, if it has been called already.
    """
    network, core_network, unit_count = clip.network, program.network, program.config.units
    logged = read_values_by_kind(log_path)
    (counts,), scores = logged["end"], logged["scores"]
    clip = create_source(network).get_driven_clip(clip, options, logged)
    if not clip.inferences:
        raise ToolError(f"{clip.name}: the simulation has no inference to compare")
    windows = range(clip.inferences + network.steps - 1)
    expected_windows = list(windows[slice(*options.trace_range)])
    if logged["window"] != expected_windows:
        raise ToolError(
            f"{clip.name}: the log has {len(logged['window'])} traced windows, "
            f"expected {len(expected_windows)}"
        )

    scoreboard = create_scoreboard(network)
    if expected is None:
        expected = scoreboard.compute_expected(clip)
    comparison = scoreboard.compare_outputs(clip, options, logged, expected)
    differences = compare_layers(clip, core_network, read_traced_windows(log_path), unit_count)
    failures = [*((each.window, each) for each in differences), *comparison.failures]
    failures[:0] = create_source(network).compare_inputs(clip, logged)
    _, first_failure = min(failures, key=itemgetter(0), default=(0, None))

    outputs, skipped = {}, {}
    if keep_outputs:
        for window, samples in read_traced_windows(log_path):
            outputs[window] = decode_layer_outputs(core_network, samples, unit_count)
            skipped[window] = find_skipped_pixels(core_network, samples)
    return Outcome(
        clip=clip,
        scores=scores,
        cycles=logged["cycles"],
        layers=logged["layers"],
        counts=counts,
        mismatches=len({window for window, _ in failures}),
        difference=first_failure,
        outputs=outputs,
        skipped=skipped,
        decisions=comparison.decisions,
        core_network=core_network,
    )
