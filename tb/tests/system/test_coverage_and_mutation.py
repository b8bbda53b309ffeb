"""RTL coverage and mutation testing.

`make coverage` and `make mutate` run these, and the reports go to build/. The environment
variable MUTANTS selects mutants by number, and `-k` selects a core.
"""

import os
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tritwave_hw.config_file import format_config
from tritwave_hw.verilog.writer import TOP
from tritwave_sw.errors import ToolError
from tritwave_sw.network_file import save_network
from tritwave_tb.build import build_simulator, core_files, get_harness_files
from tritwave_tb.cosim import regression
from tritwave_tb.cosim.regression import Batch
from tritwave_tb.cosim.runner import Bench
from tritwave_tb.coverage.measurement import COVERAGE_FLAGS, enable_coverage, measure_coverage
from tritwave_tb.mutation.injection import enable_mutant, inject_mutants
from tritwave_tb.mutation.results import (
    MutantClassifier,
    filter_mutants,
    find_failures,
    format_report,
    load_reasons,
)
from tritwave_tb.simulators.interface import HARNESS
from tritwave_tb.simulators.launch import run_cocotb_tests
from tritwave_tb.stimulus.audio import AUDIO_CORE
from tritwave_tb.stimulus.quantised.configs import draw_quantised_config

from .. import test_detection

REPORT_DIRECTORY = Path(__file__).parents[3] / "build"
# By core: a pattern for the names of the modules that it measures, and its number of mutants.
# The layer counters are the same in every core, and only `ternary` has their fault bench.
SCOPES = {
    "ternary": ("", 250),
    "image": ("_engine(?!_counters)|_unit|_frontend|_head", 60),
    "audio": ("_frontend|_head_(?!majority|ranker|score)", 40),
}
SEEDS = {f"seeds from {a}": range(a, b) for a, b in pairwise((0, 4, 20, 50, 100))}
# The checks that run first on a mutant, by a substring of its module's name.
LIKELY_CHECKS = {
    "export": ["export", "bus"],
    "manager": ["export"],
    "dvs": ["sensors", "seeds from 0", "seeds from 4", "seeds from 20"],
    "engine_counters": ["seeds from 0", "seeds from 4", "seeds from 20", "faults"],
    "scanner": ["single pixels", *SEEDS],
    "engine": [*SEEDS, "single pixels"],
    "head": [*SEEDS, "control"],
    "unit": [*SEEDS],
    "ram": [*SEEDS],
    "ring": [
        "seeds from 0",
        "seeds from 4",
        "export",
        "single pixels",
        "seeds from 20",
        "seeds from 50",
    ],
    "accumulator": [*SEEDS],
    "": ["seeds from 0", "seeds from 4", "faults", "control", "bus", "export", "seeds from 20"],
}
PUBLIC_COUNTERS = """`verilator_config
public_flat_rw -module "*_registers" -var "counters_*_value"
public_flat_rw -module "*_head" -var "*sequence*"
"""


@pytest.fixture(scope="module", params=SCOPES)
def core_name(request):
    return request.param


@pytest.fixture(scope="module")
def config(core_name, cores):
    """Three cores that together have every block but the other buses."""
    array = {"units": 3, "slices": 8, "slice_channels": 1, "channels": 11, "layers": 6}
    array |= {"learned_classes": 3, "weight_words": 60, "map_words": 40, "taps": 3, "bins": 5}
    detector = {"frontend": "image", "width": 9, "export": True, "output_words": 720}
    return {
        "ternary": replace(cores["axi4lite"], **array),
        "image": replace(draw_quantised_config(5), **detector, channels=21, frames=11),
        "audio": AUDIO_CORE,
    }[core_name]


@pytest.fixture
def build_design(config, tmp_path):
    """Builds the core in `files`, either bare (`TOP`) or inside the harness (`HARNESS`)."""

    def build_top(top, files, flags=()):
        (control_file := tmp_path / "counters.vlt").write_text(PUBLIC_COUNTERS)
        wrappers = [control_file, *get_harness_files(config)] if top == HARNESS else []
        return build_simulator([*wrappers, *files], top, flags=flags)

    return build_top


