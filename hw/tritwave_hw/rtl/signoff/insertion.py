"""Insertion of logic into an elaborated design, so that no block has to forward its signals."""

from collections.abc import Callable, Mapping
from typing import Any

from amaranth import Fragment, Instance, Signal, Value
from amaranth.hdl._ast import SignalDict
from amaranth.hdl._xfrm import StatementTransformer, ValueTransformer
from amaranth.lib import wiring

from ..cells.shared import ModuleRegistry, iterate_ports

# Receives a parent, its child and the child's name. If it inserts logic for that child, it returns
# the ports of that logic, with the directions that the logic sees.
type Visitor = Callable[[Fragment, Fragment, str], wiring.PureInterface | None]


def get_component(fragment: Fragment) -> Any:
    """Return the object that elaborated to `fragment`, without any `DomainRenamer` around it."""
    origins = (each for each in fragment.origins or () if not hasattr(each, "_transforms_"))
    return next(origins, None)


def insert_logic(
    fragment: Fragment, platform: object, port_name: str, visit: Visitor
) -> list[wiring.PureInterface]:
    """Call `visit` on the descendants of `fragment`, and return the ports that it returns.

    Nothing is visited below a child for which it returns ports. A deduplicated module is visited
    once, and gains Verilog ports that start with `port_name`. Each instance has its own signals.
    """
    ports = []
    for index, (child, name, _) in enumerate(list(fragment.subfragments)):
        name = name or f"instance{index}"
        if (port := visit(fragment, child, name)) is not None:
            ports.append(port)
        elif not isinstance(child, Instance):
            ports += insert_logic(child, platform, port_name, visit)
        elif isinstance(platform, ModuleRegistry) and child.type in platform.modules:
            body = platform.get_body(child.type)
            if port_name not in body.inserted_ports:
                inner_ports = insert_logic(body.fragment, platform, port_name, visit)
                body.inserted_ports[port_name] = inner_ports
            for number, inner in enumerate(body.inserted_ports[port_name]):
                ports.append(outer := inner.signature.create(path=(name, f"{port_name}{number}")))
                for pin, is_input, value in iterate_ports(outer, f"{port_name}{number}_"):
                    child.ports[pin] = value, "i" if is_input else "o"
    return ports


def disconnect_inputs(parent: Fragment, inputs: Mapping[str, Value]) -> list[Signal]:
    """Make `parent` drive new signals, named by the keys of `inputs`, instead of their values."""
    sources = [Signal.like(signal, name=name) for name, signal in inputs.items()]
    replacer = _SignalReplacer(SignalDict(zip(inputs.values(), sources, strict=True)))
    for domain, statements in parent.statements.items():
        parent.statements[domain] = replacer.on_statements(statements)
    return sources


class _SignalReplacer(ValueTransformer, StatementTransformer):
    def __init__(self, replacements: SignalDict) -> None:
        self._replacements = replacements

    def on_Signal(self, value: Signal) -> Signal:
        return self._replacements.get(value, value)
