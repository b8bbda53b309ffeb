"""Test mode and the marks on synchronisers, checked on the structure of the generated Verilog."""

import json
import re
from dataclasses import replace

import pytest

from tritwave_hw.config import PRESETS
from tritwave_hw.core import signature
from tritwave_hw.verilog.writer import TOP
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_tb.build import core_files
from tritwave_tb.simulators.toolchain import get_verilator_toolchain

ASYNCHRONOUS_PINS = "rtc", "dvs128_req_n"


def read_netlist(config, test_mode, directory):
    """Return the flat core, with `test_mode` constant and the clock gates as cells."""
    (directory / "all.v").write_text("".join(path.read_text() for path in core_files(config)))
    commands = ["read_verilog all.v", f"hierarchy -top {TOP}", "proc"]
    commands += ["blackbox *clock_gate tritwave_ram_*", "flatten -noscopeinfo", f"cd {TOP}"]
    commands += ["delete -input w:test_mode", f"connect -nounset -set test_mode 1'{test_mode}"]
    commands += ["cd", "opt_expr -fine", "opt_clean", "write_json netlist.json"]
    run_yosys(directory, *commands)
    return json.loads((directory / "netlist.json").read_text())["modules"][TOP]


def find_violations(netlist):
    """Return the kinds of scan test rule that `netlist` violates."""
    cells, pins = netlist["cells"].values(), netlist["ports"]
    sources = {}  # the inputs of the combinational cell that drives each bit
    for cell in cells:
        if cell["type"].startswith("$") and "Y" in cell["connections"]:
            inputs = [
                bit for pin, bits in cell["connections"].items() if pin != "Y" for bit in bits
            ]
            sources |= dict.fromkeys(cell["connections"]["Y"], inputs)

    def get_fan_in(bits):
        visited, pending = set(), list(bits)
        while pending:
            if (bit := pending.pop()) not in visited:
                visited.add(bit)
                pending += sources.get(bit, ())
        return visited

    violations = set()
    asynchronous_bits = {bit for name in ASYNCHRONOUS_PINS for bit in pins[name]["bits"]}
    for cell in cells:
        connections = cell["connections"]
        if cell["type"].endswith("clock_gate"):
            if connections.get("test_enable") != pins["test_enable"]["bits"]:
                violations.add("test enable")
            if get_fan_in(connections["enable"]) & asynchronous_bits:
                violations.add("asynchronous enable")
        elif re.search("adff|aldff|dffsr|latch", cell["type"]) and connections.get("ARST") != ["0"]:
            violations.add("asynchronous reset")
    return violations


def test_test_mode_has_no_asynchronous_control(cores, tmp_path):
    netlist = read_netlist(cores["chip"], 1, tmp_path)
    assert find_violations(netlist) == set()
    gates = [cell for cell in netlist["cells"].values() if cell["type"].endswith("clock_gate")]
    assert len(gates) >= 8
    gates[-1]["connections"]["test_enable"] = ["0"]
    assert find_violations(netlist) == {"test enable"}


def test_normal_mode_has_asynchronous_controls(cores, tmp_path):
    violations = find_violations(read_netlist(cores["chip"], 0, tmp_path))
    assert violations == {"asynchronous enable", "asynchronous reset"}


def test_core_works_and_stays_powered_in_test_mode(cores, run_testbench):
    controller = "tritwave_testbench.core.control.pipeline.controller"
    monitor = f"""
        initial #1 {{tritwave_testbench.test_mode, tritwave_testbench.test_enable}} = 2'b11;
        always @(negedge {controller}.power_switch.request or posedge {controller}.isolate)
            if ($time > 1) $display("switched off");"""
    status, output = run_testbench(cores["chip"], monitor=monitor)
    assert (status, output[:4]) == (0, "PASS")


def test_exactly_the_synchronisers_have_async_reg(cores, read_instances):
    marked = {}
    for path, module in read_instances(cores["chip"]).items():
        nets = module["netnames"].values()
        bits = {bit for net in nets if "ASYNC_REG" in net["attributes"] for bit in net["bits"]}
        flip_flops = [cell for cell in module["cells"].values() if "dff" in cell["type"]]
        if bits or (path and re.search("synchroniser|_cdc|_reset$", path[-1])):
            assert len(flip_flops) == 2, path
            marked[path] = bits == {bit for cell in flip_flops for bit in cell["connections"]["Q"]}
    # Two resets, three in the event FIFO, two in the bus crossing, and four for single signals.
    assert list(marked.values()) == [True] * 11


def test_options_add_no_pin_unless_set():
    assert not {"test_mode", "test_enable"} & signature(PRESETS["fast"]).members.keys()
    with_options = replace(PRESETS["fast"], memory_test=True, power_gating=True)
    assert signature(with_options).members == signature(PRESETS["fast"]).members


@pytest.mark.parametrize("name", ["chip", "serial"])
def test_inserted_logic_passes_lint(cores, tmp_path, name):
    lint = ["verilator", "--lint-only", "-Wall", "--top-module", TOP, *core_files(cores[name])]
    assert "%Warning" not in get_verilator_toolchain().run(lint, tmp_path)
