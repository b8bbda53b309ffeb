"""Simulating the RTL from Python: in tritwave's testbench, or in a user's design and testbench."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from amaranth.lib import wiring

from tritwave_hw.compiler import choose_config
from tritwave_hw.config import Config
from tritwave_hw.verilog.writer import to_verilog
from tritwave_sw.clip import BaseClip
from tritwave_tb.build import build_simulator
from tritwave_tb.cosim.options import adapt_config_to_port
from tritwave_tb.cosim.outcome import Outcome
from tritwave_tb.cosim.runner import Bench, build_case
from tritwave_tb.simulators.launch import run_cocotb_tests


def cosimulate(
    clip: BaseClip,
    config: Config | str | Path = "fast",
    *,
    port: str = "stream",
    html: str | Path | None = None,
) -> Outcome:
    """Simulate the RTL on `clip`. The arguments are the options of `tritwave sim`."""
    if html:
        from .reports import page

        page.check_page_support(clip.network)
    if not isinstance(config, Config):
        config = choose_config(str(config), clip.network)
    bench = Bench(adapt_config_to_port(config, port), keep_outputs=bool(html))
    (outcome,) = bench.run([build_case(clip, bench, port)])
    if html:
        page.write_page(outcome, Path(html))
    return outcome


def run_bench(design: wiring.Component, tests: Path | str, env: Mapping[str, str] = {}) -> str:
    """Run a file of cocotb tests on a design in Verilator, and return their log.

    The tests see `clk`, `rst` and the design's ports, named as in `bus_paddr`. Raises
    `ToolError` if a test fails or none ran.
    """
    with TemporaryDirectory() as name:
        directory, texts = Path(name), to_verilog(design, "top", simulation=True)
        for file_name, text in texts.items():
            (directory / file_name).write_text(text)
        simulator = build_simulator([directory / file_name for file_name in texts], "top")
        list(run_cocotb_tests(simulator, Path(tests).resolve(), directory, env=env))
        return (directory / "simulator.log").read_text()
