"""Print the boxes that a detector finds in recordings or frames, with the golden model."""

from argparse import ArgumentParser, Namespace

from tritwave_sw.errors import InputError

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        nargs="+",
        metavar="RECORDING",
        help="an event file, an image, an array or directory of frames, or - for live events",
    )
    parser.add_argument("--network", default="people", metavar="NAME|FILE", help="default: people")
    options.add_detection_options(parser)
    parser.add_argument(
        "--min-activity",
        type=options.make_integer_parser(0),
        metavar="N",
        help="a window with fewer than N non-zero values has no box (default: the network's)",
    )
    options.add_recording_options(parser)


def run(args: Namespace) -> None:
    from tritwave_sw.detector import detect_clip, get_detection
    from tritwave_sw.reference.golden import limit_blas_threads

    from ..reports.boxes import print_boxes, print_live_boxes
    from ..workflows.clips import is_live_source

    network = options.load_network_option(args)
    get_detection(network)
    opener = options.make_clip_opener(args, network)
    with limit_blas_threads():
        if not any(map(is_live_source, args.recordings)):
            for clip in [opener.open_clip(path) for path in args.recordings]:
                print_boxes(clip, detect_clip(clip), args.json)
        elif len(args.recordings) == 1:
            with opener.open_live_clip(args.recordings[0]) as live_clip:
                print_live_boxes(live_clip, args.json)
        else:
            raise InputError("a live stream (- or a pipe) must be the only recording")
