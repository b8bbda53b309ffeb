"""Simulate the RTL on recordings, and compare every score with the golden model."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from tritwave_sw.errors import InputError

from . import get_exit_status, options
from .outputs import check_outputs

_DEFAULT_WAVES = Path("waves.fst")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="*", metavar="RECORDING", help="default: an example")
    options.add_network(parser)
    options.add_detection_options(parser)
    options.add_config(parser, default=None)
    parser.add_argument(
        "--port",
        type=str.lower,
        choices=("stream", "dvs128", "dvs132s", "evt2", "host", "i2s", "pdm"),
        help="the input port (default: stream, or for audio the core's first microphone port); "
        "evt2 or dvs132s is added to the core, and "
        "dvs132s has 104 rows; `host` writes complete frames over the bus",
    )
    parser.add_argument(
        "--waves",
        type=Path,
        nargs="?",
        const=_DEFAULT_WAVES,
        metavar="FILE.fst",
        help=f"write FST waveforms; only the first unit is traced (default: {_DEFAULT_WAVES})",
    )
    parser.add_argument(
        "--html", type=Path, metavar="PAGE.html", help="write an HTML report of one recording"
    )
    options.add_recording_options(parser)
    options.add_batch_options(parser)


def run(args: Namespace) -> int:
    from ..reports.cosimulation import print_outcome
    from ..workflows.cosimulation import Cosimulation

    if args.waves and args.waves.suffix.lower() != ".fst":  # as in `sim --waves clap.npy`
        args.recordings, args.waves = [str(args.waves), *args.recordings], _DEFAULT_WAVES
    if args.html and (len(args.recordings) > 1 or args.html.suffix.lower() != ".html"):
        raise InputError("--html takes a name that ends in .html, and one recording")
    outputs = check_outputs(args, args.junit, args.html, args.waves)
    network = options.load_network_option(args)
    cosimulation = Cosimulation(
        recordings=args.recordings,
        opener=options.make_clip_opener(args, network),
        config_name=options.get_config_name(args, network),
        port=args.port,
        waves_path=args.waves,
        html_path=args.html,
    )
    on_outcome = partial(print_outcome, as_json=args.json)
    results = cosimulation.run(options.make_workers(args), args.junit, outputs, on_outcome)
    return get_exit_status(has_failure=any(result.failure for result in results))
