"""Measure a core's area, timing and energy in a cell library, or fit it to an FPGA."""

from __future__ import annotations

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tritwave_sw.errors import InputError

from . import MISMATCH, options
from .outputs import add_force_option, check_outputs

if TYPE_CHECKING:
    from tritwave_hw.compiler import Program
    from tritwave_hw.config import Config
    from tritwave_sw.network import Network

MAX_MHZ = 4000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="*", metavar="RECORDING", help="default: an example")
    options.add_network(parser)
    options.add_config(parser)
    add = parser.add_argument
    add(
        "--out",
        type=options.parse_directory,
        default="build/report",
        metavar="DIR",
        help="output directory (default: %(default)s)",
    )
    add_force_option(parser)
    add(
        "--fpga",
        type=str.lower,
        choices=("ecp5", "ice40", "xilinx"),
        help="map to this FPGA family instead of a cell library",
    )
    group = parser.add_argument_group("with a cell library")
    add_library_options(group.add_mutually_exclusive_group().add_argument)
    add = group.add_argument
    add("--sram", type=Path, metavar="FILE", help="a TOML file of the SRAM model's parameters")
    add_clock_option(add)
    add(
        "--inferences",
        type=int,
        default=50,
        metavar="N",
        help="maximum number of inferences to simulate per recording (default: %(default)s)",
    )
    add(
        "--ticks",
        type=str.lower,
        choices=("rtc", "clk", "host"),
        default="rtc",
        help="what ends a frame: the core's timer counting rtc at 32,768 Hz (default), "
        "the timer counting clk, or a command from the host",
    )
    add(
        "--port",
        type=str.lower,
        choices=("i2s", "pdm", "stream"),
        help="the port that audio enters by (default: the core's first microphone port)",
    )
    options.add_recording_options(parser)
    parser.set_defaults(config=None)


def add_library_options(add: Callable[..., object]) -> None:
    """Add --pdk and --liberty with `add`, the method of a mutually exclusive group."""
    add(
        "--pdk",
        type=str.lower,
        choices=("asap7", "sg13g2"),
        help="ASAP7 with a model of SRAM (default), or IHP's 130 nm cells and SRAM macros",
    )
    add(
        "--liberty",
        type=Path,
        action="append",
        metavar="FILE",
        help="a Liberty file of another cell library; repeat for several",
    )


def add_clock_option(add: Callable[..., object]) -> None:
    add(
        "--mhz",
        type=make_number_parser(MAX_MHZ),
        help=f"clock frequency in MHz (default: {options.ENGINE_HZ / 1e6}, "
        "or a low clock that suits the network if the core has one-port RAMs)",
    )


def make_number_parser(maximum: float = 1e15) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if 0 < float(text) <= maximum:
                return float(text)
        raise ArgumentTypeError(f"must be above 0 and at most {maximum:g}, not {text}")

    return parse


def choose_clock_hz(mhz: float | None, program: Program, port: str | None = None) -> int:
    """Return the value of --mhz in Hz, or its default.

    With one-port RAMs, that is the lowest of 1, 2, 4 ... MHz at which a worst-case inference takes
    at most half a frame. For audio, it is the lowest that suits `port` and loses no sample.
    """
    if mhz is not None:
        return round(mhz * 1e6)
    if program.config.frontend == "audio":
        from tritwave_hw.compiler.clock import get_minimum_clock_hz
        from tritwave_hw.target.audio import get_clock_step_hz, get_default_port, round_up_clock_hz

        step_hz = get_clock_step_hz(port or get_default_port(program.config))
        return round_up_clock_hz(get_minimum_clock_hz(program), step_hz)
    if program.config.ram_ports == 2:
        return options.ENGINE_HZ
    minimum_mhz = math.ceil(2 * program.worst_cycles * program.network.input.fps / 1e6)
    return 1_000_000 << (minimum_mhz - 1).bit_length()


def run(args: Namespace) -> int:
    from tritwave_hw.compiler import choose_config
    from tritwave_sw.audio import is_audio_file

    default = {None: "fast", "ice40": "nano"}.get(args.fpga, "compact")
    if args.network is None and not any(map(is_audio_file, args.recordings)):
        args.config = args.config or default  # the configuration then selects the network
    network = options.load_network_option(args)
    args.config = options.get_config_name(args, network, default)
    run_flow = _run_fpga_flow if args.fpga else _run_asic_flow
    return run_flow(args, choose_config(args.config, network), network)


def _run_asic_flow(args: Namespace, config: Config, network: Network) -> int:
    from tqdm import tqdm

    from tritwave_hw.compiler import compile_network
    from tritwave_hw.verilog.writer import TOP
    from tritwave_sw.support.settings import load_settings

    from ..flow.asic.handoff import get_handoff_paths
    from ..flow.asic.measure import Measurement
    from ..flow.asic.sram_model import Sram
    from ..flow.asic.technology import load_technology
    from ..reports.implementation import format_asic_report
    from ..reports.plots.report import plot_report
    from ..workflows.cosimulation import open_example

    if args.inferences < 1:
        raise InputError(f"--inferences must be 1 or more, not {args.inferences}")
    if args.port and config.frontend != "audio":
        raise InputError("--port needs a network that takes audio")
    plot_path = args.out / "report.png"
    paths = [*get_handoff_paths(args.out, TOP, with_macros=args.pdk == "sg13g2"), plot_path]
    outputs = check_outputs(args, *paths)
    sources = args.recordings or [open_example(network)]
    if config.frontend == "audio":
        clips = list(map(options.make_clip_opener(args, network).open_clip, sources))
    else:
        clips = [options.open_clip_option(args, source, network) for source in sources]
    sram = args.sram and load_settings(Sram, args.sram)
    technology = load_technology(args.pdk, args.liberty, sram)
    clock_hz = choose_clock_hz(args.mhz, compile_network(network, config), args.port)
    measurement = Measurement(config, network, technology, clock_hz, args.ticks, args.port)
    reports = []
    for clip in clips:
        with tqdm(unit="window", leave=False, delay=2, disable=None) as progress:
            metrics = measurement.measure_clip(clip, args.inferences, progress.update)
        notes = [*clip.notes, *measurement.notes]
        reports.append({"recording": clip.name, **metrics, "notes": notes})
        print(json.dumps(reports[-1]) if args.json else format_asic_report(reports[-1]), flush=True)
    with outputs.write_directory(args.out) as directory:
        title = f"{args.config} at {clock_hz / 1e6:g} MHz"
        plot_report(reports, title, directory / plot_path.name)
        measurement.write_handoff(directory)
    print("Wrote", *paths, sep="\n  ", file=sys.stderr)
    return MISMATCH if any(report["mismatches"] for report in reports) else 0


def _run_fpga_flow(args: Namespace, config: Config, network: Network) -> int:
    from ..flow.fpga import fit_core, get_fit_paths
    from ..reports.implementation import format_fpga_report

    if args.recordings or args.pdk or args.liberty or args.sram:
        raise InputError("--fpga takes no recording, --pdk, --liberty or --sram")
    paths = get_fit_paths(args.fpga, args.out)
    with check_outputs(args, *paths).write_directory(args.out) as directory:
        metrics = fit_core(config, network, args.fpga, directory)
    if paths:
        print("Wrote", *paths, sep="\n  ", file=sys.stderr)
    print(json.dumps(metrics) if args.json else format_fpga_report(metrics))
    return 0
