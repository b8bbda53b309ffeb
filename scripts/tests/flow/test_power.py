"""Power and timing, compared with calculated values and with OpenSTA."""

import gzip
import re
import subprocess

import numpy as np
import pytest

from tritwave.flow.asic.circuit import Circuit
from tritwave.flow.asic.gates import Simulator
from tritwave.flow.asic.handoff import format_netlist
from tritwave.flow.asic.liberty import read_library
from tritwave.flow.asic.netlist import Instance, Module, Netlist
from tritwave.flow.asic.power import (
    CLOCK,
    LOGIC,
    REGISTERS,
    SRAM,
    EnergyModel,
    compute_area_and_leakage,
)
from tritwave.flow.asic.ram_shape import RamShape
from tritwave.flow.asic.sram_model import Sram
from tritwave.flow.asic.synthesis import synthesise
from tritwave.flow.asic.timing import IDEAL_SLEW_PS, analyse_timing
from tritwave_hw.config import PRESETS
from tritwave_tb.build import core_files


def format_power(rise, fall, more="", rail="VDD"):
    tables = (
        f'rise_power (scalar) {{ values ("{rise}"); }} fall_power (scalar) {{ values ("{fall}"); }}'
    )
    return f"internal_power () {{ related_pg_pin : {rail}; {more} {tables} }}"


def format_timing(source, delay):
    kinds = ("cell_rise", "cell_fall", "rise_transition", "fall_transition")
    tables = " ".join(f'{kind} (by_load) {{ values ("{delay}, {delay + 10}"); }}' for kind in kinds)
    return f'timing () {{ related_pin : "{source}"; {tables} }}'


# At 2 V, a toggle costs 2 fJ for each fF. Delays grow by 1 ps for each fF.
RAILS = "pg_pin (VDD) { pg_type : primary_power; } pg_pin (VSS) { pg_type : primary_ground; }"
TOY = f"""library (toy) {{
time_unit : "1ps"; capacitive_load_unit (1, ff); leakage_power_unit : "1pW"; nom_voltage : 2;
lu_table_template (by_load) {{ variable_1 : total_output_net_capacitance; index_1 ("0, 10"); }}
cell (XOR) {{ area : 2; cell_leakage_power : 30; {RAILS}
  pin (A) {{ direction : input; capacitance : 1; }}
  pin (B) {{ direction : input; capacitance : 1; }}
  pin (Y) {{ direction : output; function : "A ^ B";
    {format_timing("A", 20)} {format_timing("B", 20)}
    {format_power(6, 2, "related_pin : A;")} {format_power(8, 4, "related_pin : B;")}
    {format_power(99, 99, "related_pin : A;", "VSS")} }} }}
cell (DFF) {{ area : 5; cell_leakage_power : 100; {RAILS}
  ff (IQ, IQN) {{ clocked_on : "C"; next_state : "D"; }}
  pin (C) {{ direction : input; capacitance : 3; {format_power(1, 5)} }}
  pin (D) {{ direction : input; capacitance : 2; {format_power(4, 4, 'when : "!C";')} }}
  pin (Q) {{ direction : output; function : "IQ"; {format_timing("C", 50)}
    {format_power(10, 20, "related_pin : C;")} }} }}
}}"""


def make_nets(*numbers):
    return np.array(numbers, np.int32)


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy.lib").write_text(TOY)
    return read_library([tmp_path / "toy.lib"])


def simulate_energy(modules, library, stimulate):
    circuit = Circuit(Netlist("top", {module.name: module for module in modules}, library))
    simulator = Simulator(circuit, ["clk"])
    before = simulator.get_activity()
    stimulate(simulator)
    activity, timing = (
        simulator.get_activity().add(before, -1),
        analyse_timing(circuit, simulator.depths),
    )
    model = EnergyModel(
        circuit,
        timing,
        activity.high / activity.cycles / simulator.copies.clip(1),
        simulator.strobes,
    )
    return circuit, timing, model.compute_scope_energies(activity.toggles).sum(0)


