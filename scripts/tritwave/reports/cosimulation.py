"""The text and JSON report of one co-simulated recording."""

import json
import sys
from statistics import mean

from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import FrameInput, Network
from tritwave_tb.cosim.outcome import Outcome

from .boxes import print_boxes
from .decisions import print_decisions


def get_input_unit(network: Network) -> str:
    """Return what the front end's counter `events` counts."""
    if isinstance(network.input, FrameInput):
        return "events"
    return "pixel values" if isinstance(network.input, ImageInput) else "samples"


def print_outcome(outcome: Outcome, as_json: bool) -> None:
    cycles = outcome.cycles
    metrics = {
        "mismatches": outcome.mismatches,
        "first_mismatch": outcome.difference and str(outcome.difference),
        "dropped_events": outcome.dropped_events,
        "ignored_events": outcome.counts.get("ignored", 0),
        "cycles": cycles,
    }
    if clock_hz := outcome.counts.get("clock_hz"):
        metrics["clock_hz"] = clock_hz
    network = outcome.clip.network
    if isinstance(network.task, Detection):
        print_boxes(outcome.clip, outcome.decisions, as_json, metrics)
    elif "scores" in network.graph.outputs:
        print_decisions(outcome.clip, outcome.decisions, as_json, metrics)
    else:
        name = outcome.clip.name
        print(json.dumps({"recording": name, **metrics}) if as_json else name, flush=True)
    if as_json:
        return
    print(f"  {outcome.describe_matches()}")
    if outcome.difference:
        print(f"  first mismatch: {outcome.difference}")
    counts = f"{outcome.counts['sent']} {get_input_unit(network)}, {outcome.dropped_events} dropped"
    if "ignored" in outcome.counts:
        counts += f", {outcome.counts['ignored']} outside the view"
    if clock_hz:
        counts += f", in real time at {clock_hz / 1e6:g} MHz"
    print(f"  {counts}")
    if cycles:
        print(f"  cycles per inference: mean {mean(cycles):.0f}, at most {max(cycles)}")
    sys.stdout.flush()