@pytest.fixture
def checks(
    config,
    run_bench,
    run_fault_bench,
    single_pixel_cases,
    simulate_and_check,
    monkeypatch,
    tmp_path,
):
    """Each check's top module and function, by name. A failing check raises `ToolError`."""
    monkeypatch.setattr(regression, "random_case", cache(regression.random_case))

    def check_regression(seeds, simulator):
        for result in Batch("", config, seeds).simulate_cases(simulator):
            if result.failure:
                raise ToolError(result.failure)

    def check_single_pixels(simulator):
        for failure in simulate_and_check(Bench(config, simulator=simulator), single_pixel_cases):
            raise ToolError(failure)

    def check_map_export(simulator):
        (tmp_path / "config.toml").write_text(format_config(config))
        save_network(test_detection.NETWORK, tmp_path / "network.safetensors")
        np.save(tmp_path / "frames.npy", test_detection.FRAMES)
        bench, env = (
            Path(__file__).with_name("bench_detection.py"),
            {"COCOTB_TEST_FILTER": "export"},
        )
        list(run_cocotb_tests(simulator, bench, tmp_path, env=env))

    regressions = {
        name: (HARNESS, partial(check_regression, seeds)) for name, seeds in SEEDS.items()
    }
    if config.is_quantised:
        return regressions | ({"export": (HARNESS, check_map_export)} if config.export else {})
    return {
        "single pixels": (HARNESS, check_single_pixels),
        **regressions,
        "faults": (
            HARNESS,
            lambda simulator: run_fault_bench(simulator, config, ".", reset_stride=97),
        ),
        **{
            name: (TOP, partial(run_bench, f"bench_{name}.py", config=config))
            for name in ("bus", "control", "export", "sensors")
        },
    }


@pytest.mark.slow
def test_coverage(core_name, config, build_design, checks, tmp_path):
    files = core_files(config)
    simulators = {top: build_design(top, files, COVERAGE_FLAGS) for top in dict(checks.values())}
    for name, (top, check) in checks.items():
        check(enable_coverage(simulators[top], tmp_path / f"{name}.dat"))
    coverage = measure_coverage(tmp_path.glob("*.dat"), files, SCOPES[core_name][0])
    write_report(f"coverage-{core_name}.txt", coverage.format_report())
    assert coverage.get_hit_fraction("lines") >= 0.95 and coverage.get_hit_fraction("nets") >= 0.95


@pytest.mark.slow
def test_mutation(core_name, config, build_design, checks, monkeypatch):
    monkeypatch.setenv("TRITWAVE_TIMEOUT_CYCLES", "3000")
    monkeypatch.setenv("COCOTB_MAX_FAILURES", "1")
    module_pattern, mutant_count = SCOPES[core_name]
    core = inject_mutants(core_files(config), mutant_count, module_pattern)
    assert len(core.mutants) == mutant_count
    reasons = load_reasons(Path(__file__).with_name("survivors") / f"{core_name}.toml")
    get_simulator = cache(lambda top: build_design(top, [core.verilog_path]))

    def run_check(name, mutant):
        top, check = checks[name]
        check(enable_mutant(get_simulator(top), mutant) if mutant else get_simulator(top))

    classifier, results = MutantClassifier(core.prove_equivalent, run_check, reasons), []
    for mutant in filter_mutants(core.mutants, os.environ.get("MUTANTS", "")):
        likely = next(names for part, names in LIKELY_CHECKS.items() if part in mutant.module)
        likely = [name for name in likely if name in checks]
        results.append(classifier.classify(mutant, likely, list(checks)))
        print(results[-1], flush=True)
    is_full_run = len(results) == mutant_count
    write_report(
        f"mutation-{core_name}.txt", format_report(results, reasons, is_full_run=is_full_run)
    )
    failures = list(find_failures(results, is_full_run=is_full_run))
    assert not failures, "\n".join(failures)


def write_report(name, text):
    REPORT_DIRECTORY.mkdir(exist_ok=True)
    (REPORT_DIRECTORY / name).write_text(text)
    print("", text.split("\n\n")[0], f"Full report: {REPORT_DIRECTORY / name}", sep="\n")