@pytest.mark.parametrize("copies", [1, 3, 70])
def test_toggling_flip_flop_matches_calculated_energy(toy, copies):
    clk, go, d, q = 2, 3, 4, 5
    cells = {toy.cells["XOR"]: make_nets([go, q, d]), toy.cells["DFF"]: make_nets([clk, d, q])}
    inputs = {"clk": make_nets(clk), "go": make_nets(go)}
    unit = Module("tritwave_unit", 6, inputs, {}, cells)
    top = Module(
        "top", 4, inputs, instances=[Instance(f"u{k}", unit.name, inputs) for k in range(copies)]
    )

    def stimulate(simulator):
        simulator["go"] = 1
        simulator.run(10)

    circuit, timing, energy = simulate_energy([top, unit], toy, stimulate)
    # The clock toggles 20 times, `go` once, Q 10 times and D 11. The clock is low half the time.
    assert energy[CLOCK] == pytest.approx(copies * 20 * (3 * 2 + 3))
    assert energy[REGISTERS] == pytest.approx(copies * (11 * (2 * 2 + 4 / 2) + 10 * 15))
    assert energy[LOGIC] == pytest.approx(copies * ((1 + 10) * 1 * 2 + 11 * (4 + 6) / 2))
    assert [metric.sum() for metric in compute_area_and_leakage(circuit)] == [
        copies * 7,
        copies * 130,
    ]
    assert timing.critical_ps == pytest.approx((50 + 1) + (20 + 2))


def test_default_energy_applies_only_outside_conditions_and_tied_pins_cause_none(tmp_path):
    conditional = format_power(4, 4, 'when : "!C";')
    text = TOY.replace(conditional, conditional + format_power(10, 10))
    (tmp_path / "toy.lib").write_text(text)
    library, clk, a, d, q = read_library([tmp_path / "toy.lib"]), 2, 3, 4, 5
    cells = {
        library.cells["XOR"]: make_nets([a, 0, d]),
        library.cells["DFF"]: make_nets([clk, d, q]),
    }
    top = Module("top", 6, {"clk": make_nets(clk), "a": make_nets(a)}, {}, cells)

    def stimulate(simulator):
        simulator.run()
        before = simulator.get_activity()
        simulator["a"] = 1
        simulator.run()
        assert simulator.get_activity().add(before, -1).toggles[q] == 1

    *_, idle = simulate_energy([top], library, lambda simulator: simulator.run(2))
    energy = simulate_energy([top], library, stimulate)[2] - idle
    assert energy[REGISTERS] == pytest.approx(2 * 2 + (4 + 10) / 2 + 15)
    assert energy[LOGIC] == pytest.approx(1 * 2 + 4)


def test_glitch_is_estimated_but_not_counted(toy):
    clk, d, q, late, y = 2, 3, 4, 5, 6
    cells = {
        toy.cells["XOR"]: make_nets([q, 0, late], [q, late, y]),
        toy.cells["DFF"]: make_nets([clk, d, q]),
    }
    top = Module("top", 7, {"clk": make_nets(clk), "d": make_nets(d)}, {"y": make_nets(y)}, cells)
    simulator = Simulator(Circuit(Netlist("top", {"top": top}, toy)), ["clk"])
    simulator.run()
    simulator.set_toggle_energies(np.where(np.arange(len(simulator.copies)) == y, 7.0, 0))
    before, simulator["d"] = simulator.energy_fj, 1
    assert (simulator.run_with_glitches(), simulator.energy_fj) == (2 * 7, before)


def test_sram_stores_words_and_dissipates_per_access(toy):
    ram = Module.from_macro(Sram().create_macro("ram", RamShape(100, 16, lanes=2, ports=2)))
    ports = ram.inputs | ram.outputs | {"read_clk": ram.inputs["write_clk"]}
    inputs = {name: ports[name] for name in ram.inputs if "clk" not in name}
    top = Module("top", ram.size, inputs | {"clk": ports["write_clk"]}, ram.outputs)
    top.instances.append(Instance("ram", ram.name, ports))

    def stimulate(simulator):
        simulator["write_address"] = simulator["read_address"] = 64
        for lanes, word in ((3, 0x0101), (2, 0x0303)):
            simulator["write_enable"], simulator["write_data"] = lanes, word
            simulator.run()
        simulator["write_enable"], simulator["read_enable"] = 0, 1
        simulator.run()
        assert simulator["read_data"] == 0x0301

    circuit, _, energy = simulate_energy([top, ram], toy, stimulate)
    sram, data_toggles, clock_toggles = Sram(), 2 + 4 + 4 + 1, 2 * 6
    pins_fj = 2 * (data_toggles * sram.pin_ff + clock_toggles * sram.clock_pin_ff)
    assert energy[SRAM] == pytest.approx(
        24 * sram.write_fj_per_bit + 16 * sram.read_fj_per_bit + pins_fj
    )
    assert compute_area_and_leakage(circuit)[0].sum() == pytest.approx(1600 * sram.area_um2_per_bit)


