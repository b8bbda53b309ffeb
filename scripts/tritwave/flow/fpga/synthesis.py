"""Mapping Verilog to an FPGA family's cells with Yosys."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tritwave_hw.rtl.engine.unit import Unit
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.support.cache import get_or_build

from .families import FAMILIES
from .ram_styles import select_ram_styles


@dataclass(frozen=True)
class Netlist:
    directory: Path  # has the source `design.v`, and the flat `netlist.json`
    top: str
    family: str

    def count_resources(self) -> dict[str, int]:
        """Count the LUTs, flip-flops, RAM blocks and multiplier blocks."""
        statistics = json.loads((self.directory / "cells.json").read_text())
        return count_resources(statistics["design"]["num_cells_by_type"], self.family)


def synthesise(files: list[Path], top: str, family: str) -> Netlist:
    text = "".join(map(Path.read_text, files))
    styles = select_ram_styles(text, top, family)
    commands = [
        "read_verilog design.v",
        *(f'setattr -set ram_style "{style}" {name}/m:*' for name, style in styles.items()),
        f"setattr -mod -set keep_hierarchy 1 {Unit.module_name}",  # so that it is mapped once
        f"hierarchy -top {top}",
        *FAMILIES[family].synthesis_commands,
        "setattr -mod -unset keep_hierarchy",
        "flatten -noscopeinfo",
        "opt_clean -purge",
        "tee -o cells.json stat -json",
        "write_json netlist.json",
    ]

    def write_outputs(directory: Path) -> None:
        print(f"Mapping to {family}", file=sys.stderr)
        (directory / "design.v").write_text(text)
        run_yosys(directory, *commands)

    directory = get_or_build(family, [text, commands, version("pyosys")], write_outputs)
    return Netlist(directory, top, family)


def count_resources(cell_counts: Mapping[str, int], family: str) -> dict[str, int]:
    """Convert counts by cell type to counts by resource."""
    return {
        resource: sum(
            size * count
            for pattern, size in sizes.items()
            for cell_type, count in cell_counts.items()
            if re.fullmatch(pattern, cell_type)
        )
        for resource, sizes in FAMILIES[family].cell_sizes.items()
    }
