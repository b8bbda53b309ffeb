"""Packing, placing and routing with nextpnr, and bitstream generation."""

import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tritwave_sw.errors import InputError
from tritwave_sw.support.cache import get_or_build
from tritwave_sw.support.extras import require_extra
from tritwave_sw.support.tools import run_tool

from .attribution import count_resources_by_module
from .families import FAMILIES, Part, Toolchain
from .synthesis import Netlist

LOG_NAME = "nextpnr.log"
_LISTED_MODULE_COUNT = 4  # in the error message, for each resource


@dataclass(frozen=True)
class Routed:
    directory: Path  # has `LOG_NAME`, `pins.txt` and `routed.txt`
    part: Part
    used: dict[str, int]  # by resource
    fmax_mhz: float  # of the slowest clock


def select_part(used: Mapping[str, int], family: str) -> Part:
    """Return the smallest part that holds `used` with room for routing, or else the largest."""
    description = FAMILIES[family]
    for part in description.parts[:-1]:
        limits = {**part.capacity, "luts": description.max_lut_utilisation * part.capacity["luts"]}
        if all(used[resource] <= limit for resource, limit in limits.items()):
            return part
    return description.parts[-1]


def count_packed_resources(netlist: Netlist, part: Part, constraints: str = "") -> dict[str, int]:
    """Return the resources of `netlist` after nextpnr has packed it into the part's cells."""
    toolchain = _get_toolchain(part.family)
    directory = _run_nextpnr("packed", netlist, part, constraints, ["--pack-only"])
    logic_count = _read_report(directory)["utilization"][toolchain.logic_cell_type]["used"]
    counts = netlist.count_resources()
    counts.pop(toolchain.logic_resource, None)
    return {toolchain.logic_resource: logic_count, **counts}


def check_fit(netlist: Netlist, part: Part, used: Mapping[str, int]) -> None:
    """Raise `InputError` that names each exhausted resource and the modules that use most of it."""
    exhausted = [name for name, limit in part.capacity.items() if used.get(name, 0) > limit]
    if not exhausted:
        return
    modules, descriptions = count_resources_by_module(netlist), []
    for resource in exhausted:
        ranking = sorted(((counts[resource], name) for name, counts in modules.items()))[::-1]
        largest = (f"{name} {count:,}" for count, name in ranking[:_LISTED_MODULE_COUNT] if count)
        descriptions.append(
            f"{used[resource]:,} of {part.capacity[resource]:,} {resource.replace('_', ' ')} "
            f"(the largest modules: {', '.join(largest)})"
        )
    raise InputError(f"the design does not fit the {part.name}: it needs {'; '.join(descriptions)}")


def route(netlist: Netlist, part: Part, clock_mhz: float, constraints: str = "") -> Routed:
    """Place and route. `constraints` is the text of a pin constraint file, LPF or PCF.

    Without `constraints`, only the clocks get pins, as for a block inside a larger design.
    """
    used = netlist.count_resources()
    if used["luts"] <= 2 * max(part.capacity.values()):  # packing a huge netlist takes minutes
        used = count_packed_resources(netlist, part, constraints)
    else:
        used[_get_toolchain(part.family).logic_resource] = used["luts"]
    check_fit(netlist, part, used)
    options = ["--freq", f"{clock_mhz:g}", "--timing-allow-fail", "--seed", "1"]
    options += [_get_toolchain(part.family).output_option, "routed.txt"]
    directory = _run_nextpnr("routed", netlist, part, constraints, options)
    fmax_mhz = min(clock["achieved"] for clock in _read_report(directory)["fmax"].values())
    return Routed(directory, part, used, fmax_mhz)


def pack_bitstream(routed: Routed) -> bytes:
    program, *options = _get_toolchain(routed.part.family).packer
    # `routed.directory` is a finished cache entry, and an extra file would prevent its eviction.
    with TemporaryDirectory() as name:
        shutil.copy(routed.directory / "routed.txt", name)
        _run_program(routed.part.family, program, [*options, "routed.txt", "design.bit"], name)
        return Path(name, "design.bit").read_bytes()


def get_nextpnr_version(family: str) -> str:
    require_extra("fpga", f"yowasp_nextpnr_{family}")
    return version(f"yowasp-nextpnr-{family}")


def _get_toolchain(family: str) -> Toolchain:
    toolchain = FAMILIES[family].toolchain
    assert toolchain is not None, f"{family} has no nextpnr"
    return toolchain


def _read_report(directory: Path) -> dict[str, Any]:
    return json.loads((directory / "report.json").read_text())


def _run_nextpnr(
    kind: str, netlist: Netlist, part: Part, constraints: str, options: list[str]
) -> Path:
    toolchain = _get_toolchain(part.family)
    options = [*part.options, *options, toolchain.constraint_option, "pins.txt"]
    options += ["--json", "netlist.json", "--report", "report.json", "--log", LOG_NAME]
    if not constraints:
        options.append(toolchain.unconstrained_option)

    def write_outputs(directory: Path) -> None:
        if "--pack-only" not in options:
            print(f"Placing and routing for an {part.name} (minutes)", file=sys.stderr)
        design = json.loads((netlist.directory / "netlist.json").read_text())
        if not constraints:  # a core has more ports than a small package has pins
            top = design["modules"][netlist.top]
            top["ports"] = {name: p for name, p in top["ports"].items() if name.endswith("clk")}
        (directory / "netlist.json").write_text(json.dumps(design))
        (directory / "pins.txt").write_text(constraints)
        _run_program(part.family, f"nextpnr_{part.family}", options, directory)
        (directory / "netlist.json").unlink()

    inputs = [netlist.directory.name, options, constraints, get_nextpnr_version(part.family)]
    return get_or_build(kind, inputs, write_outputs)


def _run_program(family: str, program: str, arguments: list[str], directory: Path | str) -> None:
    main = f"import sys, yowasp_nextpnr_{family} as t; sys.exit(t.run_{program}(sys.argv[1:]))"
    run_tool([sys.executable, "-I", "-c", main, *arguments], Path(directory), name=program)
