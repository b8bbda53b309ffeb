"""Download or unpack the DVS128 Gesture data set (3 GB), or simulate scenes with boxes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import options
from .outputs import add_force_option, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: data, or scenes with --scenes"
    )
    parser.add_argument(
        "--scenes",
        type=options.make_integer_parser(1),
        metavar="COUNT",
        help="download nothing, and write simulated training scenes with boxes to --out",
    )
    add_force_option(parser)


def run(args: Namespace) -> None:
    from tritwave_sw.datasets import download, open_dataset

    from ..reports.dataset import print_dataset, print_scene_counts

    if args.scenes:
        from tritwave_sw.datasets.detection.writing import write_simulated_scenes

        directory = args.out or Path("scenes")
        counts = write_simulated_scenes(directory, args.scenes, check_outputs(args))
        print_scene_counts(directory, counts, args.json)
        return
    directory = args.out or download.DEFAULT_DIRECTORY
    download.fetch_dataset(directory, download.TONIC, download.IBM)
    print_dataset(directory, open_dataset(directory), args.json)
