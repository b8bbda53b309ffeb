"""A population count made of full adders.

Synthesis does not infer a compressor tree from a chain of `+`, and a tree of single-bit signals
simulates forty times slower. Each full adder here therefore operates bitwise on vectors, and the
vectors are split into shorter ones whenever fewer than three of each weight remain. Several trees
share each vector, bit-interleaved, so that the vectors stay wide to the last level.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from amaranth import Cat, Module, Value

from ..lib.bits import add_wire


def interleave_bits(vectors: Sequence[Value]) -> Value:
    """Return one vector whose bit `k * len(vectors) + i` is bit k of `vectors[i]`."""
    return Cat(bit for bits in zip(*vectors, strict=True) for bit in bits)


def count_ones(m: Module, name: str, vectors: Sequence[Value], tree_count: int = 1) -> list[Value]:
    """Return, for each i, the number of set bits in the slices `[i::tree_count]` of `vectors`.

    The vectors must have equal lengths.
    """
    adder_indices = count()
    columns = defaultdict(list, {0: list(vectors)})  # a bit in `columns[p]` has weight 2**p
    remainders: dict[int, list[Value]] = defaultdict(list)  # bits left over by uneven splits
    width = len(vectors[0])
    while True:
        if width == tree_count:
            for power, bits in remainders.items():
                columns[power] += bits
        power = 0
        while power in columns:
            column = columns[power]
            while len(column) >= 3:
                a, b, c = column.pop(0), column.pop(0), column.pop(0)
                prefix = f"{name}_adder{next(adder_indices)}"
                propagate = add_wire(m, f"{prefix}_propagate", a ^ b)
                column.append(add_wire(m, f"{prefix}_sum", propagate ^ c))
                columns[power + 1].append(add_wire(m, f"{prefix}_carry", a & b | propagate & c))
            power += 1
        if width == tree_count:
            return [
                add_wire(m, f"{name}_popcount{tree}", _add_last_rows(columns, tree))
                for tree in range(tree_count)
            ]
        split_count = 3 if width // tree_count % 3 == 0 else 2
        width = width // tree_count // split_count * tree_count
        for power, column in columns.items():
            remainders[power] += filter(len, (vector[split_count * width :] for vector in column))
            column[:] = [
                vector[k * width : (k + 1) * width] for vector in column for k in range(split_count)
            ]


def _add_last_rows(columns: dict[int, list[Value]], tree: int) -> Value:
    """Return the sum of one tree's bits, of which each column has at most two."""
    bits = [[*(vector[tree] for vector in columns[power]), 0, 0] for power in sorted(columns)]
    return Cat(column[0] for column in bits) + Cat(column[1] for column in bits)
