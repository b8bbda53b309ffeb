"""The SRAM macros of IHP's SG13G2: their Liberty files and their pins.

Each has a port A, and a two-port macro also a port B. Port A writes, and the last port reads.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from amaranth import Const, Instance, Signal, Value
from numpy.typing import NDArray

from .liberty import Group, InternalPower, Reader, compute_truth_table, open_liberty
from .macro import Access, Macro, Strobe


def read_macro(path: Path) -> Macro:
    with open_liberty(path) as reader:
        (cell,) = reader.library.get_groups("cell")
        (memory,) = cell.get_groups("memory")
        pins = {pin.name: pin for pin in cell.get_groups("pin", "bus")}
        capacitances = {name: _read_capacitances(reader, pin) for name, pin in pins.items()}
        outputs = [name for name, pin in pins.items() if pin.values["direction"] == "output"]
        clocks = tuple(name for name, pin in pins.items() if pin.values.get("clock") == "true")
        energies = {name: _read_energies(reader, pin) for name, pin in pins.items()}
        read_port = "B" if "B_CLK" in pins else "A"
        mask = "A_BM" if "A_BM" in pins else None
        read = Strobe(f"{read_port}_CLK", _get_condition(read_port, is_write=False))
        write = Strobe("A_CLK", _get_condition("A", is_write=True), mask)
        return Macro(
            name=cell.name,
            depth=1 << int(memory.values["address_width"]),
            width=int(memory.values["word_width"]),
            ports=len(outputs),
            area=float(cell.values["area"]),
            leakage=float(cell.values["cell_leakage_power"]) * reader.pw,
            access_ps=max(arc.delay.values.max() for arc in reader.read_arcs(pins[outputs[-1]])),
            inputs={name: capacitances[name] for name in pins if name not in outputs},
            outputs={name: len(capacitances[name]) for name in outputs},
            clocks=clocks,
            read=Access(read, f"{read_port}_ADDR", f"{read_port}_DOUT"),
            write=Access(write, "A_ADDR", "A_DIN"),
            strobe_fj=[
                entry
                for clock in clocks
                if "BIST" not in clock
                for energy in energies[clock]
                for entry in _expand_clock_energy(clock, energy)
            ],
            toggle_fj={
                name: max(map(_get_toggle_fj, energies[name]), default=0)
                for name in pins
                if name not in (*clocks, *outputs)
            },
        )


def _get_condition(port: str, is_write: bool) -> dict[str, bool]:
    return {f"{port}_MEN": True, f"{port}_WEN": is_write, f"{port}_REN": not is_write}


def _read_capacitances(reader: Reader, pin: Group) -> NDArray:
    """Return the capacitance of each bit of a pin or a bus."""
    types = {group.name: group.values for group in reader.library.get_groups("type")}
    width = int(types[pin.values["bus_type"]]["bit_width"]) if pin.kind == "bus" else 1
    capacitances = np.full(width, float(pin.values.get("capacitance", 0)))
    for bit in pin.get_groups("pin"):
        if (index := re.fullmatch(r"\w+\[(\d+)\]", bit.name)) and "capacitance" in bit.values:
            capacitances[int(index[1])] = float(bit.values["capacitance"])
    return capacitances * reader.ff


def _read_energies(reader: Reader, pin: Group) -> list[InternalPower]:
    return [
        reader.read_internal_power(pin, power)
        for group in (pin, *pin.get_groups("pin"))
        for power in group.get_groups("internal_power")
    ]


def _get_toggle_fj(energy: InternalPower) -> float:
    """Return the mean of a rise and a fall. The macros' tables are scalars."""
    return fmean(table.values.max() for table in energy.edges)


def _expand_clock_energy(clock: str, energy: InternalPower) -> Iterator[tuple[Strobe, float]]:
    """Yield the energy of a clock pulse for each combination of pins that meets `energy.when`."""
    pins = list(dict.fromkeys(re.findall(r"\w+", energy.when)))
    if pulse_fj := 2 * _get_toggle_fj(energy):
        for row in np.flatnonzero(compute_truth_table(energy.when or "1", pins)):
            yield Strobe(clock, {pin: bool(row >> k & 1) for k, pin in enumerate(pins)}), pulse_fj


def instantiate_macro(
    macro: Macro, signals: dict[str, Value], read_enable: Value, write_enable: Value
) -> Instance:
    """Return `macro` with `signals` on the pins that its `read` and `write` name.

    All three enables of a port are low between accesses, since a clock pulse takes energy
    otherwise. The self-test ports are disabled, and `DLY` is high, as the data sheet requires.
    """
    pins: dict[str, Value] = {
        name: Const(name.endswith("_DLY"), len(bits)) for name, bits in macro.inputs.items()
    }
    for name in macro.outputs.keys() - signals.keys():
        pins[name] = Signal(macro.outputs[name], name="unused_data")
    if macro.ports == 1:
        pins |= {"A_MEN": read_enable | write_enable, "A_WEN": write_enable, "A_REN": read_enable}
    else:
        pins |= dict.fromkeys(("A_MEN", "A_WEN"), write_enable)
        pins |= dict.fromkeys(("B_MEN", "B_REN"), read_enable)
    return Instance(
        macro.name,
        *(("o" if name in macro.outputs else "i", name, v) for name, v in (pins | signals).items()),
    )
