"""The text and JSON report of a regression."""

import json
import sys
from collections import Counter
from collections.abc import Sequence

from tritwave_sw.support.junit import TestResult
from tritwave_tb.cosim.regression import Batch


def print_batch(batch: Batch, results: Sequence[TestResult], as_json: bool) -> None:
    """Print each failure to stderr and, unless `as_json`, the batch's pass count to stdout."""
    failed = [result for result in results if result.failure or result.error]
    for result in failed:
        print(f"{result.group}, {result.name}: {result.failure or result.error}", file=sys.stderr)
    if not as_json:
        title = f"{batch.config_name}, seeds {batch.seeds[0]} to {batch.seeds[-1]}"
        print(f"{title}: {len(results) - len(failed)} of {len(results)} pass", flush=True)


def print_totals(totals: Counter[str], as_json: bool) -> None:
    template = (
        "{networks} networks on {configurations} configurations, {inferences} inferences: "
        "{failures} failed, {errors} without a result"
    )
    print(json.dumps(totals) if as_json else template.format_map(totals))
