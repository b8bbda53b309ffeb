"""Mapping Verilog to a cell library, one module at a time."""

import json
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from tritwave_hw.rtl.engine.unit import Unit
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.support.cache import get_or_build

from .mapping import CLOCK_GATES, Mapping, format_stub
from .netlist import Module, Netlist, connect_test_enable, insert_buffers
from .ram_mapping import generate_ram_verilog, select_macros
from .ram_shape import RamShape
from .technology import Technology

MIN_GATED_BITS = 3  # a narrower register keeps its enable, which is cheaper than a clock gate
_ABC = "+strash;dch;map,-a;topo"
_MODULE = re.compile(  # with its attributes and lint directives
    r"^(?:(?:\(\* | +/\* verilator )[^\n]*\n)*module (\w+).*?^endmodule\n", re.DOTALL | re.MULTILINE
)
_INSTANCE = re.compile(r"^  (\w+) \S+ +\($", re.MULTILINE)
_FLOPS = ("DFF_P", "DFFE_PP", "SDFFCE_PP0P", "SDFFCE_PP1P", "DFF_PP0", "DFF_PP1", "DLATCH_P")


def synthesise(
    verilog: str, top: str, technology: Technology, gating: bool, dft: bool = False
) -> Netlist:
    """Map `top` and all below it. With `gating`, registers with an enable get a clock gate.

    With `dft`, the input `test_enable` of `top` also opens those gates and those of latch RAMs.
    """
    sources, mapping = _split_modules(verilog), technology.mapping
    for gate in CLOCK_GATES:
        sources.pop(gate.module_name, None)
    macros = {macro.name: macro for macro in technology.macros}
    if dft and not mapping.test_pin:
        gating = False
    netlist = Netlist(top, {}, mapping.library, keywords=set(re.findall(r"\\(\w+) ", verilog)))
    progress = tqdm(desc="mapping", total=len(sources), leave=False, delay=2, disable=None)

    def get_stub(name: str) -> str:
        if macro := macros.get(name):
            return format_stub(name, {n: len(c) for n, c in macro.inputs.items()}, macro.outputs)
        return sources[name].partition(");\n")[0] + ");\nendmodule\n"

    def map_hierarchy(name: str) -> None:
        if name in netlist.modules:
            return
        shape = RamShape.from_module_name(name)
        if name in macros:
            module = Module.from_macro(macros[name])
        elif shape and technology.sram and shape.depth >= technology.sram.min_words:
            module = Module.from_macro(technology.sram.create_macro(name, shape))
        else:
            if shape:
                columns = select_macros(shape, technology)
                replacements = _split_modules(generate_ram_verilog(shape, columns))
                netlist.ram_sources[name] = replacements[name] if columns else sources.get(name, "")
                sources.update(replacements)
            children = sorted(set(_INSTANCE.findall(sources[name])) & {*sources, *macros})
            for child in children:
                map_hierarchy(child)
            mapped = _map_module(name, sources[name], map(get_stub, children), mapping, gating)
            module = Module.from_yosys(name, mapped, mapping.library, children)
            if dft and mapping.clock_gate and mapping.test_pin:
                connect_test_enable(module, netlist, mapping.clock_gate, mapping.test_pin)
            insert_buffers(module, netlist, mapping.buffer)
            progress.update()
        module.ram = shape
        netlist.modules[name] = module

    with progress:
        map_hierarchy(top)
    return netlist


def _split_modules(verilog: str) -> dict[str, str]:
    matches = re.finditer(_MODULE, verilog)
    return {module[1]: module[0] for module in matches}


def _map_module(
    name: str, text: str, child_stubs: Iterable[str], mapping: Mapping, gating: bool
) -> Any:
    files = {
        "module.v": text,
        "stubs.v": "".join([*child_stubs, mapping.stubs]),
        "cells.v": mapping.techmap,
        "cells.genlib": mapping.genlib,
    }
    commands = _get_mapping_commands(name, mapping, gating)

    def write_mapped_module(directory: Path) -> None:
        with TemporaryDirectory() as work_directory:
            for file, content in files.items():
                Path(work_directory, file).write_text(content, "latin1")
            run_yosys(Path(work_directory), *commands)
            mapped = json.loads(Path(work_directory, "mapped.json").read_text())["modules"][name]
        (directory / "mapped.json").write_text(json.dumps(mapped))

    inputs = [*(content.encode() for content in files.values()), commands, version("pyosys")]
    return json.loads(
        (get_or_build("mapped", inputs, write_mapped_module) / "mapped.json").read_text()
    )


def _get_mapping_commands(name: str, mapping: Mapping, gating: bool) -> list[str]:
    gate = []
    if gating and (cell := mapping.clock_gate):
        pins = mapping.clock_gate_pins
        ties = "".join(f" -tie_lo {pin}" for pin in cell.inputs if pin not in pins)
        gate = [f"clockgate -min_net_size {MIN_GATED_BITS} -pos {cell.name} {':'.join(pins)}{ties}"]
    # The unit's adder trees are written as gates, from which its full adders are recovered.
    adders = ["extract_fa -fa", "opt_clean"] if name == Unit.module_name else []
    return [
        "read_verilog -lib stubs.v",
        "read_verilog module.v",
        f"synth -top {name} -noshare -nofsm -run :fine",
        "memory_map",
        "opt -full",
        "techmap",
        "opt -fast",
        *adders,
        "dfflegalize " + " ".join(f"-cell $_{flop}_ x" for flop in _FLOPS),
        "opt_merge",
        "opt_clean",
        *gate,
        "dfflegalize " + " ".join(f"-cell $_{f}_ x" for f in _FLOPS if not f.count("E_")),
        "techmap -map cells.v",
        "techmap",
        f"abc -genlib cells.genlib -script {_ABC}",
        "techmap -map cells.v",
        "opt_clean",
        f"json -o mapped.json {name}",
    ]
