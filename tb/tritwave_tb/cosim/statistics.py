"""Counts of the features that a regression case exercised. `regress --json` prints their sums."""

from collections import Counter
from itertools import pairwise

import numpy as np

from tritwave_hw.compiler import Program
from tritwave_sw.network import Network
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import decide_steps, get_margin

from .checks import select_inferences
from .outcome import Outcome
from .quantised_statistics import count_quantised_features
from .runner import Case
from .skipping import get_cycle_bounds

_DESCRIPTOR_FIELDS = (
    *("skip", "gather", "by_tap", "reload", "pool_first"),
    *("max_levels", "last_group", "last_split"),
)


def count_features(case: Case, program: Program, outcome: Outcome) -> Counter[str]:
    network, steps = outcome.clip.network, outcome.golden_steps
    counts = Counter(
        {
            "networks": 1,
            "inferences": sum(not step.skipped for step in steps[network.steps - 1 :]),
            "events": outcome.counts.get("sent", 0),
            "scores_vary": int(len(set(map(tuple, outcome.scores))) > 1),
            "own_timer": int(case.options.uses_timer),
            f"port_{case.options.port}": 1,
            **_count_rejections(network, steps),
        }
    )
    if network.graph.is_quantised:
        counts.update(count_quantised_features(network, steps))
        skip_counts = zip(
            *([layer["skipped"] for layer in run] for run in outcome.layers), strict=True
        )
        counts["quantised_layers_that_skipped"] = sum(map(any, skip_counts))
    else:
        counts.update(_count_ternary_features(program, outcome))
    return counts


def _count_ternary_features(program: Program, outcome: Outcome) -> Counter[str]:
    steps = outcome.golden_steps
    outputs_by_layer = zip(*select_inferences(outcome.outputs, steps), strict=True)
    skip_masks_by_layer = zip(*select_inferences(outcome.skipped, steps), strict=True)
    return Counter(
        {
            "layers": len(program.network.layers) - 1,
            "layers_with_all_trits": sum(len(np.unique(x)) == 3 for x in outputs_by_layer),
            "layers_that_skipped": sum(bool(np.any(masks)) for masks in skip_masks_by_layer),
            "inferences_with_omitted_sums": sum(
                get_cycle_bounds(program, outputs) != program.layer_cycles
                for outputs in select_inferences(outcome.outputs, steps)
            ),
            **{
                f"layers_{name}": sum(bool(descriptor[name]) for descriptor in program.descriptors)
                for name in _DESCRIPTOR_FIELDS
            },
            "layers_twin": sum(bool(fields["dual_output"]) for fields in program.descriptors),
        }
    )


def _count_rejections(network: Network, steps: list[golden.Step]) -> dict[str, int]:
    """Count the windows that exercise each part of rejection."""
    rejection, decisions = network.rejection, list(decide_steps(network, steps))
    scored = [(d.scores, d.activity) for d in decisions if d.scores is not None]
    gestures = [None, *(decision.gesture for decision in decisions)]
    changes = [after for before, after in pairwise(gestures) if after != before]
    wakeups = sum(decision.wakeup for decision in decisions)
    return {
        "windows_skipped": sum(step.skipped for step in steps),
        "windows_skipped_in_warm_up": sum(step.skipped for step in steps[: network.steps - 1]),
        "inferences_after_skip": sum(
            any(earlier.skipped for earlier in steps[index + 1 - network.steps : index])
            for index, step in enumerate(steps)
            if step.scores is not None
        ),
        "rejected_by_activity": sum(activity < rejection.min_activity for _, activity in scored),
        "rejected_by_margin": sum(get_margin(row) < rejection.min_margin for row, _ in scored),
        "rejected_as_background": sum(
            network.classes[row.argmax()] == rejection.background for row, _ in scored
        ),
        "wakeups": wakeups,
        "wakeups_masked": len(changes) - changes.count(None) - wakeups,
        "gestures_ended": changes.count(None),
    }
