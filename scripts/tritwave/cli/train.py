"""Train a network from a recipe, fold it to integers and evaluate it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import options
from .outputs import add_force_option, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    recipe = parser.add_mutually_exclusive_group()
    recipe.add_argument(
        "recipe",
        nargs="?",
        metavar="RECIPE",
        help="default, paper, follow-up, gesture, nmnist, tenn, tenn-float, fine-tune, "
        "keywords, keywords-baseline, or a TOML file "
        "(default: fine-tune with --init, else default)",
    )
    recipe.add_argument(
        "--recipe", dest="recipe_option", metavar="RECIPE", help="the same, as an option"
    )
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="IBM's layout, tonic's, Speech Commands', or one subdirectory per class",
    )
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="directory for the network, curves and checkpoint; an interrupted run resumes "
        "(default: runs/RECIPE)",
    )
    add(
        "--init",
        metavar="NAME|FILE",
        help="start from this network and keep its topology, or from a task's checkpoint",
    )
    add(
        "--keep-classes",
        action="store_true",
        help="with --init, keep its classes and add the data's others",
    )
    add("--seed", type=int, default=0, help="default: %(default)s")
    add(
        "--held-out",
        type=float,
        metavar="SHARE|COUNT",
        help="test on the last subjects, or else the last files of each class "
        "(default: the recipe's)",
    )
    add_force_option(parser)
    options.add_config(parser)
    options.add_read_options(parser)
    options.add_view_options(parser)


def run(args: Namespace) -> None:
    from ..reports.task_training import print_task_training
    from ..reports.training import print_note, print_training
    from ..workflows.task_training import has_task, run_task
    from ..workflows.training import TrainingJob

    job = TrainingJob(
        recipe=args.recipe or args.recipe_option,
        data_directory=args.data,
        output_directory=args.out,
        initial_network=args.init,
        keep_classes=args.keep_classes,
        held_out=args.held_out,
        config_name=args.config,
        seed=args.seed,
        read_options=options.get_read_options(args),
        view_options=options.get_view_options(args),
    )
    if has_task(job):
        print_task_training(run_task(job, check_outputs(args), print_note), args.json)
    else:
        print_training(job.run(check_outputs(args), print_note), args.json)
