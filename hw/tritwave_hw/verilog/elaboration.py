"""Conversion of an Amaranth component to RTLIL, and of what RTLIL cannot carry to annotations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from amaranth import ClockDomain, Fragment, Signal, Value
from amaranth.back import rtlil
from amaranth.hdl._ast import SignalDict
from amaranth.hdl._ir import PortDirection, build_netlist
from amaranth.hdl._nir import Netlist
from amaranth.lib import wiring
from amaranth.lib.cdc import AsyncFFSynchronizer, FFSynchronizer

from ..rtl.cells.shared import iterate_ports
from ..rtl.lib.synchroniser import WakeUpSynchroniser
from ..rtl.signoff.insertion import get_component
from ..rtl.signoff.power_gating import get_power_domain
from .naming import allocate_name, assign_names, name_partial_ports

_SYNCHRONISERS = FFSynchronizer, AsyncFFSynchronizer, WakeUpSynchroniser
_IDENTIFIER = re.compile(r'\\([^\s"\\]+)')


@dataclass
class Annotations:
    """What the formatter adds to one module."""

    attributes: dict[str, str] = field(default_factory=dict)
    instance_attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    state_names: dict[str, dict[int, str]] = field(default_factory=dict)  # by register and value
    register_attributes: dict[str, str] = field(default_factory=dict)  # of every register


@dataclass(frozen=True)
class Hierarchy:
    """A module and all below it but shared modules."""

    rtlil: str
    annotations: dict[str, Annotations]  # by module name


def convert_fragment(
    name: str,
    component: wiring.Component,
    fragment: Fragment,
    domains: list[ClockDomain],
    extra_ports: Iterable[tuple[str, bool, Value]],
) -> Hierarchy:
    """Convert `fragment` to the module `name`, with `extra_ports` and `component`'s ports.

    `extra_ports` has the form of `iterate_ports`.
    """
    fragment.add_domains(domains)
    directions = {True: PortDirection.Input, False: PortDirection.Output}
    ports = *extra_ports, *iterate_ports(component)
    pins = [(port, value, directions[is_input]) for port, is_input, value in ports]
    design = fragment.prepare(ports=pins, hierarchy=(name,))
    assign_names(design)
    netlist = build_netlist(design)
    name_partial_ports(netlist)
    text, identifiers = _replace_escaped_identifiers(_emit_rtlil(netlist))

    annotations = {}
    for each, info in design.fragments.items():
        path = ".".join(info.name)
        is_synchroniser = any(isinstance(origin, _SYNCHRONISERS) for origin in each.origins or ())
        annotations[identifiers.get(path, path)] = Annotations(
            _get_attributes(get_component(each)) if each is design.fragment else {},
            {
                design.fragments[child].name[-1]: _get_attributes(get_component(child))
                for child, _, _ in each.subfragments
            },
            {
                register: states
                for signal, register in info.signal_names.items()
                if (states := _get_state_names(signal))
            },
            {"ASYNC_REG": "TRUE"} if is_synchroniser else {},
        )
    return Hierarchy(text, annotations)


def _emit_rtlil(netlist: Netlist) -> str:
    """Do what `rtlil.convert_fragment` does, for a netlist whose ports are already renamed."""
    builder, checker = rtlil.Design(emit_src=False), rtlil.EmptyModuleChecker(netlist)
    for index, module in enumerate(netlist.modules):
        if not checker.is_empty(index):
            module_builder = builder.module(".".join(module.name))
            rtlil.ModuleEmitter(module_builder, netlist, module, SignalDict(), checker).emit()
    return str(builder).replace(r"cell \$dlatch", "cell $dlatch")


def _replace_escaped_identifiers(text: str) -> tuple[str, dict[str, str]]:
    """Return `text` with `a.b[2]` as `a_b_2`, which every tool accepts, and the replacements."""
    names = dict.fromkeys(_IDENTIFIER.findall(text))
    used_names = set(names)
    plain = {name: allocate_name(name, used_names) for name in names if re.search(r"\W", name)}
    return _IDENTIFIER.sub(lambda match: "\\" + plain.get(match[1], match[1]), text), plain


def _get_attributes(component: object) -> dict[str, str]:
    if not isinstance(component, wiring.Component):
        return {}
    attributes = {"component": type(component).__name__}
    if energy_block := getattr(component, "energy_block", None):
        attributes["energy_block"] = energy_block
    if power_domain := get_power_domain(component):
        attributes["power_domain"] = power_domain
    return attributes


def _get_state_names(signal: Signal) -> dict[int, str]:
    """Return the states of an `m.FSM` register, whose decoder gives `NAME/VALUE`, else nothing."""
    names = {}
    if getattr(signal.decoder, "__module__", None) == "amaranth.hdl._dsl":
        for value in range(1 << len(signal)):
            try:
                names[value] = signal.decoder(value).rpartition("/")[0]
            except KeyError:
                break
    return names
