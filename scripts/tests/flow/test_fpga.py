"""The FPGA flow."""

import json
import re
from dataclasses import replace

import pytest

from tritwave.cli import main
from tritwave.flow import fpga
from tritwave.flow.fpga.attribution import count_resources_by_module
from tritwave.flow.fpga.families import FAMILIES, UP5K
from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.cells.ram import OnePortRam, Ram
from tritwave_hw.verilog.writer import generate_shared_verilog
from tritwave_sw.errors import InputError
from tritwave_sw.network_file import load_network


@pytest.mark.parametrize(("depth", "block_rams"), [(16, 0), (512, 1)])
def test_only_large_rams_use_block_rams(depth, block_rams, tmp_path):
    ram = Ram(depth, 32, write="write", read="read")
    (file := tmp_path / "ram.v").write_text(generate_shared_verilog(ram))
    used = fpga.synthesise([file], ram.module_name, "ecp5").count_resources()
    assert used["block_rams"] == block_rams and (used["luts"] >= 48) == (not block_rams)


def test_select_part_returns_smallest_part():
    used = {"luts": 20_000, "flip_flops": 9000, "block_rams": 56, "multiplier_blocks": 0}
    assert fpga.select_part(used, "ecp5").name == "LFE5U-25F-8"
    assert fpga.select_part(used | {"block_rams": 57}, "ecp5").name == "LFE5U-45F-8"
    assert fpga.select_part(used | {"luts": 900_000}, "ecp5").name == "LFE5U-85F-8"


@pytest.fixture(scope="module")
def ice40_netlist(tmp_path_factory):
    """Three one-port RAMs and a counter, with more ports than the package has pins."""
    rams = [OnePortRam(*shape, domain="sync") for shape in ((2048, 32), (1024, 48), (256, 16))]
    instances = "".join(
        f"{ram.module_name} \\ram{k} (.clk(clk), .enable(enables[{k}]), .address(address),\n"
        f".write_enable(write), .write_data(data), .read_data(words[{48 * k} +: {ram.width}]));\n"
        for k, ram in enumerate(rams)
    )
    (file := tmp_path_factory.mktemp("ice40") / "top.v").write_text(
        "".join(map(generate_shared_verilog, rams))
        + "module counter (input clk, output reg [10:0] count);\n"
        "always @(posedge clk) count <= count + 1;\nendmodule\n"
        "module top (input clk, write, input [2:0] enables, input [47:0] data,\n"
        "output [143:0] words);\nwire [10:0] address;\n"
        f"counter address_counter (.clk(clk), .count(address));\n{instances}endmodule\n"
    )
    return fpga.synthesise([file], "top", "ice40")


def test_deepest_one_port_rams_use_spram(ice40_netlist):
    """2,048 x 32 takes two SPRAMs. 1,024 x 48 would need three more, so 256 x 16 gets one."""
    routed = fpga.route(ice40_netlist, UP5K, 12)
    assert (routed.used["single_port_rams"], routed.used["block_rams"]) == (2 + 1, 12)
    assert routed.used["flip_flops"] == 11 and routed.fmax_mhz > 12
    assert count_resources_by_module(ice40_netlist)["counter"]["logic_cells"] in range(11, 14)


def test_oversized_design_error_names_resources_and_modules(ice40_netlist):
    part = replace(UP5K, capacity={**UP5K.capacity, "logic_cells": 10, "block_rams": 11})
    with pytest.raises(InputError) as error:
        fpga.route(ice40_netlist, part, 12)
    assert re.fullmatch(
        r"the design does not fit the iCE40UP5K-SG48: it needs "
        r"\d+ of 10 logic cells \(the largest modules: counter 1\d, .*\); 12 of 11 block rams "
        r"\(the largest modules: ram1 12\)",
        str(error.value),
    )


def test_compact_meets_throughput_at_target_clock():
    worst = compile_network(load_network("gesture"), PRESETS["compact"]).worst_cycles
    assert 200 * worst <= FAMILIES["ecp5"].clock_mhz * 10**6


@pytest.mark.slow
def test_nano_fits_an_ice40(tmp_path, capsys):
    assert main(["report", "--fpga", "ice40", "--json", "--out", str(tmp_path)]) == 0
    fit = json.loads(capsys.readouterr().out)
    assert fit["device"] == "iCE40UP5K-SG48" and 3000 < fit["logic_cells"] <= 5280
    assert fit["fmax_mhz"] >= fit["clock_mhz"] == 12 > fit["minimum_clock_mhz"]


@pytest.mark.slow
def test_compact_fits_an_ecp5(tmp_path, capsys):
    assert main(["report", "--fpga", "ecp5", "--json", "--out", str(tmp_path)]) == 0
    fit = json.loads(capsys.readouterr().out)
    assert fit["device"].startswith(("LFE5U-25F", "LFE5U-45F")) and fit["block_rams"] > 56
    assert fit["fmax_mhz"] >= 40 and fit["inferences_per_second"] >= 200


@pytest.mark.slow
def test_compact_maps_to_xilinx(capsys):
    assert main(["report", "--fpga", "xilinx", "--json"]) == 0
    fit = json.loads(capsys.readouterr().out)
    assert 10_000 < fit["luts"] < 40_000 and fit["block_rams"] > 56
