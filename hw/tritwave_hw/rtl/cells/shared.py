"""Deduplicated modules: components that are emitted once and instantiated many times.

Amaranth emits one module for each submodule, and 96 copies of a unit simulate many times slower
than 96 instances. On any platform but the Verilog writer's, such a component is a plain submodule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from amaranth import ClockDomain, ClockSignal, Elaboratable, Fragment, Instance, Value
from amaranth.lib import wiring


class DeduplicatedComponent(wiring.Component):
    """A component without reset. All components with one `module_name` must be identical."""

    module_name: str
    clocks: dict[str, str]  # the clock domain of each clock port
    file_name: str | None = None  # of a Verilog file that several modules share

    def build(self) -> Elaboratable:
        raise NotImplementedError

    def elaborate(self, platform: object) -> Elaboratable:
        if not isinstance(platform, ModuleRegistry):
            return self.build()
        platform.modules.setdefault(self.module_name, self)
        clocks = [("i", port, ClockSignal(domain)) for port, domain in self.clocks.items()]
        return Instance(self.module_name, *clocks, *get_instance_ports(self))


@dataclass
class ModuleBody:
    """The elaborated contents of a deduplicated module."""

    fragment: Fragment
    domains: dict[str, ClockDomain]  # by clock port
    inserted_ports: dict[str, list[wiring.PureInterface]] = field(default_factory=dict)

    def iterate_inserted_ports(self) -> Iterator[tuple[str, bool, Value]]:
        """Yield the ports that were added after elaboration, as `iterate_ports` does."""
        for name, interfaces in self.inserted_ports.items():
            for index, interface in enumerate(interfaces):
                yield from iterate_ports(interface, f"{name}{index}_")


@dataclass
class ModuleRegistry:
    """The Verilog writer's platform, a registry of one component for each `module_name`."""

    modules: dict[str, DeduplicatedComponent] = field(default_factory=dict)
    simulation: bool = False  # the Verilog is for the sensor models, not for a real sensor
    _bodies: dict[str, ModuleBody] = field(default_factory=dict)

    def get_body(self, module_name: str) -> ModuleBody:
        """Return the contents of a registered module, which are elaborated on the first call."""
        if module_name not in self._bodies:
            block = self.modules[module_name]
            block.clocks = {
                port: "sync" if port == "clk" else port.removesuffix("_clk")
                for port in block.clocks
            }
            domains = {
                port: ClockDomain(name, reset_less=True) for port, name in block.clocks.items()
            }
            self._bodies[module_name] = ModuleBody(Fragment.get(block.build(), self), domains)
        return self._bodies[module_name]


def get_instance_ports(component: wiring.Component) -> list[tuple[str, str, Value]]:
    """Return the ports of `component` as arguments for `Instance`."""
    return [
        ("i" if is_input else "o", name, value)
        for name, is_input, value in iterate_ports(component)
    ]


def iterate_ports(
    component: wiring.Component, prefix: str = ""
) -> Iterator[tuple[str, bool, Value]]:
    """Yield each port's Verilog name, whether it is an input, and its value."""
    for path, member, value in component.signature.flatten(component):
        if len(Value.cast(value)):
            yield prefix + "_".join(map(str, path)), member.flow == wiring.In, Value.cast(value)
