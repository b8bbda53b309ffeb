"""Random cases in batches. Each batch is one run of the simulator."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import Config
from tritwave_hw.config_file import load_config
from tritwave_sw.errors import InputError, ToolError

from ..build import Simulator, build_harness
from ..learning.runner import find_learning_failures
from ..simulators.icarus import build_icarus
from ..stimulus.audio import draw_audio_config
from ..stimulus.quantised.configs import draw_quantised_config
from ..stimulus.quantised.detection import draw_detection_config
from ..stimulus.random_cases import random_case, random_config, random_periods
from .checks import find_failures
from .runner import Bench
from .statistics import count_features

BATCH_SIZE = 25  # cases
# By prefix.
CONFIG_GENERATORS = {
    "random": random_config,
    "quantised": draw_quantised_config,
    "audio": draw_audio_config,
    "detection": draw_detection_config,
}
SIMULATOR_BUILDERS: dict[str, Callable[[Config], Simulator]] = {
    "verilator": build_harness,
    "icarus": build_icarus,
}


@dataclass(frozen=True)
class CaseResult:
    seed: int
    failure: str | None = None  # the first failed check
    error: str | None = None  # why the case could not be checked
    feature_counts: Counter[str] = field(default_factory=Counter)  # from `count_features`


@dataclass(frozen=True)
class Batch:
    """Cases that run without a reset between them, so each inherits the RAM contents."""

    config_name: str  # a preset, a TOML path, or a key of `CONFIG_GENERATORS` and `:SEED`
    config: Config
    seeds: range
    inference_count: int = 4
    simulator_name: str = "verilator"

    def format_reproduction_command(self, seed: int) -> str:
        """Return the shell command that reproduces this batch up to and including `seed`."""
        options = {
            "config": self.config_name,
            "seed": self.seeds.start,
            "networks": seed + 1 - self.seeds.start,
            "inferences": self.inference_count,
            "simulator": self.simulator_name,
        }
        return shlex.join(["tritwave", "regress", *(f"--{k}={v}" for k, v in options.items())])

    def run(self) -> list[CaseResult]:
        """Return a result for each seed. After a simulator error, the remaining ones are errors."""
        results = []
        try:
            simulator = SIMULATOR_BUILDERS[self.simulator_name](Bench(self.config).config)
            for result in self.simulate_cases(simulator):
                results.append(result)
        except ToolError as error:
            # An error after the last case is attributed to that case.
            results = results[: len(self.seeds) - 1]
            failed_seed, *remaining_seeds = self.seeds[len(results) :]
            results.append(CaseResult(failed_seed, error=str(error)))
            message = f"not run: the simulator failed at seed {failed_seed}"
            results += [CaseResult(seed, error=message) for seed in remaining_seeds]
        return results

    def simulate_cases(self, simulator: Simulator) -> Iterator[CaseResult]:
        cases = [random_case(self.config, seed, self.inference_count) for seed in self.seeds]
        periods_ps = random_periods(self.config, self.seeds.start)
        bench = Bench(
            self.config, self.seeds.start, periods_ps, simulator=simulator, keep_outputs=True
        )
        learning_failures = find_learning_failures(bench, cases, self.seeds)
        for outcome, case, seed in zip(bench.run(cases), cases, self.seeds, strict=True):
            program = compile_network(outcome.clip.network, self.config)
            failure = next(find_failures(case, program, outcome), learning_failures.get(seed))
            yield CaseResult(seed, failure, feature_counts=count_features(case, program, outcome))


def create_batches(config_name: str, seeds: range, inferences: int, simulator: str) -> list[Batch]:
    """Split `seeds` into batches for the configuration that `Batch.config_name` describes."""
    prefix, _, number = config_name.partition(":")
    is_random = prefix in CONFIG_GENERATORS and number.isdecimal()
    config = CONFIG_GENERATORS[prefix](int(number)) if is_random else load_config(config_name)
    if not (config.engine and config.trace):
        raise InputError(
            f"{config_name}: to compare every layer, set engine = true and trace = true"
        )
    return [
        Batch(config_name, config, seeds[start : start + BATCH_SIZE], inferences, simulator)
        for start in range(0, len(seeds), BATCH_SIZE)
    ]
