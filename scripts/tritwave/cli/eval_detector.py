"""The part of `tritwave eval` for a detector."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from tritwave_sw.errors import InputError

from . import options

if TYPE_CHECKING:
    from tritwave_sw.network import Network

    from ..workflows.evaluation import ClipSources


def add_detector_arguments(parser: ArgumentParser) -> None:
    options.add_detection_options(parser)
    parser.add_argument(
        "--label-names",
        type=options.parse_names,
        metavar="NAME,...",
        help="for a detector, the class of each index in YOLO's or Prophesee's labels "
        "(default: the data set's names, else the network's)",
    )


def run_detector(args: Namespace, network: Network, sources: ClipSources) -> None:
    from tritwave_sw.evaluation.detection import evaluate_detector

    from ..reports.precision import print_precision
    from ..workflows.detection_evaluation import collect_samples

    unused_options = {
        "--simulated-background": args.simulated_background is not None,
        "--plot": args.plot,
        "--stream": args.stream,
        "--majority": args.majority != 1,
        "--noise-hz": args.noise_hz,
        "--offset": any(args.offset),
        "--min-margin": args.min_margin is not None,
        "--votes": args.votes is not None,
        "--wake-on": args.wake_on is not None,
    }
    for option in (option for option, is_given in unused_options.items() if is_given):
        raise InputError(f"{option} does not apply to a detector")
    samples, descriptions = collect_samples(network, sources, args.label_names)
    precision = evaluate_detector(network, samples, options.get_view_options(args), args.jobs)
    print_precision(precision, descriptions, args.json)
