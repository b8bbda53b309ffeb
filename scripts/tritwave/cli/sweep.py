"""Compare networks and cores by accuracy, power, area and cycles, and pick the best."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tritwave_sw.errors import InputError

from . import get_exit_status, options
from .outputs import add_force_option, check_outputs
from .report import add_clock_option, add_library_options, choose_clock_hz, make_number_parser

if TYPE_CHECKING:
    from tritwave_hw.compiler import Program
    from tritwave_sw.clip import Clip
    from tritwave_sw.network import Network

_DEFAULT_CORES = ("12x1", "24x2", "48x4", "96x8")
_DEFAULT_SUBJECTS = 5


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cores",
        nargs="*",
        metavar="CORE",
        help="a value of --config, or UNITSxSLICES for a core with that array, sized to the "
        f"network (default: {' '.join(_DEFAULT_CORES)}, and nano if the network fits it)",
    )
    add(
        "--network",
        action="append",
        metavar="NAME|FILE",
        help="repeat for several (default: gesture, and gesture-nano for the core nano)",
    )
    add(
        "--base",
        default="fast",
        metavar="PRESET|FILE",
        help="the other settings of UNITSxSLICES cores",
    )
    add(
        "--out",
        type=options.parse_directory,
        default="build/sweep",
        metavar="DIR",
        help="directory for the plot and each core's --config file (default: %(default)s)",
    )
    add_force_option(parser)
    add = parser.add_argument_group("pick the most accurate core within these limits").add_argument
    add("--max-power-uw", type=make_number_parser(), metavar="UW", help="average power")
    add("--max-area", type=make_number_parser(), metavar="UM2", help="area in square micrometres")

    add = parser.add_argument_group("accuracy").add_mutually_exclusive_group().add_argument
    add("--data", type=Path, metavar="DIR", help="labelled clips, as for eval")
    add(
        "--simulated",
        type=options.make_integer_parser(1),
        metavar="PEOPLE",
        help=f"number of unseen simulated subjects (default: {_DEFAULT_SUBJECTS})",
    )

    group = parser.add_argument_group("area and power")
    add = group.add_mutually_exclusive_group().add_argument
    add("--no-area", action="store_true", help="skip synthesis and power, which take minutes")
    add_library_options(add)
    add = group.add_argument
    add(
        "--recording",
        dest="recordings",
        action="append",
        metavar="FILE",
        help="measure power on this recording; repeat for a mean (default: an example)",
    )
    add(
        "--inferences",
        type=options.make_integer_parser(1),
        default=2,
        metavar="N",
        help="maximum number of inferences to simulate per recording (default: %(default)s)",
    )
    add_clock_option(add)
    options.add_rejection_options(parser)
    options.add_recording_options(parser)


def run(args: Namespace) -> int:
    from ..flow.asic.technology import load_technology
    from ..reports.plots.sweep import plot_sweep
    from ..reports.sweep import print_best, print_sweep
    from ..workflows.sweep import PowerSettings, compile_candidates, measure_candidates, select_best

    limits = {"average_power_uw": args.max_power_uw, "area_um2": args.max_area}
    limits = {key: limit for key, limit in limits.items() if limit is not None}
    if args.no_area and (limits or args.recordings or args.mhz):
        raise InputError("--no-area excludes --max-power-uw, --max-area, --recording and --mhz")
    networks = {
        name: options.load_network_option(Namespace(**vars(args) | {"network": name}))
        for name in args.network or _get_default_networks(args.cores or _DEFAULT_CORES)
    }
    cores, optional_cores = (args.cores, []) if args.cores else (_DEFAULT_CORES, ["nano"])
    candidates, notes = compile_candidates(networks, cores, optional_cores, args.base, args.out)
    plot_path = args.out / "sweep.png"
    outputs = check_outputs(args, *(each.config_path for each in candidates), plot_path)
    for note in notes:
        _print_note(note)
    networks = {each.network_name: networks[each.network_name] for each in candidates}

    power = None
    if not args.no_area:
        choose_clock = partial(_choose_clock_hz, args.mhz)
        for candidate in candidates:
            choose_clock(candidate.program)  # rejects a slow clock before the first measurement
        clips = _open_power_clips(args, networks, is_required=bool(limits))
        technology = load_technology(args.pdk, args.liberty)
        power = PowerSettings(technology, clips, args.inferences, choose_clock)
    accuracies = _measure_accuracies(args, networks)
    if limits and len(networks) > 1 and None in accuracies.values():
        raise InputError("a pick among networks needs the accuracy of each: give --data DIR")

    rows = print_sweep(measure_candidates(candidates, accuracies, power, outputs), args.json)
    with outputs.write(plot_path) as temporary_path:
        plot_sweep(rows, limits, temporary_path)
    print("Wrote", plot_path, file=sys.stderr)
    if has_mismatch := any(row.get("mismatches") for row in rows):
        _print_note("a mapped netlist does not match the golden model")
    elif limits:
        print_best(select_best(rows, limits), args.json)
    return get_exit_status(has_mismatch)


def _get_default_networks(cores: Sequence[str]) -> list[str]:
    names = (options.get_network_name(Namespace(config=core, network=None)) for core in cores)
    return list(dict.fromkeys(names))


def _print_note(note: str) -> None:
    print("note:", *note.splitlines(), file=sys.stderr)


def _choose_clock_hz(mhz: float | None, program: Program) -> int:
    """Return the clock of `report`. Its default is raised to what a slow core needs."""
    from tritwave_hw.compiler.clock import check_clock, get_minimum_clock_hz

    clock_hz = choose_clock_hz(mhz, program)
    if mhz is None:
        return max(clock_hz, get_minimum_clock_hz(program))
    check_clock(program, clock_hz, "raise --mhz")
    return clock_hz


def _open_power_clips(
    args: Namespace, networks: Mapping[str, Network], is_required: bool
) -> dict[str, list[Clip]]:
    """Return each network's clips. Unless `is_required`, the example may not suit a network."""
    from tritwave_sw.datasets import open_example_recording

    if not (sources := args.recordings):
        recording, description = open_example_recording()
        _print_note(f"power is measured on {description}")
        sources = [recording]
    clips: dict[str, list[Clip]] = {}
    for name, network in networks.items():
        try:
            clips[name] = [options.open_clip_option(args, source, network) for source in sources]
        except InputError as error:
            if is_required or args.recordings:
                raise
            _print_note(f"{name} gets no power without --recording: {error}")
            clips[name] = []
    return clips


