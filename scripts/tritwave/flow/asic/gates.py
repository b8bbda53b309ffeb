"""Zero-delay simulation of a mapped circuit, with toggle counts for every net."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tritwave_sw.errors import ToolError

from . import kernel
from .circuit import Circuit, Scope, get_port_nets
from .liberty import STATE_KEYS, Cell, compute_truth_table
from .macro import Access, Macro, Strobe
from .netlist import Nets

_NONE = np.zeros(0, np.int32)
_MUX = compute_truth_table("a b + !a c", "abc")
_AND = compute_truth_table("a b", "ab")
_AND_NOT = compute_truth_table("a !b", "ab")
_OR = compute_truth_table("a + b", "ab")
_BUFFER = compute_truth_table("a", "a")


@dataclass(frozen=True)
class Activity:
    """The switching activity of each net over `cycles`, summed over its copies."""

    cycles: float
    toggles: NDArray
    high: NDArray  # cycles

    def add(self, other: Activity, times: float = 1) -> Activity:
        """Return this activity plus `other` multiplied by `times`."""
        toggles, high = self.toggles + times * other.toggles, self.high + times * other.high
        return Activity(self.cycles + times * other.cycles, toggles, high)


class _Nodes:
    """The circuit's cells as the kernel's nodes. A flip-flop is two latches."""

    def __init__(self, circuit: Circuit) -> None:
        self.size = circuit.size
        self.rows: list[NDArray] = []  # net, a, b, c, operation, and a sensitivity mask
        self.constants = {0: kernel.ZERO, 1: kernel.ALL}
        self.stored: list[tuple[Nets, NDArray]] = []  # the nets that hold state, and their scopes
        self.accesses: list[Sequence[int]] = []
        self.pins: list[int] = []
        self.memory = 0
        self.regions: dict[int, slice] = {}  # of the memory, by scope
        self.strobes: dict[int, list[Nets]] = {}  # by scope, those of its macro's `strobe_fj`
        self.ram_strobes: dict[int, Nets] = {}  # by scope, its RAM's reads and writes
        for cell, rows in circuit.cells.items():
            self._add_cell(cell, list(rows.T), circuit.owners[cell])
        for index, scope, macro in circuit.macros:
            self._add_macro(index, scope, macro)
        for index, scope, ram in circuit.rams:
            strobes = ram.read.strobe, ram.write.strobe._replace(mask=None)
            self.ram_strobes[index] = np.hstack([self._add_strobe(scope, s) for s in strobes])
        masks = self.allocate(64)
        self.constants |= {int(net): kernel.ONE << np.uint64(k) for k, net in enumerate(masks)}
        for inner, outer in circuit.gathers:
            merged = outer[0]
            for mask, nets in zip(masks[1:], outer[1:], strict=False):
                merged = self.add_logic(_MUX, [np.full_like(nets, mask), nets, merged])
            self.add_logic(_BUFFER, [merged], inner)
        for inner, outer in circuit.scatters:
            for mask, nets in zip(masks, outer, strict=False):
                self.add(nets, inner, mask, 0, kernel.ANY, 0b001)

    def allocate(self, count: int) -> Nets:
        self.size += count
        return np.arange(self.size - count, self.size, dtype=np.int32)

    def add(self, nets: Nets, *fields: ArrayLike) -> Nets:
        self.rows.append(np.stack(np.broadcast_arrays(nets, *fields), 1).astype(np.int32))
        return nets

    def add_logic(
        self, table: NDArray, inputs: list[Nets], nets: Nets | None = None, sensitivity: int = 0b111
    ) -> Nets:
        """Add any function. One of over three inputs is decomposed on its last input."""
        for k in reversed(range(len(inputs))):
            low, high = table.reshape(-1, 2, 1 << k).swapaxes(0, 1)
            if len(inputs) > 1 and np.array_equal(low, high):
                table, inputs = low.ravel(), inputs[:k] + inputs[k + 1 :]
        if nets is None and np.array_equal(table, _BUFFER):
            return inputs[0]
        if len(inputs) > 3:
            low, high = (
                self.add_logic(half, inputs[:-1])
                if np.ptp(half.view(np.int8))
                else 0 * inputs[0] + half[0]
                for half in table.reshape(2, -1)
            )
            table, inputs = _MUX, [inputs[-1], high, low]
        operation = int(np.packbits(np.resize(table, 8), bitorder="little")[0])
        nets = self.allocate(len(inputs[0])) if nets is None else nets
        return self.add(nets, *inputs, *[0] * (3 - len(inputs)), operation, sensitivity)

    def add_latch(
        self,
        enable: Nets,
        level: bool,
        data: Nets,
        nets: Nets | None = None,
        sensitivity: int = 0b011,
    ) -> Nets:
        nets = self.allocate(len(data)) if nets is None else nets
        table = _MUX if level else compute_truth_table("!a b + a c", "abc")
        return self.add_logic(
            table, [np.broadcast_to(enable, len(data)), data, nets], nets, sensitivity
        )

    def add_clock_gate(self, clock: Nets, enable: Nets, nets: Nets | None = None) -> Nets:
        """Add a clock gate. Its latch changes only while the clock is low, so triggers nothing."""
        held = self.add_latch(clock, False, enable)
        return self.add_logic(
            _AND, [np.broadcast_to(clock, len(held)), held], nets, sensitivity=0b001
        )

    def _add_cell(self, cell: Cell, columns: list[Nets], owners: NDArray) -> None:
        pins, inputs = dict(zip(cell.pins, columns, strict=True)), columns[: len(cell.inputs)]
        outputs = {name: cell.function(name) for name in cell.outputs if not cell.gates_clock}
        if cell.gates_clock:
            enable = self.add_logic(
                compute_truth_table("+".join(cell.inputs.keys() - {cell.clock}), [*cell.inputs]),
                inputs,
            )
            self.add_clock_gate(pins[str(cell.clock)], enable, columns[-1])
        elif cell.state:
            functions = {"clear": "0", "preset": "0"} | cell.state.values
            # Resets last for cycles, so one that is asynchronous may as well wait for the clock.
            control, next_state = (functions[key] for key in STATE_KEYS[cell.state.kind])
            next_state = f"({next_state} + {functions['preset']}) * !({functions['clear']})"
            data = self.add_logic(cell.compute_truth_table(next_state)[: 1 << len(inputs)], inputs)
            clock, level = pins[str(cell.clock)], not cell.compute_truth_table(control)[0]
            true_outputs = [n for n, table in outputs.items() if table[-1] and not table[0]]
            nets = pins[true_outputs[0]] if true_outputs else None
            if cell.state.kind == "ff":
                nets = self.add_latch(
                    clock, level, self.add_latch(clock, not level, data), nets, 0b001
                )
            else:
                nets = self.add_latch(clock, level, data, nets)
            self.stored.append((nets, owners))
            outputs = {name: table for name, table in outputs.items() if [name] != true_outputs[:1]}
            inputs = [*inputs, nets]
        for name, table in outputs.items():
            self.add_logic(table, inputs, pins[name])

    def _add_strobe(self, scope: Scope, strobe: Strobe) -> Nets:
        """Return a net that pulses at `strobe`, or one for each bit of its mask."""
        enable = np.ones(1, np.int32)
        for pin, level in strobe.condition.items():
            any_set, *other_bits = get_port_nets(scope, pin)[:, None]
            for bit in other_bits:
                any_set = self.add_logic(_OR, [any_set, bit])
            enable = self.add_logic(_AND if level else _AND_NOT, [enable, any_set])
        clock = get_port_nets(scope, strobe.clock)
        if strobe.mask is None:
            return self.add_clock_gate(clock, enable)
        masks, indices = np.unique(get_port_nets(scope, strobe.mask), return_inverse=True)
        enables = self.add_logic(_AND, [enable.repeat(len(masks)), masks])
        return self.add_clock_gate(clock, enables)[indices]

    def _add_macro(self, index: int, scope: Scope, macro: Macro) -> None:
        def add_access(pulse: Nets, operation: int, offset: int, address: Nets, data: Nets) -> Nets:
            geometry = self.memory + offset, macro.width, macro.depth
            self.accesses.append([*geometry, len(self.pins), len(address), len(data)])
            self.pins += [*address, *data]
            return self.add(self.allocate(1), pulse, len(self.accesses) - 1, 0, operation, 0b001)

        def sample_pin(access: Access, pin: str) -> Nets:
            clock = get_port_nets(scope, access.strobe.clock)
            return self.add_latch(clock, False, get_port_nets(scope, pin))

        read, write, fetched = macro.read, macro.write, self.allocate(macro.width)
        pulse, address = self._add_strobe(scope, read.strobe), sample_pin(read, read.address)
        done = add_access(pulse, kernel.READ, 0, address, fetched)
        self.add(get_port_nets(scope, read.data), fetched, done, 0, 0xAA, 0b010)

        pulses = self._add_strobe(scope, write.strobe)
        pulses = pulses.repeat(macro.width // len(pulses))  # of each bit
        address, data = sample_pin(write, write.address), sample_pin(write, write.data)
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(pulses)) + 1, macro.width]):
            add_access(pulses[start], kernel.WRITE, start, address, data[start:stop])

        self.strobes[index] = [self._add_strobe(scope, strobe) for strobe, _ in macro.strobe_fj]
        self.regions[index] = slice(self.memory, self.memory + macro.depth * macro.width)
        self.memory += macro.depth * macro.width


def _index_readers(sources: NDArray, readers: NDArray, size: int) -> tuple[NDArray, NDArray]:
    starts = np.append(0, np.bincount(sources, minlength=size).cumsum())
    return starts.astype(np.int32), readers[np.lexsort((readers, sources))].astype(np.int32)


def _find_clock_enables(rows: NDArray, size: int, clocks: list[Nets]) -> NDArray:
    """Return the non-clock inputs of clock-path logic: the enables of discrete clock gates.

    They change only while the clock is low, and sensitivity to them would form a loop.
    """
    is_clock, is_logic = np.zeros(size, bool), rows[:, 5] == 0b111
    reached = np.hstack([_NONE, *clocks])
    while not is_clock[reached].all():
        is_clock[reached] = True
        reached = rows[is_logic & is_clock[rows[:, 1:4]].any(1), 0]
    return (is_logic & is_clock[rows[:, 0]])[:, None] & ~is_clock[rows[:, 1:4]]


class Simulator:
    """Runs a circuit whose `clocks` all tick together. Every stored bit starts at a random value.

    Its activity also covers `strobes` and `ram_strobes`, which pulse once for each access.
    """

    def __init__(self, circuit: Circuit, clocks: Sequence[str], seed: int = 0) -> None:
        self.circuit, self._random = circuit, np.random.default_rng(seed)
        self._nodes = built = _Nodes(circuit)
        self.strobes, self.ram_strobes = built.strobes, built.ram_strobes
        size, rows = built.size, np.vstack(built.rows)
        rows = rows[rows[:, 0] > 1]
        is_sensitive = (rows[:, 5:] >> np.arange(3) & 1 == 1) & (rows[:, 1:4] > 1)
        is_sensitive &= ~_find_clock_enables(
            rows, size, [circuit.get_signal_nets(name) for name in clocks]
        )
        sources, readers = rows[:, 1:4][is_sensitive], rows[:, [0, 0, 0]][is_sensitive]
        order, self.depths = kernel.sort_topologically(*_index_readers(sources, readers, size))
        if len(order) < size:
            raise ToolError("the mapped netlist has a combinational loop")
        self._node_indices = node_indices = np.argsort(order).astype(np.int32)

        nodes = np.tile(np.array([0, 0, 0, kernel.SOURCE], np.int32), (size, 1))
        fields = np.hstack([node_indices[rows[:, 1:4]], rows[:, 4:5]])
        fields[:, 1] = np.where(rows[:, 4] >= kernel.READ, rows[:, 2], fields[:, 1])
        nodes[node_indices[rows[:, 0]]] = fields
        copies = np.append(circuit.copies, np.zeros(size - circuit.size, np.int8))
        for index, strobes in self.strobes.items():
            copies[np.hstack(strobes)] = circuit.scopes[index].copies
        for index, nets in self.ram_strobes.items():
            copies[nets] = circuit.scopes[index].copies
        self.copies = copies
        masks = np.array([(1 << count) - 1 for count in range(65)], np.uint64)
        values, words = np.zeros(size, np.uint64), -(-size // 64)
        values[node_indices[[*built.constants]]] = [*built.constants.values()]
        self._state = kernel.State(
            nodes,
            *_index_readers(node_indices[sources], node_indices[readers], size),
            values,
            masks[copies[order]],
            np.zeros(size, np.int64),
            np.zeros(size, np.int64),
            np.zeros(words, np.uint64),
            np.zeros(-(-words // 64), np.uint64),
            np.array(built.accesses, np.int64).reshape(-1, 6),
            node_indices[np.array(built.pins, int)],
            np.zeros(built.memory, np.uint64),
            np.zeros(1, np.int64),
            np.zeros(2, np.int64),
        )
        self._toggle_fj, self._is_logic = np.zeros(size), np.zeros(size, bool)
        self._is_logic[node_indices[rows[:, 0]]] = (rows[:, 5] == 0b111) | (
            rows[:, 4] == kernel.ANY
        )
        self._signals: dict[str, Nets] = {}
        self.set_stimulus(None)
        self._clocks = self.get_nodes(*clocks)
        self.randomise_state(np.ones(len(circuit.scopes), bool))

    def get_nodes(self, *names: str) -> Nets:
        """Return the nodes of signals, for `run` to watch."""
        for name in set(names) - self._signals.keys():
            self._signals[name] = self._node_indices[self.circuit.get_signal_nets(name)]
        return np.hstack([_NONE, *(self._signals[name] for name in names)])

    def __getitem__(self, name: str) -> int:
        values = self._state.values[self._get_signal_nodes(name)].tolist()
        return sum((value & 1) << bit for bit, value in enumerate(values))

    def __setitem__(self, name: str, value: int) -> None:
        kernel.run(self._state, self._get_signal_nodes(name), value, 0, _NONE, _NONE)

    def _get_signal_nodes(self, name: str) -> Nets:
        return self._signals[name] if name in self._signals else self.get_nodes(name)

    def start_slow_clock(self, name: str, half_period_cycles: int) -> None:
        """Toggle the input `name` every `half_period_cycles` from now on."""
        self._state.slow[:] = self._get_signal_nodes(name)[0], 2 * half_period_cycles

    def run(self, cycles: int = 1, watched: Nets = _NONE) -> int:
        """Run `cycles`, or until a `watched` node changes, and return the cycles that ran."""
        if self._stimulus is None:
            return kernel.run(self._state, _NONE, 0, cycles, self._clocks, watched)
        start_cycle, initial_values = self.cycles, self._state.values[watched].tobytes()
        while remaining := start_cycle + cycles - self.cycles:
            step = min(remaining, self._stimulus_cycle - self.cycles)
            kernel.run(self._state, _NONE, 0, step, self._clocks, watched)
            if self.cycles == self._stimulus_cycle:
                self._stimulus_cycle += next(self._stimulus, 1 << 60)
            if self._state.values[watched].tobytes() != initial_values:
                break
        return self.cycles - start_cycle

    def set_stimulus(self, stimulus: Iterator[int] | None) -> None:
        """Have `run` resume `stimulus`, which sets inputs and yields the cycles to wait."""
        self._stimulus, self._stimulus_cycle = stimulus, self.cycles

    @property
    def cycles(self) -> int:
        return int(self._state.time[0]) // 2

    def get_activity(self) -> Activity:
        """Return the activity since the start."""
        state = self._state
        high = state.high + np.bitwise_count(state.values & state.lanes) * state.time[0]
        return Activity(
            self.cycles, state.toggles[self._node_indices], high[self._node_indices] / 2
        )

    def set_toggle_energies(self, toggle_fj: NDArray) -> None:
        """Set the energy of one toggle of each net."""
        self._toggle_fj[self._node_indices] = toggle_fj

    @property
    def energy_fj(self) -> float:
        """The energy of all toggles since the start."""
        return float(np.einsum("i,i", self._toggle_fj, self._state.toggles))

    def run_with_glitches(self) -> float:
        """Run one cycle, and return its glitch energy at unit gate delay."""
        before = self._state.values.copy()
        self.run()
        return kernel.compute_glitch_energy(self._state, before, self._is_logic, self._toggle_fj)

    def randomise_state(self, scope_mask: NDArray) -> None:
        """Randomise every stored bit of the scopes in `scope_mask`, as a loss of power does."""
        state = self._state

        def draw_random_bits(count: int) -> NDArray:
            return np.where(self._random.integers(2, size=count), kernel.ALL, kernel.ZERO)

        for nets, owners in self._nodes.stored:
            state.values[self._node_indices[nets[scope_mask[owners]]]] = draw_random_bits(
                scope_mask[owners].sum()
            )
        for index, region in self._nodes.regions.items():
            if scope_mask[index]:
                state.memory[region] = draw_random_bits(region.stop - region.start)
        for bitmap, count in (
            (state.dirty, len(state.nodes)),
            (state.dirty_words, len(state.dirty)),
        ):
            bitmap.view(np.uint8)[:] = np.packbits(
                np.arange(64 * len(bitmap)) < count, bitorder="little"
            )
        self.run(0)
