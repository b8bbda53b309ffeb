"""Remove noise from speech, with the golden model or the RTL."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import get_exit_status
from .outputs import add_force_option, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs=1, metavar="IN", help="an audio file")
    add("output", type=Path, metavar="OUT", help="a WAV, FLAC or AIFF file: 16 kHz, mono, 16 bits")
    add("--network", default="denoise", metavar="NAME|FILE", help="default: %(default)s")
    add(
        "--config",
        metavar="PRESET|FILE",
        help="simulate this core, such as audio, and compare each sample with the golden model",
    )
    add(
        "--port",
        type=str.lower,
        choices=("stream", "i2s", "pdm"),
        help="with --config, the input port (default: stream)",
    )
    add_force_option(parser)


def run(args: Namespace) -> int:
    from tritwave_sw.network_file import load_network

    from ..reports.denoising import print_denoising
    from ..workflows.denoising import denoise_file

    outputs = check_outputs(args, args.output)
    network = load_network(args.network)
    result = denoise_file(args.recordings[0], args.output, network, outputs, args.config, args.port)
    print_denoising(result, args.json)
    return get_exit_status(has_failure=bool(result.outcome and result.outcome.difference))