def _measure_accuracies(
    args: Namespace, networks: Mapping[str, Network]
) -> dict[str, float | None]:
    """Return the window accuracy of `eval`, or `None` for a network without the clips' classes."""
    from tritwave_sw.evaluation import evaluate
    from tritwave_sw.events.simulator import CLASSES

    from ..workflows.evaluation import ClipSources

    is_default = not (args.data or args.simulated)
    if is_default and args.no_area:
        return {}
    sources = ClipSources(
        directory=args.data,
        read_options=options.get_read_options(args),
        split=None,
        held_out=None,
        simulated_subjects=_DEFAULT_SUBJECTS if is_default else args.simulated,
        background_minutes=None,
        scenes=None,
    )
    accuracies: dict[str, float | None] = dict.fromkeys(networks)
    for name, network in networks.items():
        if is_default and not set(network.classes) >= set(CLASSES):
            _print_note(f"{name} gets no accuracy without --data: it lacks the simulated classes")
            continue
        clips, (description,) = sources.collect_clips(network)
        _print_note(f"the accuracy of {name} is measured on {description}")
        view_options, jobs = options.get_view_options(args), os.process_cpu_count() or 1
        accuracies[name] = evaluate(network, clips, view_options, jobs=jobs).window_accuracy
    return accuracies
