"""The core's cycles and storage. Cycles are counted in co-simulation, from tick to interrupt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS
from tritwave_hw.verilog.writer import count_storage_bits_in_files
from tritwave_sw.clip import Clip, open_clip
from tritwave_sw.datasets import open_example_recordings
from tritwave_sw.errors import ToolError
from tritwave_sw.network import Network, Thresholded
from tritwave_sw.network_file import load_network
from tritwave_tb.build import core_files
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.stimulus.workloads import TOPOLOGIES, make_random_clip, make_random_network

NANO_NETWORK = "gesture-nano"
# CUTIE's released RTL (pulp-platform/CUTIE at e1ecf21) on the paper's network. Its cycles were
# simulated at 24 channels, where its schedule is the same; its storage follows from its parameters.
CUTIE = {
    "preset": "CUTIE",
    "multipliers": 82_944,
    "storage_bits": 2_930_000,
    **dict.fromkeys(("worst_cycles", "mean_cycles", "empty_cycles"), 5_688),
}


def measure_presets(full_size_network: Network) -> Iterator[dict[str, object]]:
    """Measure presets on dense input, on gestures and on an empty scene.

    The full-size presets run `full_size_network`, and `nano` runs its own.
    """
    recordings, description = open_example_recordings()
    yield {**CUTIE, "clips": "any"}
    networks = dict.fromkeys(("paper", "fast", "compact"), full_size_network)
    for name, network in (networks | {"nano": load_network(NANO_NETWORK)}).items():
        config = PRESETS[name]
        # `paper` and `nano` take the same cycles on any input, and `compact` takes minutes for all.
        selected_recordings = recordings if name == "fast" else recordings[:1]
        selected_clips = [open_clip(recording, network) for recording in selected_recordings]
        dense, empty, *gestures = _simulate_cycles(
            name,
            [
                make_random_clip(_disable_skipping(network), 1),
                make_random_clip(network, 0),
                *selected_clips,
            ],
        )
        yield {
            "preset": name,
            "multipliers": config.multipliers,
            "storage_bits": count_storage_bits_in_files(core_files(config)),
            "worst_cycles": max(dense),
            "mean_cycles": round(mean(count for clip in gestures for count in clip)),
            "empty_cycles": max(empty, default=0),
            "clips": f"{len(selected_clips)} of {description}",
        }


def measure_topologies() -> Iterator[dict[str, object]]:
    """Measure other topologies than the shipped network's, with random weights."""
    recording = open_example_recordings()[0][0]
    for name, topology in TOPOLOGIES.items():
        network = make_random_network(*topology)
        dense = make_random_clip(_disable_skipping(network), 1)
        worst, gesture = _simulate_cycles("fast", [dense, open_clip(recording, network)])
        yield {
            "network": name,
            "weights": sum(layer.weights.size for layer in network.layers),
            "paper_cycles": max(*_simulate_cycles("paper", [dense])),
            "predicted_cycles": compile_network(network, PRESETS["fast"]).worst_cycles,
            "worst_cycles": max(worst),
            "mean_cycles": round(mean(gesture)),
        }


def _disable_skipping(network: Network) -> Network:
    """Return the same topology with no quiet layer, so that no pixel is skipped."""
    layers = [
        replace(layer, lo=0 * layer.lo, hi=0 * layer.hi)
        if isinstance(layer, Thresholded)
        else layer
        for layer in network.layers
    ]
    return replace(network, layers=tuple(layers))


def _simulate_cycles(preset: str, clips: Sequence[Clip]) -> list[list[int]]:
    outcomes = list(Bench(PRESETS[preset]).run([Case(clip) for clip in clips]))
    for outcome in outcomes:
        if outcome.mismatches:
            raise ToolError(
                f"preset {preset} disagrees with the golden model: {outcome.difference}"
            )
    return [outcome.cycles for outcome in outcomes]