def remove_duplicate_power(liberty):
    """Remove what OpenSTA 2.0 counts twice: the ground pin's tables, and leakage by state."""

    def filter_group(group):
        extra = "related_pg_pin : VSS" in group[0] or (group[2] == "leakage" and "when" in group[0])
        return "" if extra else group[0]

    groups = r"^( +)(internal|leakage)_power \(\) \{\n.*?^\1\}\n"
    return re.sub(groups, filter_group, liberty, flags=re.DOTALL | re.MULTILINE)


def test_unit_matches_opensta(asap7, asap7_files, program, tmp_path):
    """Every net toggles as a clock does, since this OpenSTA reads no activity file."""
    sta, hz = program("sta"), 10**8
    verilog = "".join(file.read_text() for file in core_files(PRESETS["tiny"]))
    netlist = synthesise(verilog, "tritwave_unit", asap7, gating=True)
    circuit = Circuit(netlist)
    simulator = Simulator(circuit, [])
    timing = analyse_timing(circuit, simulator.depths)
    model = EnergyModel(circuit, timing, np.full(len(simulator.copies), 0.5), simulator.strobes)

    (tmp_path / "unit.v").write_text(format_netlist(netlist))
    script = []
    for file in asap7_files:
        (tmp_path / file.stem).write_text(
            remove_duplicate_power(gzip.decompress(file.read_bytes()).decode())
        )
        script.append(f"read_liberty {file.stem}")
    script += ["read_verilog unit.v", "link_design tritwave_unit"]
    inputs = netlist.modules[netlist.top].inputs
    clocks = [name for name in inputs if name.endswith("_clk")]
    others = " ".join(n + "[*]" * (len(inputs[n]) > 1) for n in inputs if n not in clocks)
    script += [f"create_clock -name {n} -period {1e12 / hz} [get_ports {n}]" for n in clocks]
    script += [
        f"set_clock_transition {IDEAL_SLEW_PS} [all_clocks]",
        f"set_input_delay -clock load_clk 0 [get_ports {{{others}}}]",
        f"set_input_transition {IDEAL_SLEW_PS} [get_ports {{{others}}}]",
        "set_output_delay -clock load_clk 0 [all_outputs]",
    ]
    script += ["set_power_activity -global -activity 2", "report_power -digits 5"]
    unit, inverter = netlist.modules[netlist.top], asap7.mapping.inverter
    inverted = unit.cells[inverter][:200, -1]
    names = " ".join(f"g{net}" for net in inverted)
    script.append(f"report_power -digits 5 -instances [get_cells {{{names}}}]")
    (tmp_path / "run.tcl").write_text("\n".join([*script, "report_checks -format end", "exit\n"]))
    log = subprocess.check_output([sta, "-no_splash", "run.tcl"], cwd=tmp_path, text=True)
    assert "Error" not in log
    internal, switching, leakage = map(
        float, re.search(r"Total +(\d\S+) +(\S+) +(\S+)", log).groups()
    )
    longest = max(map(float, re.findall(r"\) +\S+ +(\S+) +\S+ \(MET", log)))

    driven = np.zeros(
        len(simulator.copies)
    )  # OpenSTA attributes a net's load to the cell that drives it
    for cell, rows in circuit.cells.items():
        driven[rows[:, len(cell.inputs) :]] = 1
    cells = [term for term in model.terms if term.kind != SRAM]
    watts = 2 * hz * 1e-15
    ratios = {
        "path": timing.critical_ps / longest,
        "leakage": compute_area_and_leakage(circuit)[1][:, :SRAM].sum() * 1e-12 / leakage,
        "switching": sum(c.fj @ driven[c.nets] for c in cells if c.switching) * watts / switching,
    }
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.03)

    # It charges each toggle for a rise and a fall, and an output once for each input that can
    # move it. So only cells of one input are comparable, and the total must come out lower here.
    internal_watts = sum(c.fj.sum() for c in cells if not c.switching) * watts
    (outputs,) = (c for c in cells if np.array_equal(c.nets, circuit.cells[inverter][:, 1]))
    reported = {int(net): float(w) for w, net in re.findall(r"^ *(\S+) .* g(\d+)$", log, re.M)}
    expected_watts = np.array([reported[net] for net in inverted])
    is_active = expected_watts > 1e-12  # OpenSTA reports no activity on some inverters
    assert is_active.mean() > 0.75
    actual_watts = outputs.fj[:200] * watts
    assert actual_watts[is_active] == pytest.approx(expected_watts[is_active] / 2, rel=0.03)
    assert 0.7 < internal_watts / (internal / 2) < 1
