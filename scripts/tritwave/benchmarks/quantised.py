"""The speed of the golden model and of co-simulation for networks of quantised operators."""

import resource
from collections.abc import Iterator
from dataclasses import replace
from statistics import mean

import numpy as np

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS, Config
from tritwave_sw.audio.clip import open_audio_clip
from tritwave_sw.audio.stream import Audio, quantise_samples
from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import ToolError
from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.network import Network
from tritwave_sw.network_file import load_network
from tritwave_sw.reference import golden
from tritwave_tb.build import build_harness
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.stimulus.workloads import make_random_clip

from .software import measure_cpu_seconds

# Each shipped network's preset, and the windows to simulate.
WORKLOADS = {"keywords": ("audio", 50), "denoise": ("audio", 100), "people": ("detect", 4)}
_EVENT_DENSITY = 0.05


def measure_shipped_networks() -> Iterator[dict[str, object]]:
    for name, (preset, window_count) in WORKLOADS.items():
        metrics = measure_network(load_network(name), PRESETS[preset], window_count)
        yield {"network": name, "preset": preset, **metrics}


def measure_network(network: Network, config: Config, window_count: int) -> dict[str, float]:
    """Return cycles, and windows per CPU second, for noise on the stream port.

    Co-simulation includes the simulator's start and the golden model, but not the build.
    """
    network = replace(network, rejection=replace(network.rejection, skip_idle=False))
    clip, bench = _generate_clip(network, window_count), Bench(config)
    frames = list(clip.frames())
    with golden.limit_blas_threads():
        golden_seconds = measure_cpu_seconds(lambda: golden.run(network, frames))
    bench = replace(bench, simulator=build_harness(bench.config))
    start_seconds = _get_cpu_seconds()
    (outcome,) = bench.run([Case(clip)])
    simulation_seconds = _get_cpu_seconds() - start_seconds
    if outcome.difference:
        raise ToolError(f"the core differs from the golden model: {outcome.difference}")
    cycles = [sum(layer["cycles"] for layer in layers) for layers in outcome.layers]
    return {
        "worst_cycles": sum(compile_network(network, config).layer_cycles),
        "mean_cycles": round(mean(cycles)),
        "golden_per_s": round(clip.inferences / golden_seconds, 1),
        "sim_per_s": round(clip.inferences / simulation_seconds, 1),
    }


def _generate_clip(network: Network, window_count: int) -> BaseClip:
    if not isinstance(network.input, AudioInput):
        return make_random_clip(network, _EVENT_DENSITY, window_count)
    noise = np.random.default_rng(0).normal(0, 0.05, window_count * network.input.hop)
    return open_audio_clip(Audio.from_samples(quantise_samples(noise)), network, tail_samples=0)


def _get_cpu_seconds() -> float:
    """Return the CPU time of this process and of the children that have exited."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)
