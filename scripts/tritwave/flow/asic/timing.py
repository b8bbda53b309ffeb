"""Static timing without wires, with ideal clocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .circuit import Circuit, get_port_nets
from .netlist import Nets

IDEAL_SLEW_PS = 20.0  # of clocks, input pins and SRAM outputs


@dataclass(frozen=True)
class Timing:
    loads: NDArray  # of each net
    slews: NDArray  # of each net: the mean of its rise and fall
    critical_ps: float  # from a clock edge or an input to a register or an output, without set-up
    endpoint: str


def iterate_sinks(circuit: Circuit) -> Iterator[tuple[Nets, NDArray, NDArray | float, bool]]:
    """Yield, for each kind of input pin: nets, scopes, capacitance, and whether it is a clock."""
    for cell, rows in circuit.cells.items():
        for nets, (name, pin) in zip(rows.T, cell.inputs.items(), strict=False):
            yield nets, circuit.owners[cell], pin.capacitance, name == cell.clock
    for index, scope, macro in circuit.macros:
        for name, capacitances in macro.inputs.items():
            nets = get_port_nets(scope, name)
            yield nets, np.full(len(nets), index), capacitances, name in macro.clocks


def analyse_timing(circuit: Circuit, depths: NDArray) -> Timing:
    """Propagate arrival times and slews. `depths` must order the nets topologically."""
    size, top = circuit.size, circuit.scopes[0]
    loads, clocks = np.zeros(size), np.zeros(size, bool)
    for nets, owners, capacitance, is_clock in iterate_sinks(circuit):
        np.add.at(loads, nets, capacitance * circuit.scope_copies[owners] / circuit.copies[nets])
        clocks[nets] |= is_clock
    arrivals, slews = np.zeros((2, size)), np.full((2, size), IDEAL_SLEW_PS)
    for _, scope, macro in circuit.macros:
        arrivals[:, get_port_nets(scope, macro.read.data)] = macro.access_ps

    steps: list[tuple[int, list, dict[str, Nets], Nets]] = []
    for cell, rows in circuit.cells.items():
        for column, (_, pin) in enumerate(cell.outputs.items(), len(cell.inputs)):
            arcs = [
                a for a in pin.arcs if a.source in ([cell.clock] if cell.clock else cell.inputs)
            ]
            timed = rows[~clocks[rows[:, column]]]
            timed = timed[np.argsort(depths[timed[:, column]])]
            unique_depths, starts = np.unique(depths[timed[:, column]], return_index=True)
            for depth, part in zip(unique_depths, np.split(timed, starts[1:]), strict=False):
                steps.append(
                    (depth, arcs, dict(zip(cell.pins, part.T, strict=True)), part[:, column])
                )
    links = [(outer.T, inner[:, None]) for inner, outer in circuit.gathers]
    links += [(inner[:, None], outer.T) for inner, outer in circuit.scatters]
    for sources, targets in links:
        for source, target in zip(sources, targets, strict=True):
            steps.append((depths[target[0]], [], {"": source}, target))

    for _, arcs, pins, nets in sorted(steps, key=lambda step: step[0]):
        if "" in pins:
            for values in (arrivals, slews):
                values[:, nets] = values[:, pins[""]].max(1, keepdims=True)
            continue
        latest, slowest, load = *np.zeros((2, 2, len(nets))), loads[nets]
        for arc in arcs:
            indices = np.array(arc.source_edges)[:, None], pins[arc.source]
            arrival = (arrivals[indices] + arc.delay(slews[indices], load)).max(0)
            latest[arc.edge] = np.maximum(latest[arc.edge], arrival)
            slowest[arc.edge] = np.maximum(slowest[arc.edge], arc.slew(slews[indices], load).max(0))
        arrivals[:, nets], slews[:, nets] = latest, slowest

    ends = [(get_port_nets(top, name), 0) for name in top.module.outputs]
    ends += [
        (get_port_nets(scope, name), k)
        for k, scope, _ in circuit.macros
        for name in scope.module.inputs
    ]
    for cell, rows in circuit.cells.items():
        if not cell.is_logic:
            ends.append((rows[:, : len(cell.inputs)].T, circuit.owners[cell]))  # type: ignore[arg-type]
    nets, owners = np.hstack([np.reshape(np.broadcast_arrays(*end), (2, -1)) for end in ends])
    times = arrivals.max(0)[nets]
    return Timing(
        loads, slews.mean(0), times.max(), circuit.scopes[owners[times.argmax()]].paths[0]
    )
