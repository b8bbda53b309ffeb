"""Add, extend or delete a learned class, from a few recordings and without training."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from . import options
from .outputs import add_force_option, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="*", metavar="RECORDING", help="each is one example of the class")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "--class", dest="class_name", metavar="CLASS", help="the class to add or extend"
    )
    action.add_argument("--delete", metavar="CLASS", help="the learned class to delete")
    add("--out", type=Path, required=True, metavar="FILE", help="the new network file")
    add(
        "--config", help="learn through the RTL of this core, which gets a prototype head if needed"
    )
    add_force_option(parser)
    options.add_network(parser)
    options.add_recording_options(parser)


def run(args: Namespace) -> None:
    from tritwave_sw.errors import InputError
    from tritwave_sw.learning import EntryLearner, delete_class, learn_entry, learn_from_clips
    from tritwave_sw.network_file import save_network
    from tritwave_sw.reference.golden import limit_blas_threads

    from ..reports.learning import print_learning

    if args.delete is not None and args.recordings:
        raise InputError("--delete takes no recordings")
    outputs = check_outputs(args, args.out)
    network = options.load_network_option(args)
    clips = [options.open_clip_option(args, path, network) for path in args.recordings]
    if args.delete is not None:
        network = delete_class(network, args.delete)
    else:
        learner: EntryLearner = learn_entry
        if args.config:
            from ..workflows.learning import learn_entry_in_rtl

            learner = partial(learn_entry_in_rtl, args.config)
        with limit_blas_threads():
            network = learn_from_clips(network, args.class_name, clips, learner)
    with outputs.write(args.out) as temporary_path:
        save_network(network, temporary_path)
    print_learning(network, args.out, clips, args.json)
