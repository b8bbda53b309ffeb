"""Running formal proofs by name."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tritwave_sw.errors import InputError
from tritwave_sw.support.junit import TestResult, record_junit
from tritwave_sw.support.outputs import OutputFiles
from tritwave_sw.support.settings import format_suggestion
from tritwave_sw.support.workers import Workers
from tritwave_tb.formal import PROOFS, run_proof
from tritwave_tb.formal.prover import ProofResult

STATUS_LABELS = {True: "proved", False: "FALSE", None: "UNDECIDED"}


def run_proofs(
    names: Sequence[str],
    workers: Workers,
    junit_path: Path | None,
    outputs: OutputFiles,
    on_result: Callable[[str, ProofResult], None],
) -> list[TestResult]:
    """Run the named proofs, or all if `names` is empty. Return a test result for each property."""
    names = names or list(PROOFS)
    for name in names:
        if name not in PROOFS:
            raise InputError(f"there is no proof `{name}`: {format_suggestion(name, PROOFS)}")
    with record_junit(junit_path, outputs) as test_results:
        for results, name in zip(workers.map(run_proof, names), names, strict=True):
            for result in results:
                on_result(name, result)
                label = STATUS_LABELS[result.holds]
                failure = label if result.holds is False else None
                error = label if result.holds is None else None
                test_results.append(TestResult(name, describe_property(result), failure, error))
    return test_results


def describe_property(result: ProofResult) -> str:
    return f"reachable: {result.goal}" if result.kind == "can" else result.goal
