"""The UPF against the Verilog, and a simulation in which the UPF's switched domain becomes X."""

import tkinter
from collections import defaultdict
from dataclasses import replace

import pytest

from tritwave.bundle.upf import generate_upf
from tritwave_hw.verilog.writer import TOP
from tritwave_tb.build import core_files
from tritwave_tb.stimulus.random_cases import random_case, random_config

UPF_COMMANDS = """upf_version create_supply_port create_supply_net connect_supply_net
    create_supply_set create_power_domain create_power_switch set_isolation add_power_state"""
# The supply is off from the fall of `request` until 100 to 400 time units after its rise.
SLOW_SWITCH = """module tritwave_power_switch (input wire request, output reg acknowledge = 0);
  wire is_off = !(request && acknowledge);
  always @(request) acknowledge <= #(100 + {$random} % 300) request;
endmodule
"""


class PowerIntent:
    """The options of each UPF command by its name and first argument, with lists split."""

    def __init__(self, config):
        tcl, self.commands = tkinter.Tcl(), defaultdict(dict)
        for command in UPF_COMMANDS.split():

            def record(name, *words, command=command):
                options = zip(words[::2], map(tcl.splitlist, words[1::2]), strict=True)
                self.commands[command][name] = dict(options)

            tcl.createcommand(command, record)
        tcl.eval(generate_upf({path.name: path.read_text() for path in core_files(config)}, TOP))
        self.supplies = {
            split_path(element): options["-supply"][1]
            for options in self.commands["create_power_domain"].values()
            for element in options["-elements"]
        }
        self.switch = self.commands["create_power_switch"]["SW_ENGINE"]

    def is_switched(self, path):
        while path not in self.supplies:
            path = path[:-1]
        return self.supplies[path] == "SS_ENGINE"


def use_slow_switch(texts):
    texts["tritwave_power_switch.v"] = SLOW_SWITCH


def split_path(text):
    return () if text == "." else tuple(text.split("/"))


def get_driven_bits(module):
    """Return the bits that a module's own logic and registers drive."""
    return {
        bit
        for cell in module["cells"].values()
        if cell["type"].startswith("$")
        for pin, bits in cell["connections"].items()
        if cell["port_directions"][pin] == "output"
        for bit in bits
    }


def format_corruption(intent, instances):
    """Return Verilog that holds the switched domain's registers, logic and RAM words at X."""
    nets, memories = [], []
    for path, module in instances.items():
        if intent.is_switched(path):
            scope, driven_bits = module["scope"], get_driven_bits(module)
            for name, net in module["netnames"].items():
                indices = [index for index, bit in enumerate(net["bits"]) if bit in driven_bits]
                if "$" in name:  # Yosys's own net
                    continue
                if len(indices) == len(net["bits"]):
                    nets.append(f"{scope}.\\{name} ")
                else:
                    nets += (f"{scope}.\\{name} [{index}]" for index in indices)
            for name, memory in module.get("memories", {}).items():
                memories += (f"{scope}.{name}[{index}]" for index in range(memory["size"]))
    is_off = instances[split_path(*intent.switch["-instance"])]["scope"] + ".is_off"
    assert len(nets) > 100
    return "\n".join(
        [
            f"always begin wait ({is_off} === 1);",
            *(f"force {net} = 'bx;" for net in nets),
            f"wait ({is_off} === 0);",
            *(f"release {net};" for net in nets),
            *(f"{word} = 'bx;" for word in memories),
            '$write("on ");',
            "end",
        ]
    )


@pytest.fixture(params=["chip", "serial"])
def config(request, cores):
    return cores[request.param]


def test_upf_names_exist_in_the_verilog(config, read_instances):
    intent, instances = PowerIntent(config), read_instances(config)
    assert intent.supplies.keys() <= instances.keys()
    assert instances[split_path(*intent.switch["-instance"])]["name"] == "tritwave_power_switch"
    isolation = intent.commands["set_isolation"]["ISO_ENGINE"]
    for *_, net in (
        intent.switch["-control_port"],
        intent.switch["-ack_port"],
        isolation["-isolation_signal"],
    ):
        *path, name = split_path(net)
        assert name in instances[tuple(path)]["ports"] and not intent.is_switched(tuple(path))
    components = defaultdict(set)
    for path in instances:
        if path and "component" in (cell := instances[path[:-1]]["cells"][path[-1]])["attributes"]:
            components[cell["attributes"]["component"]].add(intent.is_switched(path))
    assert components["Engine"] == components["FeatureMapRam"] == {True}
    assert components["ParameterRam"] == components["Isolation"] == {False}


def test_only_isolation_cells_read_the_switched_domain(config, read_instances):
    intent, instances = PowerIntent(config), read_instances(config)
    connections, pending, readers = defaultdict(list), [], defaultdict(set)
    for path, module in instances.items():
        for label, cell in module["cells"].items():
            child = instances.get((*path, label))
            for pin, bits in cell["connections"].items():
                is_input = cell["port_directions"][pin] == "input"
                if child:  # from the driver's side of the port to the other
                    for outer, inner in zip(bits, child["ports"][pin]["bits"], strict=True):
                        ends = (path, outer), ((*path, label), inner)
                        connections[ends[not is_input]].append(ends[is_input])
                elif is_input and not intent.is_switched(path):
                    for bit in bits:
                        readers[path, bit].add(module["name"].rstrip("0123456789"))
        if intent.is_switched(path):
            pending += ((path, bit) for bit in get_driven_bits(module))
    for bit in (bit for port in instances[()]["ports"].values() for bit in port["bits"]):
        readers[(), bit].add("a pin")
    always_on_readers = set()
    while pending:
        always_on_readers |= readers[net := pending.pop()]
        pending += connections.pop(net, ())
    assert always_on_readers == {"tritwave_isolation_"}


def test_scores_survive_x_in_the_switched_domain(config, read_instances, run_testbench):
    monitor = format_corruption(PowerIntent(config), read_instances(config))
    status, output = run_testbench(config, use_slow_switch, monitor)
    # Power comes on after reset, and for each of the seven windows.
    assert (status, output) == (0, "on " * 8 + "PASS: 5 results of 3 scores\n")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 25))
def test_random_core_passes_the_memory_test_and_survives_x(read_instances, run_testbench, seed):
    config = replace(random_config(seed), dft=True, memory_test=True, power_gating=True)
    config = replace(config, trace=False, ports=tuple(sorted({*config.ports, "stream"})))
    clip = random_case(config, seed, inferences=2).clip
    monitor = format_corruption(PowerIntent(config), read_instances(config))
    status, output = run_testbench(config, use_slow_switch, monitor, clip, timeout_cycles=10**5)
    assert status == 0 and "on on PASS" in output


def test_x_simulation_fails_without_isolation(cores, read_instances, run_testbench):
    def remove_isolation(texts):
        use_slow_switch(texts)
        texts["tritwave_isolation.v"] = texts["tritwave_isolation.v"].replace("isolate ?", "0 ?")

    monitor = format_corruption(PowerIntent(config := cores["chip"]), read_instances(config))
    status, output = run_testbench(config, remove_isolation, monitor)
    assert status == 1 and "FAIL" in output
