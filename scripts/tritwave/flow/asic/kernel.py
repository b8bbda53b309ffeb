"""The gate simulator's inner loops, which Numba compiles.

A node is a net and what drives it: a row of (a, b, c, operation). Nodes are numbered so that inputs
come first, and one sweep over those marked dirty settles the circuit.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

# An operation below 256 is the truth table of a, b and c.
SOURCE = 256  # set from outside
ANY = 257  # in every lane: whether any lane has both a and b
READ, WRITE = 258, 259  # in the lanes of a, the access of row b of `accesses`
ZERO, ONE, ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)
TABLES = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, ALL, ZERO)


class State(NamedTuple):
    nodes: NDArray[np.int32]
    starts: NDArray[np.int32]  # of each node's run of `readers`
    readers: NDArray[np.int32]
    values: NDArray[np.uint64]
    lanes: NDArray[np.uint64]  # a mask of the lanes in use
    toggles: NDArray[np.int64]
    high: NDArray[np.int64]  # half cycles, excluding the current pulse
    dirty: NDArray[np.uint64]
    dirty_words: NDArray[np.uint64]
    accesses: NDArray[np.int64]  # first bit, bits a word, words, first pin, address pins, data pins
    pins: NDArray[np.int32]
    memory: NDArray[np.uint64]
    time: NDArray[np.int64]  # one number, in half cycles
    slow: NDArray[np.int64]  # a slow clock's node, and the half cycles between its edges or 0


def _define_popcount(_: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_define_popcount)
_trailing_zeros: Any = trailing_zeros


@njit(cache=True)
def sort_topologically(starts: NDArray, readers: NDArray) -> tuple[NDArray, NDArray]:
    """Return the nodes in topological order, and the depth of each."""
    size = len(starts) - 1
    in_degrees, depth = np.zeros(size, np.int32), np.zeros(size, np.int32)
    for reader in readers:
        in_degrees[reader] += 1
    ready, order, done = list(np.flatnonzero(in_degrees == 0)[::-1]), np.zeros(size, np.int32), 0
    while ready:
        order[done] = node = ready.pop()
        done += 1
        for reader in readers[starts[node] : starts[node + 1]]:
            depth[reader] = max(depth[reader], depth[node] + 1)
            in_degrees[reader] -= 1
            if not in_degrees[reader]:
                ready.append(reader)
    return order[:done], depth


@njit(cache=True, inline="always")
def _evaluate_gate(operation: Any, a: Any, b: Any, c: Any) -> Any:
    if operation == ANY:
        return ALL if a & b else ZERO
    low = ~b & (~a & TABLES[operation, 0] | a & TABLES[operation, 1])
    low |= b & (~a & TABLES[operation, 2] | a & TABLES[operation, 3])
    top = ~b & (~a & TABLES[operation, 4] | a & TABLES[operation, 5])
    top |= b & (~a & TABLES[operation, 6] | a & TABLES[operation, 7])
    return ~c & low | c & top


@njit(cache=True)
def _access_memory(state: State, lanes: Any, row: int, writes: bool) -> None:
    first, step, words, pin, bits, width = state.accesses[row]
    address, data = state.pins[pin : pin + bits], state.pins[pin + bits : pin + bits + width]
    while lanes:
        same_address, lowest, word = lanes, lanes & (~lanes + ONE), 0
        for bit, net in enumerate(address):
            is_set = state.values[net] & lowest != 0
            same_address &= state.values[net] if is_set else ~state.values[net]
            word |= is_set << bit
        for bit, net in enumerate(data if word < words else data[:0]):
            index = first + word * step + bit
            if writes:
                state.memory[index] = (
                    state.memory[index] & ~same_address | state.values[net] & same_address
                )
            else:
                state.values[net] = (
                    state.values[net] & ~same_address | state.memory[index] & same_address
                )
        lanes &= ~same_address


@njit(cache=True, inline="always")
def _sum_counts(counts: NDArray, nodes: NDArray) -> int:
    total = 0
    for node in nodes:
        total += counts[node]
    return total


@njit(cache=True)
def run(
    state: State, sources: NDArray, bits: int, cycles: int, clocks: NDArray, watched: NDArray
) -> int:
    """Set `sources` to `bits`, then run until `cycles` are done or a watched net has changed."""
    nodes, starts, readers, values, lanes, toggles, high, dirty, dirty_words = state[:9]

    def set_node(node: Any, new: Any) -> None:
        old = values[node]
        if new != old:
            values[node] = new
            changed = (new ^ old) & lanes[node]
            count = _popcount(changed)
            toggles[node] += count
            high[node] += (2 * _popcount(changed & old) - count) * state.time[0]
            for index in range(np.uint32(starts[node]), np.uint32(starts[node + ONE])):
                reader = np.uint64(readers[index])
                dirty[reader >> 6] |= ONE << (reader & 63)
                dirty_words[reader >> 12] |= ONE << (reader >> 6 & 63)

    def evaluate(node: Any) -> Any:
        a, operation = values[np.uint32(nodes[node, 0])], np.uint32(nodes[node, 3])
        if operation >= READ:
            _access_memory(state, a, nodes[node, 1], operation == WRITE)
            return a
        b, c = values[np.uint32(nodes[node, 1])], values[np.uint32(nodes[node, 2])]
        return values[node] if operation == SOURCE else _evaluate_gate(operation, a, b, c)

    for bit, source in enumerate(sources):
        set_node(np.uint64(source), ALL if bits >> bit & 1 else ZERO)
    before = _sum_counts(toggles, watched)
    for half in range(2 * cycles + 1):
        if half:
            state.time[0] += 1
            for clock in clocks:
                set_node(np.uint64(clock), ALL if half & 1 else ZERO)
            if state.slow[1] and state.time[0] % state.slow[1] == 0:
                set_node(np.uint64(state.slow[0]), ~values[state.slow[0]])
        for group in range(len(dirty_words)):
            while dirty_words[group]:
                word = np.uint64(group << 6) + np.uint64(_trailing_zeros(dirty_words[group]))
                while dirty[word]:
                    node = (word << np.uint64(6)) + np.uint64(_trailing_zeros(dirty[word]))
                    dirty[word] &= dirty[word] - ONE
                    set_node(node, evaluate(node))
                dirty_words[group] &= ~(ONE << (word & np.uint64(63)))
        if half and not half & 1 and _sum_counts(toggles, watched) != before:
            return half // 2
    return cycles


@njit(cache=True)
def compute_glitch_energy(
    state: State, values: NDArray, is_logic: NDArray, toggle_fj: NDArray
) -> float:
    """Return the energy of the extra toggles from `values` to the state's, at unit gate delay."""
    nodes, starts, readers, settled, lanes = state[:5]
    extra, seen = 0.0, np.zeros(len(values), np.bool_)
    changed_nodes = np.flatnonzero(values != settled)
    for node in changed_nodes:
        extra -= toggle_fj[node] * _popcount((values[node] ^ settled[node]) & lanes[node])
    changes = [(node, settled[node]) for node in changed_nodes if not is_logic[node]]
    while changes:
        scheduled = [np.int64(0)][:0]
        for node, value in changes:
            extra += toggle_fj[node] * _popcount((values[node] ^ value) & lanes[node])
            values[node] = value
            for index in range(starts[node], starts[node + 1]):
                if is_logic[readers[index]] and not seen[readers[index]]:
                    seen[readers[index]] = True
                    scheduled.append(np.int64(readers[index]))
        changes.clear()
        for node in scheduled:
            seen[node] = False
            a, b, c = values[nodes[node, 0]], values[nodes[node, 1]], values[nodes[node, 2]]
            value = _evaluate_gate(nodes[node, 3], a, b, c)
            if value != values[node]:
                changes.append((node, value))
    return extra
