"""A flattened netlist.

The units are identical, so up to 64 of them share one copy of their cells and nets. In simulation
each is one bit of a word, a lane. A net's or a cell's `copies` counts its physical instances.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.rtl.engine.unit import Unit

from .liberty import Cell
from .macro import Macro
from .netlist import Instance, Module, Netlist, Nets
from .ram_shape import RamShape

LANES = 64


@dataclass
class Scope:
    """One instance of a module, or several side by side."""

    paths: list[str]
    module: Module
    nets: Nets  # the circuit's, for each of the module's
    component: str  # the name of the Amaranth class
    energy_block: str | None  # declared by the component or by its nearest ancestor
    power_domain: str | None  # likewise

    @property
    def copies(self) -> int:
        return len(self.paths)


class Circuit:
    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self.scopes: list[Scope] = []
        # Nets with lanes, each with the plain nets that feed its lanes or that its lanes feed.
        self.gathers: list[tuple[Nets, Nets]] = []
        self.scatters: list[tuple[Nets, Nets]] = []
        self._copies, self._aliases = [np.ones(2, np.int8)], [np.zeros((2, 0), np.int32)]
        self.size = 2
        top = netlist.modules[netlist.top]
        self._add_scope(top, [""], "", top.energy_block, None)

        canonical, (aliases, nets) = np.arange(self.size), np.hstack(self._aliases)
        canonical[aliases[aliases > 1]] = nets[aliases > 1]
        while not np.array_equal(resolved := canonical[canonical], canonical):
            canonical = resolved
        unique_nets, numbers = np.unique(canonical, return_inverse=True)
        self.size, self.copies = len(unique_nets), np.concatenate(self._copies)[unique_nets]
        links = [nets for link in (*self.gathers, *self.scatters) for nets in link]
        for nets in (*links, *(scope.nets for scope in self.scopes)):
            nets[...] = numbers[nets]

        cell_rows = defaultdict(list)
        for index, scope in enumerate(self.scopes):
            for cell, rows in scope.module.cells.items():
                cell_rows[cell].append(np.insert(scope.nets[rows], 0, index, axis=1))
        stacked = {cell: np.vstack(parts) for cell, parts in cell_rows.items()}
        self.cells: dict[Cell, Nets] = {cell: rows[:, 1:] for cell, rows in stacked.items()}
        self.owners: dict[Cell, NDArray] = {cell: rows[:, 0] for cell, rows in stacked.items()}
        self.scope_copies = np.array([scope.copies for scope in self.scopes])

    @property
    def macros(self) -> list[tuple[int, Scope, Macro]]:
        return [(k, s, s.module.macro) for k, s in enumerate(self.scopes) if s.module.macro]

    @property
    def rams(self) -> list[tuple[int, Scope, RamShape]]:
        return [(k, s, s.module.ram) for k, s in enumerate(self.scopes) if s.module.ram]

    def find_component(self, component: type) -> str:
        """Return the path of the only instance of an Amaranth component class."""
        paths = [p for s in self.scopes if s.component == component.__name__ for p in s.paths]
        if len(paths) != 1:
            raise LookupError(f"expected one instance of {component.__name__}, found {paths}")
        return paths[0]

    def get_signal_nets(self, name: str) -> Nets:
        """Return the nets of `INSTANCE_PATH.SIGNAL`, or of a signal of the top module."""
        path, _, label = name.rpartition(".")
        (scope,) = (scope for scope in self.scopes if path in scope.paths)
        return get_port_nets(scope, label)

    def _allocate_nets(self, count: int, copies: int) -> Nets:
        self.size += count
        self._copies.append(np.full(count, copies, np.int8))
        return np.arange(self.size - count, self.size, dtype=np.int32)

    def _add_scope(
        self,
        module: Module,
        paths: list[str],
        component: str,
        energy_block: str | None,
        power_domain: str | None,
    ) -> Scope:
        nets = np.append(
            np.arange(2, dtype=np.int32), self._allocate_nets(module.size - 2, len(paths))
        )
        self.scopes.append(
            scope := Scope(paths, module, nets, component, energy_block, power_domain)
        )
        units = [each for each in module.instances if each.module == Unit.module_name]
        groups = [[each] for each in module.instances if each.module != Unit.module_name]
        for group in groups + [
            units[start : start + LANES] for start in range(0, len(units), LANES)
        ]:
            inner = [f"{path}.{each.name}".lstrip(".") for path in paths for each in group]
            first = group[0]
            inherited = first.energy_block or energy_block, first.power_domain or power_domain
            child = self._add_scope(
                self.netlist.modules[first.module], inner, first.component, *inherited
            )
            self._connect_instance(scope, group, child)
        return scope

    def _connect_instance(self, parent: Scope, group: list[Instance], child: Scope) -> None:
        for name in child.module.inputs | child.module.outputs:
            inner = get_port_nets(child, name)
            outer = np.array([parent.nets[each.pins[name]] for each in group])
            if name in child.module.inputs:
                shared = (outer == outer[0]).all(0)
                self._aliases.append(np.array([inner[shared], outer[0, shared]]))
                if not shared.all():
                    self.gathers.append((inner[~shared], outer[:, ~shared]))
            elif len(group) == 1:
                self._aliases.append(np.array([outer[0], inner]))
            else:
                self.scatters.append((inner, outer))


def get_port_nets(scope: Scope, name: str) -> Nets:
    module = scope.module
    return scope.nets[(module.signals | module.inputs | module.outputs)[name]]
