"""The share of each Verilog module in a flat netlist.

Yosys keeps the source line of a flip-flop and the instance path of a RAM, but neither for a LUT. A
LUT therefore counts for the modules whose flip-flops and RAMs it feeds, in equal parts.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

from .synthesis import Netlist, count_resources

type Cell = dict[str, Any]

_COMBINATIONAL_TYPES = re.compile(r"SB_LUT4|SB_CARRY|LUT\d|CCU2C|PFUMX|L6MUX21")


def count_resources_by_module(netlist: Netlist) -> dict[str, dict[str, int]]:
    """Return the resources of all instances of each module, without its submodules.

    A RAM has an entry of its own, under its instance path. For iCE40, `logic_cells` is an estimate.
    """
    top = json.loads((netlist.directory / "netlist.json").read_text())["modules"][netlist.top]
    cells: dict[str, Cell] = top["cells"]
    sinks: defaultdict[int, list[str]] = defaultdict(list)
    for name, cell in cells.items():
        for net in _iterate_nets(cell, "input"):
            sinks[net].append(name)
    owners = _find_owners(netlist, cells, sinks)
    sizes = {
        cell_type: count_resources({cell_type: 1}, netlist.family)
        for cell_type in {cell["type"] for cell in cells.values()}
    }
    totals: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for name, cell in cells.items():
        size = sizes[cell["type"]]
        if netlist.family == "ice40":
            size = {"logic_cells": _count_logic_cells(cell, cells, sinks), **size}
        for module in owners[name]:
            for resource, count in size.items():
                totals[module][resource] += count / len(owners[name])
    return {
        module: {resource: round(count) for resource, count in counts.items()}
        for module, counts in totals.items()
    }


def _iterate_nets(cell: Cell, direction: str) -> Iterator[int]:
    for port, bits in cell["connections"].items():
        if cell["port_directions"][port] == direction:
            yield from (bit for bit in bits if isinstance(bit, int))  # a constant is a string


def _find_owners(
    netlist: Netlist, cells: dict[str, Cell], sinks: defaultdict[int, list[str]]
) -> dict[str, set[str]]:
    """Return the modules that each cell counts for."""
    lines = (netlist.directory / "design.v").read_text().splitlines()
    headers = [
        (number, match[1])
        for number, line in enumerate(lines, 1)
        if (match := re.match(r"module (\w+)", line))
    ]
    owners, successors = {}, {}
    for name, cell in cells.items():
        if _COMBINATIONAL_TYPES.fullmatch(cell["type"]):
            successors[name] = {sink for n in _iterate_nets(cell, "output") for sink in sinks[n]}
        elif match := re.fullmatch(r"(.+?)\.words(\.\d+)+", name):
            owners[name] = {match[1]}
        elif match := re.search(r"design\.v:(\d+)", cell["attributes"].get("src", "")):
            index = bisect_right(headers, int(match[1]), key=lambda header: header[0]) - 1
            owners[name] = {headers[index][1]}
        else:
            owners[name] = {netlist.top}
    for name in TopologicalSorter(successors).static_order():
        if name in successors:
            modules = (module for sink in successors[name] for module in owners[sink])
            owners[name] = set(modules) or {netlist.top}
    return owners


def _count_logic_cells(
    cell: Cell, cells: dict[str, Cell], sinks: defaultdict[int, list[str]]
) -> int:
    """A logic cell has a LUT, a flip-flop on that LUT's output, and a carry on its inputs."""
    pins = cell["connections"]
    if cell["type"] == "SB_LUT4":
        loads = [cells[name] for name in sinks[pins["O"][0]]]
        return int([load["connections"].get("D") for load in loads] != [pins["O"]])
    if cell["type"] == "SB_CARRY":
        neighbours = (cells[name] for net in _iterate_nets(cell, "input") for name in sinks[net])
        return int(
            not any(
                other["type"] == "SB_LUT4"
                and (other["connections"]["I1"], other["connections"]["I2"])
                == (pins["I0"], pins["I1"])
                for other in neighbours
            )
        )
    return int(cell["type"].startswith("SB_DFF"))
