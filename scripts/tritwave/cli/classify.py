"""Classify recordings with the golden model."""

from argparse import ArgumentParser, Namespace

from tritwave_sw.errors import InputError

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        nargs="+",
        metavar="RECORDING",
        help="a file of events, images or audio, or - for live events on standard input",
    )
    options.add_network(parser)
    options.add_recording_options(parser)


def run(args: Namespace) -> None:
    from tritwave_sw.ir.tensors import Layout
    from tritwave_sw.reference.golden import limit_blas_threads

    from ..reports.decisions import print_decisions, print_live_decisions
    from ..workflows.clips import is_live_source

    network = options.load_network_option(args)
    if network.graph.output.layout is not Layout.SCORES:
        raise InputError("the network is not a classifier: use `tritwave detect` or `denoise`")
    opener = options.make_clip_opener(args, network)
    with limit_blas_threads():
        if not any(map(is_live_source, args.recordings)):
            for clip in [opener.open_clip(path) for path in args.recordings]:
                print_decisions(clip, clip.golden_decisions(), args.json)
        elif len(args.recordings) == 1:
            with opener.open_live_clip(args.recordings[0]) as live_clip:
                print_live_decisions(live_clip, args.json)
        else:
            raise InputError("a live stream (- or a pipe) must be the only recording")
