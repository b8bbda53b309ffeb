"""The choice of an FPGA resource for each RAM module."""

import re
from collections import Counter
from functools import cache

from tritwave_hw.rtl.cells.ram import OnePortRam, Ram
from tritwave_hw.target.geometry import ceil_div

from .families import UP5K

BLOCK_BITS = 4096  # a smaller RAM goes into LUT RAM, and leaves the block RAMs to the others
_ICE40_BLOCK_SHAPES = ((256, 16), (512, 8), (1024, 4), (2048, 2))
_SPRAM_DEPTH, _SPRAM_LANES, _SPRAM_LANE_BITS = 16_384, 4, 4


def select_ram_styles(verilog: str, top: str, family: str) -> dict[str, str]:
    """Return Yosys's `ram_style` by module name. Yosys chooses for the modules that are omitted."""
    instance_counts = _count_instances(verilog, top)
    if family == "ice40":
        return dict.fromkeys(_select_spram_modules(instance_counts), "huge")
    return {
        name: "distributed"
        for name in instance_counts
        if (shape := Ram.parse_module_name(name) or OnePortRam.parse_module_name(name))
        and shape[0] * shape[1] < BLOCK_BITS
    }


def _select_spram_modules(instance_counts: Counter[str]) -> list[str]:
    """Fill the SPRAMs with the one-port RAMs that save the most block RAMs for each of them."""
    candidates = []
    for name, instance_count in instance_counts.items():
        if shape := OnePortRam.parse_module_name(name):
            depth, width, lanes = shape
            block_count = min(
                ceil_div(depth, block_depth) * ceil_div(width, block_width)
                for block_depth, block_width in _ICE40_BLOCK_SHAPES
            )
            spram_lanes = lanes * ceil_div(width // lanes, _SPRAM_LANE_BITS)
            spram_count = ceil_div(depth, _SPRAM_DEPTH) * ceil_div(spram_lanes, _SPRAM_LANES)
            if depth * width >= BLOCK_BITS:
                candidates.append((block_count / spram_count, name, instance_count * spram_count))
    selected_names, free_count = [], UP5K.capacity["single_port_rams"]
    for _, name, spram_count in sorted(candidates, reverse=True):
        if spram_count <= free_count:
            selected_names.append(name)
            free_count -= spram_count
    return selected_names


def _count_instances(verilog: str, top: str) -> Counter[str]:
    """Count the instances of each module in the hierarchy of `top`, which counts as one."""
    bodies = dict(re.findall(r"^module (\w+)(.*?)^endmodule", verilog, re.MULTILINE | re.DOTALL))

    @cache
    def count_below(name: str) -> Counter[str]:
        counts = Counter([name])
        for child in re.findall(r"\b(\w+)(?=\s+\\?\w+\s*\()", bodies[name]):
            if child in bodies:
                counts += count_below(child)
        return counts

    return count_below(top)
