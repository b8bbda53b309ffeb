"""The self-checking plain Verilog testbench."""

from dataclasses import replace

import pytest

from tritwave.bundle import generate_default_testbench
from tritwave.bundle.testbench import SOURCE_NAME, VECTOR_NAMES, generate_testbench_files
from tritwave_hw.core import BUSES
from tritwave_sw.errors import InputError

PASSED = 0, "PASS: 5 results of 3 scores\n"


def test_testbench_passes_on_every_port(cores, run_testbench):
    assert run_testbench(cores["chip"]) == PASSED


@pytest.mark.slow
@pytest.mark.parametrize("bus", BUSES)
def test_testbench_passes_on_every_bus_with_frames_from_the_host(cores, run_testbench, bus):
    assert run_testbench(replace(cores["plain"], bus=bus, ports=())) == PASSED


def test_testbench_fails_with_one_wrong_score(cores, run_testbench):
    def change_last_score(texts):
        *words, last = texts[VECTOR_NAMES["scores"]].split()
        texts[VECTOR_NAMES["scores"]] = "\n".join([*words, f"{int(last, 16) ^ 1:08x}"])

    status, output = run_testbench(cores["chip"], change_last_score)
    assert status == 1 and output.startswith("FAIL: score at 408") and "after 4 results" in output


@pytest.mark.slow
@pytest.mark.parametrize("kind", VECTOR_NAMES)
def test_testbench_fails_without_a_vector_file(cores, run_testbench, kind):
    status, output = run_testbench(cores["chip"], lambda texts: texts.pop(VECTOR_NAMES[kind]))
    assert status == 1 and "FAIL" in output and "PASS" not in output


def test_header_names_the_port_that_is_not_tested(cores, clip):
    config = replace(cores["plain"], ports=("dvs132s",))
    source = generate_testbench_files(config, clip)[SOURCE_NAME]
    assert "The port dvs132s is not tested" in source and "The host writes the frames" in source


def test_core_that_cannot_take_the_events_has_no_testbench(cores, clip):
    config = replace(cores["plain"], ports=("dvs132s",), host_tiles=False)
    assert generate_default_testbench(config, clip.network, clip.view, "") == {}


def test_clip_without_a_result_is_rejected(cores, clip):
    rejection = replace(clip.network.rejection, min_activity=1000)
    with pytest.raises(InputError, match="no result"):
        generate_testbench_files(
            cores["plain"], replace(clip, network=replace(clip.network, rejection=rejection))
        )
