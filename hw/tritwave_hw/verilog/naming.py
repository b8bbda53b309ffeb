"""Names for the instances, signals and ports of an elaborated design.

Amaranth names a port after any signal that shares its nets, or after a cell number, and resolves
a clash with a counter that every edit changes. These names follow the components' signatures.
"""

import re
from collections.abc import Iterator
from itertools import count

from amaranth import Fragment, Signal, Value
from amaranth.hdl._ast import SignalDict
from amaranth.hdl._ir import Design
from amaranth.hdl._nir import Netlist
from amaranth.lib import wiring

from ..rtl.signoff.insertion import get_component


def allocate_name(name: str, used_names: set[str]) -> str:
    """Add `name` to `used_names` as a plain identifier, with a numeric suffix if it is taken."""
    base = re.sub(r"(\W|_)+", "_", name.replace("]", ""), flags=re.ASCII)
    candidates = (f"{base}_{number}" if number else base for number in count())
    used_names.add(unique := next(each for each in candidates if each not in used_names))
    return unique


def assign_names(design: Design) -> None:
    """Rename each module's signals and instances. Its own ports have the first choice of name."""
    for fragment, info in design.fragments.items():  # parents come before their children
        used_names = set(info.io_port_names.values())
        names: SignalDict = SignalDict()
        if fragment is design.fragment:
            used_names |= {name for name, _, _ in design.ports}
            names.update((port, name) for name, port, _ in design.ports if isinstance(port, Signal))
        for name, signal in _get_port_signals(fragment):
            if signal in info.used_signals and signal not in names:
                names[signal] = allocate_name(name, used_names)

        used_names.add(info.name[-1])  # a local signal must not hide the module's instance
        child_ports: SignalDict = SignalDict()
        for child, name, _ in fragment.subfragments:
            name = name or design.fragments[child].name[-1].lower()
            port_signals = dict(_get_port_signals(child))
            if name in used_names or name in port_signals:
                name = f"{name}_instance"
            name = allocate_name(name, used_names)
            design.fragments[child].name = (*info.name, name)
            child_ports.update((s, f"{name}_{port}") for port, s in port_signals.items())
        for signal in sorted(info.used_signals, key=child_ports.__contains__):
            name = child_ports.get(signal, signal.name)
            # `$signal` and `$like` are Amaranth's defaults. The formatter derives better names.
            if signal not in names and name and not name.startswith("$"):
                names[signal] = allocate_name(name, used_names)
        info.signal_names = names


def name_partial_ports(netlist: Netlist) -> None:
    """Name each port that carries only a part of a signal after that signal and its bit range."""
    for module in netlist.modules:
        if not any(name.startswith("port$") for name in module.ports):
            continue
        owners = {
            net: (name, index)
            for signal, name in reversed(list(module.signal_names.items()))
            for index, net in enumerate(netlist.signals[signal])
        }
        used_names = {*module.signal_names.values(), *module.ports}
        used_names |= {netlist.modules[index].name[-1] for index in module.submodules}
        ports = {}
        for name, (nets, flow) in module.ports.items():
            if name.startswith("port$"):
                name = allocate_name(_describe_bits([owners.get(net) for net in nets]), used_names)
            ports[name] = nets, flow
        module.ports = ports


def _describe_bits(bits: list[tuple[str, int] | None]) -> str:
    if not (first := next(filter(None, bits), None)):
        return "unnamed"
    signal, low = first
    high = low + len(bits) - 1
    if bits != [(signal, index) for index in range(low, high + 1)]:
        return f"{signal}_part"
    return f"{signal}_bit{low}" if low == high else f"{signal}_bits{high}to{low}"


def _get_port_signals(fragment: Fragment) -> Iterator[tuple[str, Signal]]:
    component = get_component(fragment)
    if isinstance(component, wiring.Component):
        for path, _, value in component.signature.flatten(component):
            if isinstance(signal := Value.cast(value), Signal):
                yield "_".join(map(str, path)), signal
