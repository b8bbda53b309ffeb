"""The parts of `tritwave bench`."""

from collections.abc import Iterator

from tritwave_sw.network import Network

from . import core, quantised, simulation, software


def run_benchmark(part: str, network: Network) -> Iterator[dict[str, object]]:
    """Return the rows of one part, which are measured as they are read."""
    return {
        "presets": core.measure_presets(network),
        "topologies": core.measure_topologies(),
        "quantised": quantised.measure_shipped_networks(),
        "commands": simulation.measure_commands(),
        "software": _measure_software(network),
    }[part]


def _measure_software(network: Network) -> Iterator[dict[str, object]]:
    rate = software.measure_golden_model(network)
    yield {"job": "golden model, inferences", "per_s": round(rate)}
    yield {"job": "framing, events", "per_s": round(software.measure_framing())}
    for name, metrics in software.measure_readers().items():
        yield {
            "job": f"reading {name}, events",
            "per_s": round(metrics["events_per_s"]),
            "library_ratio": metrics.get("library_ratio"),
        }
