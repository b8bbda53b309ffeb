"""Run random networks and events through the RTL, and compare every layer with the golden model."""

from argparse import ArgumentParser, Namespace
from functools import partial

from . import get_exit_status
from .options import add_batch_options, make_integer_parser, make_workers
from .outputs import check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, make_integer_parser(1)
    add(
        "--config",
        action="append",
        metavar="PRESET|FILE|random:SEED|quantised:SEED|audio:SEED",
        help="may be given several times (default: tiny)",
    )
    add(
        "--random-configs",
        type=make_integer_parser(0),
        default=0,
        metavar="N",
        help="add random:0 to random:N-1",
    )
    add(
        "--quantised-configs",
        type=make_integer_parser(0),
        default=0,
        metavar="N",
        help="add quantised:0 to quantised:N-1, which have the quantised operators",
    )
    add(
        "--audio-configs",
        type=make_integer_parser(0),
        default=0,
        metavar="N",
        help="add audio:0 to audio:N-1, which have the audio front end",
    )
    add(
        "--networks",
        type=count,
        default=25,
        metavar="N",
        help="per configuration (default: %(default)s)",
    )
    add(
        "--inferences",
        type=count,
        default=4,
        metavar="N",
        help="per network (default: %(default)s)",
    )
    add(
        "--seed",
        type=make_integer_parser(0),
        default=0,
        help="the first network's seed (default: 0)",
    )
    add("--simulator", choices=("verilator", "icarus"), default="verilator")
    add_batch_options(parser)


def run(args: Namespace) -> int:
    from ..reports.regression import print_batch, print_totals
    from ..workflows.regression import Regression

    regression = Regression(
        config_names=args.config or (),
        random_config_count=args.random_configs,
        quantised_config_count=args.quantised_configs,
        audio_config_count=args.audio_configs,
        network_count=args.networks,
        inference_count=args.inferences,
        first_seed=args.seed,
        simulator=args.simulator,
    )
    outputs, on_batch = check_outputs(args, args.junit), partial(print_batch, as_json=args.json)
    totals = regression.run(make_workers(args), args.junit, outputs, on_batch)
    print_totals(totals, args.json)
    return get_exit_status(has_failure=totals["failures"] > 0, has_error=totals["errors"] > 0)
