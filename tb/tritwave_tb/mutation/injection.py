"""Fault injection by Yosys. One Verilog file contains all mutants, and a plusarg enables one."""

import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from tritwave_hw.verilog.writer import TOP
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.support.cache import get_or_build

from ..build import Simulator
from ..formal.prover import run_abc
from .selection import Mutant, select_mutants

_SELECTOR_BITS = 12
_SELECTOR_WIRE = f"wire [{_SELECTOR_BITS - 1}:0] mutant;"
_SELECTOR_REGISTER = (
    f"reg [{_SELECTOR_BITS - 1}:0] mutant = 0;\n"
    '  initial if (!$value$plusargs("mutant=%d", mutant)) ;'
)


@dataclass(frozen=True)
class MutatedCore:
    """A core that behaves as the original unless `enable_mutant` selects one of `mutants`."""

    verilog_path: Path
    mutants: list[Mutant]
    yosys_commands: list[str]  # they inject all mutants into `original_path`
    original_path: Path  # RTLIL

    def prove_equivalent(self, mutant: Mutant) -> bool:
        """Return whether ABC proves all outputs and register and RAM inputs equal in any state.

        For a mutant inside a RAM module, it compares the stored words instead of the RAM's inputs.
        """
        commands = list(self.yosys_commands)
        if mutant.module.startswith("tritwave_ram"):
            commands += [f"hierarchy -top {mutant.module}", "memory_map"]
        state_cells = "t:*dff t:*latch t:$mem_v2"
        commands += [
            *("flatten", "dffunmap", f"rename -enumerate -pattern cut% {state_cells}"),
            *(f"expose -evert {state_cells}", "opt_clean", "techmap"),
            *("setundef -undriven -zero", "aigmap", "write_aiger -symbols mutants.aig"),
        ]

        def write_aiger(directory: Path) -> None:
            _run_on_original(self.original_path, directory, commands)
            run_abc(directory, *_get_cofactor_commands(0), "write original.aig")

        directory = get_or_build("gates", [self.original_path.read_bytes(), commands], write_aiger)
        log = run_abc(directory, *_get_cofactor_commands(mutant.number), "cec -T 20 original.aig")
        return "Networks are equivalent" in log


def inject_mutants(verilog_paths: list[Path], count: int, module_pattern: str = "") -> MutatedCore:
    """Select at most `count` mutants of the core in `verilog_paths`, and inject them all."""
    text = "".join(map(Path.read_text, verilog_paths))
    read_commands = [
        *("read_verilog original.v", f"hierarchy -top {TOP}", "proc", "opt -keepdc"),
        *("wreduce -keepdc", "opt_clean", "memory_collect"),
        *("write_rtlil original.il", "write_json original.json"),
    ]

    def write_netlist(directory: Path) -> None:
        (directory / "original.v").write_text(text)
        run_yosys(directory, *read_commands)

    netlist_directory = get_or_build(
        "netlist", [text, read_commands, version("pyosys")], write_netlist
    )
    original_path = netlist_directory / "original.il"
    netlist = json.loads((netlist_directory / "original.json").read_text())
    mutants = select_mutants(netlist, count, module_pattern)
    commands = [
        f"mutate -mode {mutant.mode} -module {mutant.module} -cell {mutant.cell} "
        f"-port {mutant.port} -portbit {mutant.bit} -ctrl mutant {_SELECTOR_BITS} {mutant.number}"
        for mutant in mutants
    ]

    def write_verilog(directory: Path) -> None:
        write_commands = f"delete -input {TOP}/mutant", "write_verilog -noattr core.v"
        _run_on_original(original_path, directory, [*commands, *write_commands])
        head, header, top = (directory / "core.v").read_text().partition(f"module {TOP}(")
        top = top.replace(_SELECTOR_WIRE, _SELECTOR_REGISTER, 1)
        (directory / "core.v").write_text(head + header + top)

    inputs = netlist_directory.name, commands, _SELECTOR_REGISTER
    verilog_path = get_or_build("mutants", inputs, write_verilog) / "core.v"
    return MutatedCore(verilog_path, mutants, commands, original_path)


def enable_mutant(simulator: Simulator, mutant: Mutant) -> Simulator:
    return replace(simulator, plusargs=(f"+mutant={mutant.number}",))


def _run_on_original(original_path: Path, directory: Path, commands: list[str]) -> None:
    (directory / "original.il").write_bytes(original_path.read_bytes())
    run_yosys(directory, "read_rtlil original.il", *commands)


def _get_cofactor_commands(number: int) -> list[str]:
    """Return the ABC commands that load the netlist with its selector fixed at `number`."""
    cofactors = (f"cof mutant[{bit}] {number >> bit & 1}" for bit in range(_SELECTOR_BITS))
    return ["read mutants.aig", "logic", *cofactors, "strash"]
