"""Selection of mutants from a Yosys netlist.

Both a mutant's identifier and whether it is selected depend only on the logic around its cell, not
on line numbers or Yosys's cell numbers. A change elsewhere in the RTL therefore preserves both.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from tritwave_hw.verilog.writer import TOP

MODES = ("inv", "const0", "const1")
_FAN_IN_DEPTH = 8  # levels of cells that enter a cell's digest
# Names that Yosys or Amaranth generate from a counter.
_TEMPORARY_NAME = re.compile(r"_\d+_|_(signal|like)(_\d+)?|\w+_tmp\d+(_\d+)?|\$.*")
# A fault at a register's Q equals one at its D. Clocks are not mutated.
_EXCLUDED_PORT = re.compile(r"Q|\w*(CLK|clk)")

type Json = dict[str, Any]


@dataclass(frozen=True)
class Mutant:
    """One bit of one cell's port, inverted or stuck in every instance of the cell's module."""

    number: int  # its value of the plusarg `mutant`, from 1
    identifier: str  # "MODULE.SIGNAL: CELL_TYPE DIGEST PORT[BIT] MODE"
    module: str
    cell: str
    port: str
    bit: int
    mode: str


def select_mutants(netlist: Json, count: int, module_pattern: str = "") -> list[Mutant]:
    """Return `count` mutants of a `write_json` netlist, on the signals with the lowest hashes.

    Signals of a module whose names differ only in digits count as one, so that replicated logic
    does not dominate the sample. Only modules whose names match `module_pattern` are mutated.
    """
    cells_by_signal = defaultdict(list)
    for module_name, module in netlist["modules"].items():
        if not re.search(module_pattern, module_name):
            continue
        prefix = module_name.removeprefix(TOP).removeprefix("tritwave").strip("_") or "core"
        prefix = _strip_suffix(prefix)
        for cell_name, signal, description in _ModuleGraph(module).describe_cells():
            if bits := _get_mutable_bits(module["cells"][cell_name]):
                entry = f"{prefix}.{signal}: {description}", module_name, cell_name, bits
                cells_by_signal[re.sub(r"\d+", "", f"{prefix}.{signal}")].append(entry)
    mutants = []
    for number, key in enumerate(sorted(cells_by_signal, key=_compute_hash)[:count], 1):
        label, module_name, cell_name, bits = min(
            cells_by_signal[key], key=lambda entry: _compute_hash(entry[0])
        )
        faults = {
            f"{label} {port}[{bit}] {mode}": (port, bit, mode)
            for port, bit in bits
            for mode in MODES
        }
        identifier = min(faults, key=_compute_hash)
        mutants.append(Mutant(number, identifier, module_name, cell_name, *faults[identifier]))
    return mutants


def _compute_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _strip_suffix(name: str) -> str:
    """Remove the counter that Amaranth appends to a duplicate name, which any edit may change."""
    return re.sub(r"_\d+$", "", name)


def _get_mutable_bits(cell: Json) -> list[tuple[str, int]]:
    """Return the port and bit index of each connection that is not a constant."""
    return [
        (port, index)
        for port, nets in cell["connections"].items()
        for index, net in enumerate(nets)
        if isinstance(net, int) and not _EXCLUDED_PORT.fullmatch(port)
    ]


def _get_connections(cell: Json, direction: str) -> Iterator[tuple[str, int, int | str]]:
    for port, nets in sorted(cell["connections"].items()):
        if cell["port_directions"][port] == direction:
            yield from ((port, index, net) for index, net in enumerate(nets))


class _ModuleGraph:
    """The connectivity of one module. A net is an integer, and a constant is a string."""

    def __init__(self, module: Json) -> None:
        self._cells: Json = module["cells"]
        self._net_names: dict[int | str, tuple[str, int]] = {}
        self._drivers: dict[int | str, tuple[str, str, int]] = {}
        self._loads = defaultdict(list)
        for name in sorted(module["netnames"], key=lambda name: (len(name), name)):
            if not _TEMPORARY_NAME.fullmatch(name):
                for index, net in enumerate(module["netnames"][name]["bits"]):
                    if isinstance(net, int):
                        self._net_names.setdefault(net, (_strip_suffix(name), index))
        for name, cell in self._cells.items():
            for port, index, net in _get_connections(cell, "output"):
                self._drivers[net] = name, port, index
            for _, _, net in _get_connections(cell, "input"):
                self._loads[net].append(name)
        self._get_digest = cache(self._compute_digest)

    def describe_cells(self) -> Iterator[tuple[str, str, str]]:
        """Yield each cell's name, the signal that it drives, and its type with a unique digest."""
        occurrences: Counter[tuple[str, str]] = Counter()
        for name, cell in self._cells.items():
            key = self._find_driven_signal(name), self._get_digest(name, _FAN_IN_DEPTH)
            occurrences[key] += 1
            cell_type = cell["type"][1:] if cell["type"].startswith("$") else "instance"
            yield name, key[0], f"{cell_type} {_compute_hash((key, occurrences[key]))[:6]}"

    def _find_driven_signal(self, cell_name: str) -> str:
        """Return the nearest named signal, instance or memory in the cell's fan-out."""
        frontier, visited = {cell_name}, set()
        while frontier:
            if names := [name for name in frontier if not _TEMPORARY_NAME.fullmatch(name)]:
                return min(map(_strip_suffix, names))
            cells = (self._cells[name] for name in frontier)
            nets = [net for cell in cells for _, _, net in _get_connections(cell, "output")]
            if names := [self._net_names[net][0] for net in nets if net in self._net_names]:
                return min(names)
            visited |= frontier
            frontier = {name for net in nets for name in self._loads[net]} - visited
        return "unused"

    def _compute_digest(self, cell_name: str, depth: int) -> str:
        """Hash the cell's fan-in, back to named signals or for `depth` levels."""
        cell, inputs = self._cells[cell_name], []
        for port, _, net in _get_connections(cell, "input"):
            source: object = self._net_names.get(net, net if isinstance(net, str) else None)
            if source is None and depth and net in self._drivers:
                driver_name, *driver_pin = self._drivers[net]
                source = self._get_digest(driver_name, depth - 1), driver_pin
            inputs.append((port, source))
        return _compute_hash(
            (_strip_suffix(cell["type"]), sorted(cell["parameters"].items()), inputs)
        )
