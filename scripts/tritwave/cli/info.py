"""Describe recordings or networks."""

from argparse import ArgumentParser, Namespace

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a recording, or a network's file or name"
    )
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from ..reports.info import print_file_info

    for name in args.files:
        print_file_info(name, options.get_read_options(args), args.json)
