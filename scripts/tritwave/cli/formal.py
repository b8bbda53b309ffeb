"""Prove properties of the RTL's blocks for every input, at small sizes."""

from argparse import ArgumentParser, Namespace
from functools import partial

from . import get_exit_status
from .options import add_batch_options, make_workers
from .outputs import check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("proofs", nargs="*", metavar="PROOF", help="default: all")
    add_batch_options(parser)


def run(args: Namespace) -> int:
    from ..reports.formal import print_proof_result
    from ..workflows.formal import run_proofs

    outputs = check_outputs(args, args.junit)
    on_result = partial(print_proof_result, as_json=args.json)
    results = run_proofs(args.proofs, make_workers(args), args.junit, outputs, on_result)
    return get_exit_status(
        has_failure=any(result.failure for result in results),
        has_error=any(result.error for result in results),
    )
