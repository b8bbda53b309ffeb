"""`--jobs` and `--cluster` produce the same results as one process."""

import json
import os
import signal
from xml.etree import ElementTree

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_sw.errors import ToolError
from tritwave_sw.network_file import save_network
from tritwave_sw.support.junit import TestResult, record_junit
from tritwave_sw.support.outputs import OutputFiles
from tritwave_sw.support.workers import Workers
from tritwave_tb.cosim import regression


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def read_junit_cases(report):
    return [(case.get("name"), len(case)) for case in ElementTree.parse(report).iter("testcase")]


def test_killed_worker_loses_and_duplicates_no_result(cluster, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(regression, "BATCH_SIZE", 3)
    command = ["regress", "--json", "--networks", "12", "--junit", str(tmp_path / "report.xml")]
    assert main(command) == 0
    serial_output, run, marker = capsys.readouterr().out, regression.Batch.run, tmp_path / "killed"

    def run_and_kill_worker_once(batch):
        results = run(batch)
        if batch.seeds.start == 6 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return results

    monkeypatch.setattr(regression.Batch, "run", run_and_kill_worker_once)
    assert main([*command, "--cluster", cluster.scheduler_address]) == 0
    assert marker.exists() and capsys.readouterr().out == serial_output
    assert read_junit_cases(tmp_path / "report.xml") == [(f"seed {seed}", 0) for seed in range(12)]


def test_parallel_sim_preserves_results_and_order(
    cluster, small_network, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_network(small_network, tmp_path / "net.safetensors")
    names, rng = ["a.csv", "<b> & c.csv", "d.csv"], np.random.default_rng(0)
    for name in names:
        events = np.c_[
            np.arange(300) * 1000, rng.integers(6, size=(300, 2)), rng.integers(2, size=300)
        ]
        np.savetxt(name, events, "%d", ",", header="t,x,y,p", comments="")
    command = [
        "sim",
        *names,
        "--json",
        "--config=tiny",
        "--network=net.safetensors",
        "--time-unit=us",
    ]
    outputs = []
    for options in ([], ["--jobs", "2"], ["--cluster", cluster.scheduler_address]):
        assert main([*command, "--junit=report.xml", *options]) == 0
        outputs.append(capsys.readouterr().out)
        assert read_junit_cases("report.xml") == [(name, 0) for name in names]
    assert outputs == [outputs[0]] * 3
    assert len({str(json.loads(line)["scores"]) for line in outputs[0].splitlines()}) == 3


def test_killed_job_raises_tool_error():
    with pytest.raises(ToolError, match="was killed"):
        list(Workers(2).map(os._exit, [1, 1]))


def test_junit_report_holds_error_until_run_ends(tmp_path):
    report = tmp_path / "report.xml"
    with pytest.raises(KeyboardInterrupt), record_junit(report, OutputFiles("suite")) as results:
        assert read_junit_cases(report) == [("run", 1)]
        results.append(TestResult("group", "a \x1b name"))
        raise KeyboardInterrupt
    assert read_junit_cases(report) == [("a \ufffd name", 0), ("run", 1)]
