"""The benchmarks run at a small size. The tests do not check their timings."""

from pathlib import Path

from tritwave.benchmarks import quantised, software
from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS
from tritwave_sw.events.writers import WRITERS
from tritwave_sw.network_file import load_network
from tritwave_tb.stimulus.quantised.configs import COMPLETE_CORE
from tritwave_tb.stimulus.random_cases import random_case


def test_every_format_and_framing_are_measured():
    metrics = software.measure_readers(20_000)
    assert metrics.keys() == {Path(name).stem for name in WRITERS}
    assert "library_ratio" in metrics["evt3"]
    assert software.measure_framing(20_000) > 0


def test_quantised_network_is_measured():
    metrics = quantised.measure_network(
        random_case(COMPLETE_CORE, 0).clip.network, COMPLETE_CORE, 3
    )
    assert 0 < metrics["mean_cycles"] <= metrics["worst_cycles"]


def test_shipped_quantised_networks_fit_their_presets():
    for name, (preset, _) in quantised.WORKLOADS.items():
        assert compile_network(load_network(name), PRESETS[preset]).network.graph.is_quantised
