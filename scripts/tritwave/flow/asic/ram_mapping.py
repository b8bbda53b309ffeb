"""Choosing between macros and latches for each RAM, by estimated cost.

The cost is that of `Mapping.compute_cost`: area plus power, where power is leakage plus reads at
a nominal rate. It does not depend on a recording, so a core has one netlist.
"""

from collections.abc import Sequence

from tritwave_hw.rtl.cells.latch_ram import LatchRam
from tritwave_hw.target.geometry import ceil_div
from tritwave_hw.verilog.writer import generate_shared_verilog

from .macro import Macro
from .macro_ram import MacroRam, OnePortLatchRam
from .mapping import Mapping
from .ram_shape import RamShape
from .technology import Technology

READS_PER_WORD_HZ = 100  # ten in each of ten inferences a second
MUX_INPUT_INVERTERS = 2  # the cost of one bit of one input of a read multiplexer


def generate_ram_verilog(shape: RamShape, columns: Sequence[Macro]) -> str:
    """Return the RAM's modules, built of rows of `columns` or, without any, of latches."""
    if columns:
        return generate_shared_verilog(MacroRam(shape, columns))
    if shape.ports == 1:
        ram = OnePortLatchRam(shape)
        return generate_shared_verilog(ram) + generate_shared_verilog(ram.words)
    return generate_shared_verilog(
        LatchRam(shape.depth, shape.width, lanes=shape.lanes, write="write", read="read")
    )


def select_macros(shape: RamShape, technology: Technology) -> Sequence[Macro]:
    """Return one row of the cheapest array of macros, or nothing if latches are cheaper."""
    macros = [
        macro
        for macro in technology.macros
        if macro.ports == shape.ports and (macro.write.strobe.mask or shape.lanes == 1)
    ]
    candidates = [
        _select_columns(shape, [m for m in macros if m.depth == depth], technology.mapping)
        for depth in sorted({macro.depth for macro in macros})
    ]
    latches = _estimate_latch_cost(shape, technology.mapping), ()
    return min(latches, *candidates, key=lambda each: each[0])[1] if candidates else ()


def _select_columns(
    shape: RamShape, macros: Sequence[Macro], mapping: Mapping
) -> tuple[float, tuple[Macro, ...]]:
    """Return the cost and the columns of the cheapest array of `macros`, which have one depth."""
    row_count = ceil_div(shape.depth, macros[0].depth)

    def estimate_column_cost(macro: Macro) -> float:
        read_fj = next(fj for strobe, fj in macro.strobe_fj if strobe == macro.read.strobe)
        read_pw = read_fj / 1000 * READS_PER_WORD_HZ * shape.depth
        return mapping.compute_cost(row_count * macro.area, row_count * macro.leakage + read_pw)

    costs = {macro: estimate_column_cost(macro) for macro in macros}
    best: list[tuple[float, tuple[Macro, ...]]] = [(0, ())]  # by the width covered
    for width in range(1, shape.width + 1):
        remainders = {macro: best[max(width - macro.width, 0)] for macro in macros}
        macro = min(macros, key=lambda macro: costs[macro] + remainders[macro][0])
        best.append((costs[macro] + remainders[macro][0], (macro, *remainders[macro][1])))
    cost, columns = best[-1]
    return cost + (row_count - 1) * shape.width * _get_mux_input_cost(mapping), columns


def _estimate_latch_cost(shape: RamShape, mapping: Mapping) -> float:
    """Count the cells of a `LatchRam`. Its read energy is negligible where it can be cheapest."""
    latch, flip_flop = mapping.get_cost(mapping.latch), mapping.get_cost(mapping.flip_flop)
    word_cost = shape.width * (latch + _get_mux_input_cost(mapping))
    select_cost = flip_flop + mapping.get_cost(mapping.clock_gate or mapping.latch)
    return shape.depth * (word_cost + select_cost) + shape.width * flip_flop


def _get_mux_input_cost(mapping: Mapping) -> float:
    return MUX_INPUT_INVERTERS * mapping.get_cost(mapping.inverter)
