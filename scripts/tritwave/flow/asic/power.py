"""The energy of each toggle, and each scope's area and leakage."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .circuit import Circuit, get_port_nets
from .liberty import Cell, InternalPower, Pin, compute_truth_table
from .netlist import Nets
from .timing import Timing, iterate_sinks

# Metrics are reported by these kinds. `clock` is the clock gates and the registers' clock pins.
KINDS = ("logic", "registers", "clock", "sram")
LOGIC, REGISTERS, CLOCK, SRAM = range(len(KINDS))


def _get_kind(cell: Cell) -> int:
    return CLOCK if cell.gates_clock else REGISTERS if cell.state else LOGIC


def compute_area_and_leakage(circuit: Circuit) -> tuple[NDArray, NDArray]:
    """Return area in um2 and leakage in pW, by scope and kind."""
    metrics = np.zeros((len(circuit.scopes), len(KINDS), 2))
    for index, scope in enumerate(circuit.scopes):
        for cell, rows in scope.module.cells.items():
            metrics[index, _get_kind(cell)] += np.array([cell.area, cell.leakage]) * len(rows)
        if macro := scope.module.macro:
            metrics[index, SRAM] = macro.area, macro.leakage
    area, leakage = metrics.transpose(2, 0, 1) * circuit.scope_copies[:, None]
    return area, leakage


@dataclass(frozen=True)
class EnergyTerm:
    """Each toggle of one of `nets` dissipates `fj` in its scope."""

    nets: Nets
    scopes: NDArray
    fj: NDArray
    kind: int
    switching: bool = False  # switching power at a pin, as opposed to internal power


class EnergyModel:
    """Converts toggles to femtojoules. `duty_cycles` is the fraction of time each net is high."""

    def __init__(
        self,
        circuit: Circuit,
        timing: Timing,
        duty_cycles: NDArray,
        strobes: dict[int, list[Nets]],
    ) -> None:
        self._circuit, self._timing, self._duty_cycles = circuit, timing, duty_cycles
        self.terms = [
            *self._get_switching_terms(),
            *self._get_internal_terms(),
            *self._get_sram_terms(strobes),
        ]
        nets, fj = (np.hstack([getattr(c, name) for c in self.terms]) for name in ("nets", "fj"))
        self.fj_per_toggle = np.bincount(nets, fj, len(duty_cycles))

    def compute_scope_energies(self, toggles: NDArray) -> NDArray:
        """Return energy in fJ by scope and kind."""
        energy = np.zeros((len(self._circuit.scopes), len(KINDS)))
        for term in self.terms:
            term_fj = toggles[term.nets] * term.fj
            energy[:, term.kind] += np.bincount(term.scopes, term_fj, len(energy))
        return energy

    def compute_fj_per_wire_ff(self, toggles: NDArray) -> float:
        """Return the energy that one more femtofarad at every input pin would add."""
        pins = (
            (toggles[n] * self._get_copy_ratio(n, scopes)).sum()
            for n, scopes, *_ in iterate_sinks(self._circuit)
        )
        return sum(pins) * self._circuit.netlist.library.volts**2 / 2

    def _get_copy_ratio(self, nets: Nets, scopes: NDArray) -> NDArray:
        """Return how many cells a toggle reaches: a net that all units share counts for each."""
        return self._circuit.scope_copies[scopes] / self._circuit.copies[nets]

    def _get_switching_terms(self) -> Iterator[EnergyTerm]:
        circuit = self._circuit
        kinds = [_get_kind(cell) for cell in circuit.cells for _ in cell.inputs]
        for index, (nets, scopes, capacitance, is_clock) in enumerate(iterate_sinks(circuit)):
            kind = SRAM if index >= len(kinds) else CLOCK if is_clock else kinds[index]
            fj = (
                capacitance
                * circuit.netlist.library.volts**2
                / 2
                * self._get_copy_ratio(nets, scopes)
            )
            yield EnergyTerm(nets, scopes, fj, kind, switching=True)

    def _get_internal_terms(self) -> Iterator[EnergyTerm]:
        for cell, rows in self._circuit.cells.items():
            pins, scopes = dict(zip(cell.pins, rows.T, strict=True)), self._circuit.owners[cell]
            for name, pin in (cell.inputs | cell.outputs).items():
                nets = pins[name]
                if name in cell.inputs:
                    fj = self._get_input_energy(pin, pins)
                else:
                    sources = [i for i in pin.internal if i.source in (*cell.inputs, name)]
                    fj = self._get_output_energy(sources, pins, self._timing.loads[nets])
                kind = CLOCK if name == cell.clock else _get_kind(cell)
                yield EnergyTerm(nets, scopes, fj * self._get_copy_ratio(nets, scopes), kind)

    def _get_input_energy(self, pin: Pin, pins: dict[str, Nets]) -> NDArray | float:
        """Return the energy of a toggle that leaves the outputs as they are."""
        conditions = " + ".join(f"({each.when})" for each in pin.internal if each.when)
        default_condition = f"!({conditions or 0})"
        return sum(
            self._get_mean_energy(each, pins, 0)
            * self._get_probability(each.when or default_condition, pins)
            for each in pin.internal
        )

    def _get_output_energy(
        self, sources: list[InternalPower], pins: dict[str, Nets], load: NDArray
    ) -> NDArray:
        """Return the mean over the inputs that can cause the toggle, so not those tied off."""
        total, count = np.zeros((2, len(load)))
        for source in sources:
            can_toggle = pins[source.source] > 1
            total += self._get_mean_energy(source, pins, load) * can_toggle
            count += can_toggle
        return total / count.clip(1)

    def _get_mean_energy(
        self, internal: InternalPower, pins: dict[str, Nets], load: NDArray | int
    ) -> NDArray:
        """Return the mean of a rise and a fall. The load is limited to the table's largest."""
        slew = self._timing.slews[pins[internal.source]]
        edges = (table(slew, np.minimum(load, table.loads[-1])) for table in internal.edges)
        return sum(edges, np.zeros(len(slew))) / 2

    def _get_probability(self, condition: str, pins: dict[str, Nets]) -> NDArray | float:
        """Return the probability of `condition`, assuming independent pins."""
        pin_duty_cycles = {
            name: np.where(nets > 1, self._duty_cycles[nets], nets)
            for name, nets in pins.items()
            if name in condition
        }
        probability: NDArray | float = 0.0
        for row in np.flatnonzero(compute_truth_table(condition, [*pin_duty_cycles])):
            factors = [p if row >> k & 1 else 1 - p for k, p in enumerate(pin_duty_cycles.values())]
            probability = probability + np.prod(factors, 0)
        return probability

    def _get_sram_terms(self, strobes: dict[int, list[Nets]]) -> Iterator[EnergyTerm]:
        for index, scope, macro in self._circuit.macros:
            for nets, (_, fj) in zip(strobes[index], macro.strobe_fj, strict=True):
                toggle_fj = np.full(len(nets), fj / 2)  # a strobe is two toggles
                yield EnergyTerm(nets, np.full(len(nets), index), toggle_fj, SRAM)
            for name, fj in macro.toggle_fj.items():
                nets = get_port_nets(scope, name)
                scopes = np.full(len(nets), index)
                yield EnergyTerm(nets, scopes, fj * self._get_copy_ratio(nets, scopes), SRAM)
