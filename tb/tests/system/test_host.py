"""The bare core under independent bus models. The checks are in the bench files."""

from dataclasses import replace
from pathlib import Path

import pytest

from tritwave.bundle import generate_core_files, generate_network_files
from tritwave_hw.driver import Mode
from tritwave_sw.errors import InputError
from tritwave_sw.support.tools import run_tool
from tritwave_tb.build import build_core


@pytest.mark.parametrize(
    ("core", "bench"),
    [
        ("apb", "bus"),
        ("apb", "control"),
        ("axi4lite", "bus"),
        ("axi4lite", "export"),
        ("axi4lite", "sensors"),
        ("wishbone", "bus"),
        ("wishbone", "export"),
        ("spi", "bus"),
        ("no_engine", "export"),
    ],
)
def test_bench_passes(cores, run_bench, core, bench):
    run_bench(f"bench_{bench}.py", build_core(cores[core]), cores[core])


def test_spi_frames_and_c_driver(cores, simulated_clip, run_bench, program, tmp_path, monkeypatch):
    monkeypatch.setattr("tritwave.bundle.generate_core_verilog", lambda config: {})
    config, network, clock_hz = cores["spi"], simulated_clip.network, 10**6
    files, _ = generate_network_files(config, clock_hz, network, simulated_clip.view, Mode(), True)
    for name, text in (files | generate_core_files(config, clock_hz)).items():
        (tmp_path / name).write_text(text)
    sources = [Path(__file__).with_name("spi_firmware.c"), "tritwave.c", "tritwave_network.c"]
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-shared", "-fPIC", "-I."]
    flags.append('-DTRITWAVE_BUS_HEADER="tritwave_spi.h"')
    run_tool([program("gcc"), *flags, *sources, "-o", "firmware.so"], tmp_path)
    run_bench("bench_spi.py", build_core(config), config)
    assert "-from [get_ports {bus_sck bus_cs_n bus_sdi}]" in (tmp_path / "tritwave.sdc").read_text()


def test_export_over_spi_is_refused(cores):
    with pytest.raises(InputError, match="export = true needs a memory bus"):
        replace(cores["spi"], export=True)
