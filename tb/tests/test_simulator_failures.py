"""A simulation that crashes, times out or compares nothing is a failure."""

import json
from dataclasses import replace

import pytest

from tritwave.cli import main
from tritwave_hw.config import PRESETS
from tritwave_sw.errors import ToolError
from tritwave_tb.build import Simulator, build_harness
from tritwave_tb.cosim import regression, transactions
from tritwave_tb.cosim.runner import Bench
from tritwave_tb.simulators import launch
from tritwave_tb.stimulus.random_cases import random_case

TINY = PRESETS["tiny"]
TEST_PREFIX = "import os, time, cocotb\n@cocotb.test()\nasync def check(dut):\n    "


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (TEST_PREFIX + "assert False", "failures in check"),
        (TEST_PREFIX + "os.abort()", "exited early, with status -6"),
        (TEST_PREFIX + "os._exit(0)", "exited early, with status 0"),
        (TEST_PREFIX + "await dut.irq.rising_edge", "failures in check"),
        (TEST_PREFIX + "time.sleep(600)", "timed out after 1 s"),
        (TEST_PREFIX.replace("test()", "test(skip=True)") + "pass", "no test ran"),
        ("", "exited early|no test ran"),
    ],
    ids=["fails", "crashes", "exits", "deadlocks", "times out", "skips", "is empty"],
)
def test_unsuccessful_simulation_raises_tool_error(source, message, tmp_path, monkeypatch):
    if "sleep" in source:
        monkeypatch.setattr(launch, "TIMEOUT_SECONDS", 1)
    (module := tmp_path / "module.py").write_text(source)
    with pytest.raises(ToolError, match=message):
        list(launch.run_cocotb_tests(build_harness(TINY), module, tmp_path))


def test_clip_without_inference_raises_tool_error():
    case = random_case(TINY, 1)
    recording = replace(case.clip.recording, chunks=lambda: iter(()))
    empty_clip = replace(case.clip, frame_count=0, recording=recording)
    case = replace(case, clip=empty_clip, options=replace(case.options, clock_hz=None))
    with pytest.raises(ToolError, match="no inference to compare"):
        list(Bench(TINY).run([case]))


@pytest.mark.parametrize("missing_kind", ["scores", "window", "output"])
def test_missing_transactions_fail_the_case(missing_kind, monkeypatch):
    read_transactions = transactions._read_transactions

    def read_with_loss(log_path, is_selected):
        return read_transactions(log_path, lambda kind: kind != missing_kind and is_selected(kind))

    monkeypatch.setattr(transactions, "_read_transactions", read_with_loss)
    (result,) = regression.Batch("tiny", TINY, range(42, 43)).run()
    assert result.failure or result.error


def test_regress_reports_simulator_crash_for_every_case(monkeypatch, capsys):
    monkeypatch.setitem(
        regression.SIMULATOR_BUILDERS, "verilator", lambda _: Simulator("top", ("true",))
    )
    assert main(["regress", "--json", "--networks", "3"]) == 3
    totals = json.loads(capsys.readouterr().out)
    assert (totals["failures"], totals["errors"]) == (0, 3)
