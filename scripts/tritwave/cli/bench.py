"""Measure cycles, storage and speed, and compare them with CUTIE's."""

from argparse import ArgumentParser, Namespace

from . import options

PARTS = ("presets", "topologies", "quantised", "commands", "software")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "parts", nargs="*", choices=PARTS, metavar="PART", help=f"default: {' '.join(PARTS)}"
    )
    options.add_network(parser)


def run(args: Namespace) -> None:
    from ..benchmarks.suite import run_benchmark
    from ..reports.tables import print_benchmark

    network = options.load_network_option(args)
    for part in args.parts or PARTS:
        print_benchmark(part, run_benchmark(part, network), args.json)
