"""Fitting a core to an FPGA: Yosys for ECP5, iCE40 and Xilinx, then nextpnr for the first two."""

import shutil
from dataclasses import replace
from pathlib import Path

from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.clock import check_clock, get_minimum_clock_hz
from tritwave_hw.config import Config
from tritwave_hw.verilog.writer import TOP
from tritwave_sw.network import Network
from tritwave_tb.build import core_files

from .families import FAMILIES
from .routing import LOG_NAME, get_nextpnr_version, route, select_part
from .synthesis import synthesise


def for_fpga(config: Config) -> Config:
    """Return a core for the same images, without clock gates, test logic and the trace port."""
    if config.is_serial:  # more accumulators only save RAM reads, at the cost of logic cells
        config = replace(config, accumulators=1)
    return replace(
        config, clock_gating=False, dft=False, memory_test=False, power_gating=False, trace=False
    )


def get_fit_paths(family: str, directory: Path) -> list[Path]:
    """Return the paths that `fit_core` writes."""
    return [directory / "fpga.png", directory / LOG_NAME] if FAMILIES[family].toolchain else []


def fit_core(
    config: Config, network: Network, family: str, output_directory: Path
) -> dict[str, object]:
    """Map a core and, if nextpnr supports `family`, route it on the smallest part that holds it.

    Raise `InputError` if the core fits no part, or is too slow there for the network's frame rate.
    """
    config, description = for_fpga(config), FAMILIES[family]
    program = compile_network(network, config)
    if description.toolchain:
        get_nextpnr_version(family)  # fail now if it is missing
    netlist = synthesise(core_files(config), TOP, family)
    if not description.toolchain:
        return {**netlist.count_resources(), "fmax_mhz": None}
    minimum_hz = get_minimum_clock_hz(program)
    target_mhz = max(description.clock_mhz, -(-minimum_hz // 10**6))
    routed = route(netlist, part := select_part(netlist.count_resources(), family), target_mhz)
    clock_mhz = min(target_mhz, int(routed.fmax_mhz))
    remedy = f"the {part.name} reaches {routed.fmax_mhz:.1f} MHz, so choose a faster --config"
    check_clock(program, clock_mhz * 10**6, remedy)
    from ...reports.plots.report import plot_fit  # imports matplotlib

    plot_path, log_path = get_fit_paths(family, output_directory)
    plot_fit(routed.used, part.capacity, f"{part.name}: {routed.fmax_mhz:.1f} MHz", plot_path)
    shutil.copyfile(routed.directory / LOG_NAME, log_path)
    return {
        "device": part.name,
        **routed.used,
        "fmax_mhz": round(routed.fmax_mhz, 2),
        "clock_mhz": clock_mhz,
        "minimum_clock_mhz": round(minimum_hz / 1e6, 3),
        "worst_cycles": program.worst_cycles,
        "inferences_per_second": clock_mhz * 10**6 // program.worst_cycles,
    }
