"""Cached Verilog generation and Verilator builds."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from cocotb_tools import config as cocotb_config

import tritwave_hw
from tritwave_hw.config import Config
from tritwave_sw.errors import ToolError
from tritwave_sw.support.cache import get_or_build, read_sources

from .simulators.compilation import compile_model, get_compiler_options
from .simulators.interface import BLOCK_WORDS, HARNESS
from .simulators.pins import find_idle_values
from .simulators.toolchain import get_verilator_toolchain

_FLAGS = [
    *("--cc", "--exe", "--vpi", "--prefix", "Vtop", "--timescale", "1ps/1ps", "-O3", "-fno-dfg"),
    *("--x-assign", "fast", "--x-initial", "unique", "-Wno-fatal", "--output-split", "60000"),
    # Each evaluation copies every input pin. Above this limit it does so with `memcpy`.
    *("--expand-limit", str(BLOCK_WORDS - 1)),
    *("--output-split-cfuncs", "1000"),  # the C++ compiler takes minutes over one huge function
    *("-CFLAGS", f"-DVL_VALUE_STRING_MAX_WORDS={2 * BLOCK_WORDS}"),
]
# With these and without the DFG pass, Verilator writes one unit's code for all units to share.
_SHARED_UNIT_CODE = 'no_inline -module "tritwave_unit"\n' + "".join(
    f'public_flat_rd -module "tritwave_unit" -var "{port}"\n'
    for port in ("active", "store_weights", "store_thresholds", "store_data")
)
_FIRST_UNIT_TRACED = 'tracing_off -scope "*.unit*"\ntracing_on -scope "*.unit0*"\n'
_GENERATOR_DIRECTORY = Path(tritwave_hw.__file__).parent
# Read now, so that an edit during a long run cannot put the old design under the new key.
_GENERATOR_SOURCE = read_sources(_GENERATOR_DIRECTORY)
_HARNESS_SOURCE = read_sources(*map(Path(__file__).with_name, ("simulators", "bfm")))


@dataclass(frozen=True)
class Simulator:
    """A built design: the command that runs it, with cocotb loaded."""

    top: str
    command: tuple[str, ...]
    four_state: bool = False
    plusargs: tuple[str, ...] = ()


@cache
def _import_generator() -> None:
    """Import the RTL, which a run with cached builds does not need, as the cache's keys saw it."""
    is_imported = "tritwave_hw.core" in sys.modules
    import_module("tritwave_hw.core")
    if not is_imported and read_sources(_GENERATOR_DIRECTORY) != _GENERATOR_SOURCE:
        raise ToolError(f"the source in {_GENERATOR_DIRECTORY} changed during the run")


def get_cached_verilog_files(
    kind: str, inputs: Iterable[object], write: Callable[[], dict[str, str]]
) -> list[Path]:
    """Return the files from `write`, cached by `inputs` and by the generator's source."""

    def write_outputs(directory: Path) -> None:
        _import_generator()
        for name, text in write().items():
            (directory / name).write_text(text)

    directory = get_or_build(
        kind, [*inputs, *_GENERATOR_SOURCE, version("amaranth"), version("pyosys")], write_outputs
    )
    return sorted(directory.glob("*.v"))


def core_files(config: Config) -> list[Path]:
    def generate_files() -> dict[str, str]:
        from tritwave_hw.verilog.writer import generate_core_verilog

        return generate_core_verilog(config, simulation=True)

    return get_cached_verilog_files("core", [config], generate_files)


def get_harness_files(config: Config) -> list[Path]:
    def generate_files() -> dict[str, str]:
        from tritwave_hw.verilog.writer import to_verilog

        from .simulators.harness import Harness

        return to_verilog(Harness(config), HARNESS)

    return get_cached_verilog_files("harness", [config, *_HARNESS_SOURCE], generate_files)


def get_idle_values(config: Config) -> dict[str, int]:
    """Return `find_idle_values(config)` from the cache."""

    def write_outputs(directory: Path) -> None:
        _import_generator()
        (directory / "idle.json").write_text(json.dumps(find_idle_values(config)))

    directory = get_or_build("pins", [config, *_GENERATOR_SOURCE, *_HARNESS_SOURCE], write_outputs)
    return json.loads((directory / "idle.json").read_text())


def build_core(config: Config, *, waves: bool = False) -> Simulator:
    """Build the core without the harness, for a testbench that drives its pins."""
    from tritwave_hw.verilog.writer import TOP

    return build_simulator(core_files(config), TOP, waves=waves)


def build_harness(config: Config, *, waves: bool = False) -> Simulator:
    return build_simulator([*get_harness_files(config), *core_files(config)], HARNESS, waves=waves)


def build_simulator(
    files: list[Path], top: str, *, waves: bool = False, flags: Iterable[str] = ()
) -> Simulator:
    """Compile Verilog files for cocotb, which will see the top's ports and nothing else."""
    tools = get_verilator_toolchain()
    trace_flags = ["--trace-fst", "--no-trace-params"] if waves else []
    flags = [*_FLAGS, *flags, *trace_flags, "--top-module", top]
    control = _SHARED_UNIT_CODE + (_FIRST_UNIT_TRACED if waves else "")

    def write_outputs(directory: Path) -> None:
        print("Building the simulator (once for each configuration)", file=sys.stderr)
        # Verilator's makefiles refuse spaces, so they see only this directory.
        with TemporaryDirectory() as name:
            work_directory = Path(name)
            (work_directory / "libs").symlink_to(cocotb_config.libs_dir)
            shutil.copy(
                cocotb_config.share_dir / "lib/verilator/verilator.cpp", work_directory / "main.cpp"
            )
            full_control = f"`verilator_config\n{_format_public_ports(files, top)}{control}"
            (work_directory / "control.vlt").write_text(full_control)
            link = ["-LDFLAGS", "-Llibs -Wl,-rpath-link,libs -lcocotbvpi_verilator"]
            sources = [
                "control.vlt",
                *(Path(shutil.copy(file, work_directory)).name for file in files),
            ]
            tools.run(
                ["verilator", *flags, *link, "-Mdir", ".", *sources, "main.cpp"], work_directory
            )
            compile_model(tools, work_directory, [tools, flags[:-2]])
            shutil.copy(work_directory / "Vtop", directory)

    inputs = [tools, version("cocotb"), get_compiler_options(), flags, control]
    inputs += map(Path.read_bytes, files)
    return Simulator(top, (str(get_or_build("verilator", inputs, write_outputs) / "Vtop"),))


def _format_public_ports(files: list[Path], top: str) -> str:
    """Return the control lines that make the ports of `top` readable, and its inputs writable.

    Verilator evaluates all logic that reads a writable net in every time step, and an output is
    often the same net as a register inside the core.
    """
    text = "".join(map(Path.read_text, files))
    header = re.search(rf"^module {top}\b.*?\);", text, re.DOTALL | re.MULTILINE)
    inputs = re.findall(r"\binput\b.*?(\w+),?$", header[0] if header else "", re.MULTILINE)
    lines = [f'public_flat_rw -module "{top}" -port "{name}"\n' for name in inputs]
    return "".join([f'public_flat_rd -module "{top}" -port "*"\n', *lines])
