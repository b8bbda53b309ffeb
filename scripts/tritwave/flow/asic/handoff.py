"""The files that sign-off tools read: the netlist, its constraints and its switching activity."""

import gzip
import re
from collections.abc import Container, Iterator
from pathlib import Path

from tritwave_hw.config import Config
from tritwave_hw.verilog.writer import RAM_FILE
from tritwave_sw.support.files import write_atomically

from ...bundle import generate_sdc
from .circuit import Circuit
from .gates import Activity
from .netlist import Module, Netlist, Nets


def get_handoff_paths(directory: Path, top: str, with_macros: bool) -> list[Path]:
    """Return the paths of the netlist, the SDC, the SAIF and, `with_macros`, the RAM wrappers."""
    names = [f"{top}.{suffix}" for suffix in ("v", "sdc", "saif.gz")] + [RAM_FILE] * with_macros
    return [directory / name for name in names]


def write_handoff(
    directory: Path,
    circuit: Circuit,
    config: Config,
    activity: Activity,
    clock_hz: int,
    with_macros: bool,
) -> list[Path]:
    paths = get_handoff_paths(directory, circuit.netlist.top, with_macros)
    verilog, sdc, saif = paths[:3]
    if with_macros:
        with write_atomically(paths[3]) as temporary_path:
            temporary_path.write_text("\n".join(circuit.netlist.ram_sources.values()))
    with write_atomically(verilog) as temporary_path:
        temporary_path.write_text(format_netlist(circuit.netlist))
    with write_atomically(sdc) as temporary_path:
        temporary_path.write_text(
            generate_sdc(config, clock_hz, clock_hz, circuit.netlist.library.time_unit_ps)
        )
    with (
        write_atomically(saif) as temporary_path,
        gzip.open(temporary_path, "wt", compresslevel=1) as file,
    ):
        file.writelines(format_saif(circuit, activity, clock_hz))
    return paths


def _get_bit_names(name: str, nets: Nets) -> list[str]:
    return [f"{name}[{bit}]" for bit in range(len(nets))] if len(nets) > 1 else [name]


def _get_net_names(module: Module) -> list[str]:
    """Name each net after a port's bit, else after an RTL signal, else by its number."""
    names = [f"n{net}" for net in range(module.size)]
    for signal, nets in module.signals.items():
        if re.fullmatch(r"\w+", signal):
            for index, net in enumerate(nets.tolist()):
                names[net] = f"{signal}__{index}"
    for name, nets in (module.outputs | module.inputs).items():
        for bit, net in zip(_get_bit_names(name, nets), nets.tolist(), strict=True):
            names[net] = bit
    return ["1'b0", "1'b1", *names[2:]]


def format_netlist(netlist: Netlist) -> str:
    """Return structural Verilog. A RAM under the per-bit model is an empty module."""
    modules = (module for module in netlist.modules.values() if not _is_library_macro(module))
    return "".join(
        f"{line}\n" for module in modules for line in _format_module(module, netlist.keywords)
    )


def _is_library_macro(module: Module) -> bool:
    return module.macro is not None and module.ram is None


def _format_module(module: Module, keywords: Container[str]) -> Iterator[str]:
    def escape(name: str) -> str:
        identifier, *index = name.partition("[")
        return "".join([f"\\{identifier} ", *index]) if identifier in keywords else name

    ports, plain_names = module.inputs | module.outputs, _get_net_names(module)
    names = list(map(escape, plain_names))
    yield f"module {module.name} ({', '.join(map(escape, ports))});"
    for name, nets in ports.items():
        size = f"[{len(nets) - 1}:0] " if len(nets) > 1 else ""
        yield f"  {'input' if name in module.inputs else 'output'} {size}{escape(name)};"
    yield from (f"  wire {name};" for name in plain_names[2:] if name.split("[")[0] not in ports)
    for name, nets in module.outputs.items():
        for bit, net in zip(_get_bit_names(name, nets), nets.tolist(), strict=True):
            if bit != plain_names[net]:
                yield f"  assign {escape(bit)} = {names[net]};"
    for cell, rows in module.cells.items():
        for row in rows.tolist():
            pins = ", ".join(f".{p}({names[net]})" for p, net in zip(cell.pins, row, strict=True))
            yield f"  {cell.name} g{row[-1]} ({pins});"
    for instance in module.instances:
        joined = {
            escape(p): ", ".join(names[net] for net in n[::-1]) for p, n in instance.pins.items()
        }
        pins = ",\n    ".join(
            f".{p}({{{n}}})" if "," in n else f".{p}({n})" for p, n in joined.items()
        )
        yield f"  {instance.module} {escape(instance.name)} (\n    {pins});"
    yield "endmodule"


def format_saif(circuit: Circuit, activity: Activity, clock_hz: int) -> Iterator[str]:
    """Yield SAIF 2.0. Units that share a word in the simulator each get the mean of that word."""
    cycle_ps, copies = 1e12 / clock_hz, circuit.copies
    duration = round(activity.cycles * cycle_ps)
    toggles = (activity.toggles[: circuit.size] / copies).round().clip(0).astype(int)
    highs = (
        (activity.high[: circuit.size] / copies * cycle_ps).round().clip(0, duration).astype(int)
    )
    top = circuit.netlist.top
    yield f'(SAIFILE\n(SAIFVERSION "2.0")\n(DIRECTION "backward")\n(DESIGN "{top}")\n'
    yield f'(PROGRAM_NAME "tritwave")\n(DIVIDER / )\n(TIMESCALE 1 ps)\n(DURATION {duration})\n'
    bodies: dict[str, tuple[Module, str]] = {}
    for scope in circuit.scopes:
        names = (
            name.replace("[", "\\[").replace("]", "\\]") for name in _get_net_names(scope.module)
        )
        rows = list(
            zip(names, highs[scope.nets].tolist(), toggles[scope.nets].tolist(), strict=True)
        )
        nets = "".join(
            f"({n} (T0 {duration - t}) (T1 {t}) (TX 0) (TC {c}))\n" for n, t, c in rows[2:]
        )
        bodies |= dict.fromkeys(scope.paths, (scope.module, nets))

    def format_instance(name: str, path: str) -> Iterator[str]:
        module, nets = bodies[path]
        yield from (f"(INSTANCE {name}\n(NET\n", nets, ")\n")
        for child in module.instances:
            yield from format_instance(child.name, f"{path}.{child.name}".lstrip("."))
        yield ")\n"

    yield from format_instance(top, "")
    yield ")\n"
