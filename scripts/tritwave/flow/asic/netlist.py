"""A mapped design, module by module."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.errors import InputError

from .liberty import Cell, Library
from .macro import Macro
from .ram_shape import RamShape

Nets = NDArray[np.int32]  # nets 0 and 1 are the constants

# In buffer inputs: the load above which a net gets buffers, and the most that a buffer drives.
GATE_LOAD, BUFFER_LOAD = 10, 32


@dataclass
class Instance:
    name: str
    module: str
    pins: dict[str, Nets]
    component: str = ""  # the name of the Amaranth class
    energy_block: str | None = None  # None to inherit the parent's
    power_domain: str | None = None  # likewise


@dataclass
class Module:
    name: str
    size: int = 2  # nets
    inputs: dict[str, Nets] = field(default_factory=dict)
    outputs: dict[str, Nets] = field(default_factory=dict)
    cells: dict[Cell, Nets] = field(default_factory=dict)  # a row of pin nets for each instance
    instances: list[Instance] = field(default_factory=list)
    signals: dict[str, Nets] = field(default_factory=dict)  # those that kept their names
    loads: NDArray = field(default_factory=lambda: np.zeros(0))  # of each net, without clock pins
    ram: RamShape | None = None  # if it is one of the core's RAMs
    macro: Macro | None = None  # if it is a library's macro, or a RAM under the per-bit model
    energy_block: str | None = None  # used if it is the top module

    def allocate_nets(self, count: int) -> Nets:
        self.size += count
        return np.arange(self.size - count, self.size, dtype=np.int32)

    @classmethod
    def from_macro(cls, macro: Macro) -> Module:
        module = cls(macro.name, macro=macro)
        module.inputs = {n: module.allocate_nets(len(pins)) for n, pins in macro.inputs.items()}
        module.outputs = {n: module.allocate_nets(width) for n, width in macro.outputs.items()}
        return module

    @classmethod
    def from_yosys(
        cls, name: str, mapped: Any, library: Library, child_names: Container[str]
    ) -> Module:
        module = cls(name, energy_block=mapped["attributes"].get("energy_block"))
        numbers: dict[object, int] = {"0": 0, "1": 1, "x": 0, "z": 0}

        def number_bits(bits: list[object]) -> list[int]:
            for bit in bits:
                if bit not in numbers:
                    numbers[bit] = module.size
                    module.size += 1
            return [numbers[bit] for bit in bits]

        for port, entry in mapped["ports"].items():
            port_nets = module.inputs if entry["direction"] == "input" else module.outputs
            port_nets[port] = np.array(number_bits(entry["bits"]), np.int32)
        rows = defaultdict(list)
        for label, entry in mapped["cells"].items():
            cell_type, pins = entry["type"], entry["connections"]
            if cell := library.cells.get(cell_type):
                rows[cell].append(number_bits([(pins.get(p) or [object()])[0] for p in cell.pins]))
            elif cell_type in child_names:
                pins = {pin: np.array(number_bits(bits), np.int32) for pin, bits in pins.items()}
                keys = "component", "energy_block", "power_domain"
                component, *inherited = map(entry["attributes"].get, keys)
                module.instances.append(
                    Instance(label, cell_type, pins, component or "", *inherited)
                )
            else:
                raise InputError(f"{', '.join(library.names)}: no usable cell for {cell_type}")
        module.cells = {cell: np.array(pins, np.int32) for cell, pins in rows.items()}
        module.signals = {
            label: np.array([numbers.get(bit, 0) for bit in entry["bits"]], np.int32)
            for label, entry in mapped["netnames"].items()
            if not entry["hide_name"] and label[0] != "_"
        }
        return module


@dataclass
class Netlist:
    top: str
    modules: dict[str, Module]
    library: Library
    keywords: Container[str] = ()  # the names that must be escaped in Verilog
    # The RTL of each RAM: its wrapper of macros, or else its generated module.
    ram_sources: dict[str, str] = field(default_factory=dict)


def connect_test_enable(module: Module, netlist: Netlist, gate: Cell, test_pin: str) -> None:
    """Connect the clock gates whose test pin is tied low, and pass the signal down to children.

    The source is `test_enable` in the top module, and a new input in any other.
    """
    port = "gate_test_enable"
    test_nets = module.cells.get(gate, np.zeros((0, len(gate.pins))))[:, gate.pins.index(test_pin)]
    children = [each for each in module.instances if port in netlist.modules[each.module].inputs]
    if not (children or (test_nets == 0).any()):
        return
    if module.name == netlist.top:
        source = module.inputs["test_enable"]
    else:
        source = module.inputs[port] = module.allocate_nets(1)
    test_nets[test_nets == 0] = source[0]
    for child in children:
        child.pins[port] = source.copy()


def insert_buffers(module: Module, netlist: Netlist, buffer: Cell) -> None:
    """Give each heavily loaded net a tree of buffers. Clocks stay ideal, for a clock-tree tool."""
    columns: list[tuple[Nets, NDArray | float]] = [
        (rows[:, index], 0.0 if name == cell.clock else pin.capacitance)
        for cell, rows in module.cells.items()
        for index, (name, pin) in enumerate(cell.inputs.items())
    ]
    for instance in module.instances:
        child = netlist.modules[instance.module]
        for port, inner in child.inputs.items():
            if macro := child.macro:
                columns.append(
                    (instance.pins[port], macro.inputs[port] * (port not in macro.clocks))
                )
            else:
                columns.append((instance.pins[port], child.loads[inner]))
    sinks = np.concatenate([np.zeros(0, np.int32), *(nets for nets, _ in columns)])
    loads = np.concatenate([[], *(np.broadcast_to(load, len(nets)) for nets, load in columns)])
    (unit,) = (pin.capacitance for pin in buffer.inputs.values())

    pins, added = len(sinks), np.zeros(0, np.int32)
    while True:
        total = np.bincount(sinks, loads, module.size)
        heavy = (total > GATE_LOAD * unit) & (np.arange(module.size) > 1)
        heavy[added] = False
        moved = np.flatnonzero(heavy[sinks] & (loads > 0))
        if not len(moved):
            break
        moved = moved[np.argsort(sinks[moved], kind="stable")]
        nets, before = sinks[moved], np.cumsum(loads[moved]) - loads[moved]
        share = (before - before[nets.searchsorted(nets)]) / total[nets]
        branch = (share * np.ceil(total[nets] / (BUFFER_LOAD * unit))).astype(np.int32)
        (sources, _), buffer_indices = np.unique([nets, branch], axis=1, return_inverse=True)
        outputs = module.allocate_nets(len(sources))
        sinks[moved] = outputs[buffer_indices.ravel()]
        sinks, loads = np.append(sinks, sources), np.append(loads, np.full(len(sources), unit))
        added = np.append(added, outputs)

    offset = 0
    for nets, _ in columns:
        nets[:] = sinks[offset : offset + len(nets)]
        offset += len(nets)
    if len(added):
        rows = np.stack([sinks[pins:], added], 1)
        module.cells[buffer] = np.vstack([module.cells.get(buffer, rows[:0]), rows])
    module.loads = total
