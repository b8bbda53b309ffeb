"""The harness on Icarus Verilog, where registers and RAMs start as X."""

import shutil
from pathlib import Path

from cocotb_tools import config as cocotb_config

from tritwave_hw.config import Config
from tritwave_hw.core import signature
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_sw.errors import ToolError
from tritwave_sw.support.cache import get_or_build
from tritwave_sw.support.tools import run_tool

from ..build import Simulator, core_files, get_harness_files
from .interface import HARNESS

_X_CHECK = """\
  always @(negedge {core}.clk)
    if ({core}.rst === 1'b0 && ^{core}.{pin} === 1'bx) $fatal(1, "X on the output {pin}");
"""


def build_icarus(config: Config, core_paths: list[Path] | None = None) -> Simulator:
    """Build a simulator that fails as soon as any output of the core is X outside reset."""
    if not shutil.which("iverilog"):
        raise ToolError("Icarus Verilog is not on PATH: install the package iverilog")
    files = [*get_harness_files(config), *(core_paths or core_files(config))]
    outputs = [
        name for name, is_input, _ in iterate_ports(signature(config).create()) if not is_input
    ]
    checks = "".join(_X_CHECK.format(core=f"{HARNESS}.core", pin=pin) for pin in outputs)
    checker_source = f"`timescale 1ps/1ps\nmodule x_checker;\n{checks}endmodule\n"

    def compile_design(directory: Path) -> None:
        (directory / "x_checker.v").write_text(checker_source)
        tops = "-s", HARNESS, "-s", "x_checker"
        run_tool(["iverilog", "-g2005", "-o", "design", *tops, "x_checker.v", *files], directory)

    version = run_tool(["iverilog", "-V"], Path()).splitlines()[0]
    cache_inputs = [version, checker_source, *map(Path.read_bytes, files)]
    design = get_or_build("icarus", cache_inputs, compile_design) / "design"
    library = cocotb_config.lib_entry("vpi", "icarus")
    return Simulator(HARNESS, ("vvp", "-n", "-m", library, str(design)), four_state=True)
