"""The names of each net across the module hierarchy, from a Yosys netlist."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from tritwave_hw.verilog.writer import TOP
from tritwave_hw.verilog.yosys import run_yosys


def find_net_aliases(verilog_paths: list[Path]) -> list[list[tuple[str, str]]]:
    """Return, for each net that is not a constant, every (module, signal bit) that names it."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "all.v").write_text("".join(map(Path.read_text, verilog_paths)))
        run_yosys(
            directory,
            *("read_verilog all.v", f"hierarchy -top {TOP}", "proc", "write_json hierarchy.json"),
            *("flatten", "opt_expr -fine -keepdc", "opt_clean", "write_json flat.json"),
        )
        hierarchy = json.loads((directory / "hierarchy.json").read_text())["modules"]
        flat = json.loads((directory / "flat.json").read_text())["modules"]
    aliases = defaultdict(list)
    for flat_name, wire in flat[TOP]["netnames"].items():
        *instances, signal = wire["attributes"].get("hdlname", flat_name).split()
        module = TOP
        for instance in instances:
            module = hierarchy[module]["cells"][instance]["type"]
        for index, net in enumerate(wire["bits"]):
            if isinstance(net, int):
                bit = f"{signal}[{index}]" if len(wire["bits"]) > 1 else signal
                aliases[net].append((module, bit))
    return list(aliases.values())
