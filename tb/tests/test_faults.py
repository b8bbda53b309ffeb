"""Runs the cocotb tests of bench_faults.py in Verilator and Icarus Verilog."""

import pytest

from tritwave_hw.config import PRESETS
from tritwave_tb.build import build_harness
from tritwave_tb.simulators.icarus import build_icarus

TINY = PRESETS["tiny"]


def test_core_flags_each_fault_and_recovers(run_fault_bench):
    run_fault_bench(build_harness(TINY), TINY, "^(?!.*counters_wrap)", reset_stride=23)


def test_counters_wrap_and_reset_clears_x_in_icarus(run_fault_bench, program):
    program("iverilog")
    run_fault_bench(build_icarus(TINY), TINY, "counters_wrap|reset", reset_stride=251)


@pytest.mark.slow
def test_reset_at_every_cycle_and_corrupted_descriptors(run_fault_bench):
    run_fault_bench(build_harness(TINY), TINY, "reset|corrupted_descriptor", reset_stride=1)
