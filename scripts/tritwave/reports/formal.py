"""The text and JSON report of a formal property."""

import json
from dataclasses import asdict

from tritwave_tb.formal.prover import ProofResult

from ..workflows.formal import STATUS_LABELS, describe_property


def print_proof_result(proof_name: str, result: ProofResult, as_json: bool) -> None:
    if as_json:
        line = json.dumps({"proof": proof_name, **asdict(result)})
    else:
        line = f"{STATUS_LABELS[result.holds]:9} {proof_name}: {describe_property(result)}"
    print(line, flush=True)
