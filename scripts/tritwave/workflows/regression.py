"""A regression of random networks over several configurations."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tritwave_sw.support.junit import TestResult, record_junit
from tritwave_sw.support.outputs import OutputFiles
from tritwave_sw.support.workers import Workers
from tritwave_tb.cosim.regression import Batch, CaseResult, create_batches


@dataclass(frozen=True)
class Regression:
    """The options of `tritwave regress`."""

    config_names: Sequence[str]
    random_config_count: int
    quantised_config_count: int
    audio_config_count: int
    network_count: int  # for each configuration
    inference_count: int  # for each network
    first_seed: int
    simulator: str

    def run(
        self,
        workers: Workers,
        junit_path: Path | None,
        outputs: OutputFiles,
        on_batch: Callable[[Batch, list[TestResult]], None],
    ) -> Counter[str]:
        """Return the totals: `configurations`, `failures`, `errors` and the coverage counters."""
        tasks = self._plan_batches()
        totals: Counter[str] = Counter(configurations=len({batch.config for batch in tasks}))
        with record_junit(junit_path, outputs) as test_results:
            for cases, batch in zip(workers.map(Batch.run, tasks), tasks, strict=True):
                batch_results = [_make_test_result(batch, case) for case in cases]
                test_results += batch_results
                for case in cases:
                    failures, errors = int(bool(case.failure)), int(bool(case.error))
                    totals.update(case.feature_counts, failures=failures, errors=errors)
                on_batch(batch, batch_results)
        return totals

    def _plan_batches(self) -> list[Batch]:
        counts = {"random": self.random_config_count, "quantised": self.quantised_config_count}
        counts["audio"] = self.audio_config_count
        random_names = (f"{kind}:{seed}" for kind in counts for seed in range(counts[kind]))
        tasks = []
        for index, name in enumerate([*self.config_names, *random_names] or ["tiny"]):
            start = self.first_seed + index * self.network_count
            seeds = range(start, start + self.network_count)
            tasks += create_batches(name, seeds, self.inference_count, self.simulator)
        return tasks


def _make_test_result(batch: Batch, case: CaseResult) -> TestResult:
    failure, error = (
        message and f"{message}\nreproduce with: {batch.format_reproduction_command(case.seed)}"
        for message in (case.failure, case.error)
    )
    return TestResult(batch.config_name, f"seed {case.seed}", failure, error)
