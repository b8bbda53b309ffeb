"""The core's boundary: pins, bus bridges and clock domain crossings."""

from amaranth import DomainRenamer, Fragment, Module, ResetSignal, Value
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.fifo import AsyncFIFO
from amaranth.lib.wiring import In, Out

from .config import Config
from .host import apb, axi4lite, spi, wishbone
from .host.crossing import Crossing
from .host.register_map import ADDRESS_BITS
from .rtl.blocks import get_frontend_class
from .rtl.clock_tree import add_external_domain, add_root_gates
from .rtl.domains import BUS, MAIN, ROOT, SENSOR, SENSOR_ROOT
from .rtl.memory_port import BYTE_ADDRESS_BITS
from .rtl.signoff.dft import connect_test_pins, get_test_pins
from .rtl.top import TopLevel, get_output_pins

BUSES = {"apb": apb, "axi4lite": axi4lite, "wishbone": wishbone, "spi": spi}
EVENT_FIFO_DEPTH = 8  # sustains one event per cycle between clocks of equal frequency


def signature(config: Config) -> wiring.Signature:
    """Return the pins of a core with `config`, except `clk` and `rst`."""
    bus = BUSES[config.bus]
    members = {"bus": In(bus.signature(ADDRESS_BITS)), "rtc": In(1)}
    members |= get_frontend_class(config).get_source_pins(config)
    members |= get_output_pins(config) | get_test_pins(config)
    if config.export:
        members["export"] = Out(bus.signature(BYTE_ADDRESS_BITS))
    if config.separate_clocks:
        members |= {"sensor_clk": In(1), "bus_clk": In(1)}
    return wiring.Signature(members)


class Core(wiring.Component):
    """The complete core. The reset of the domain `sync` resets all three clock domains.

    bus        : In(config.bus)   Register access, on `bus_clk`.
    export     : Out(config.bus)  Writes to memory, on `bus_clk`. Only with `config.export`.
    irq        : Out(1)  Level-sensitive interrupt, on `bus_clk`.
    rtc        : In(1)   Asynchronous time base for the frame timer.
    sensor_clk, bus_clk : In(1)  Only with `config.separate_clocks`. Otherwise both are `sync`.

    The front end's source pins are on `sensor_clk`, and the other pins of `get_output_pins` are
    on `sync`.
    """

    energy_block = "host, clock gates"

    def __init__(self, config: Config) -> None:
        self.config = config
        self._bus_domain = BUS if config.separate_clocks else MAIN
        super().__init__(signature(config))

    def elaborate(self, platform: object) -> Fragment:
        m, config = Module(), self.config
        top_level = TopLevel(config)
        m.submodules.control = DomainRenamer(ROOT)(top_level)
        m.d.comb += top_level.rtc.eq(self.rtc)
        if config.separate_clocks:
            add_external_domain(m, SENSOR, self.sensor_clk)
            add_external_domain(m, BUS, self.bus_clk)
        self._connect_output_pins(m, top_level)
        self._add_bus_bridges(m, top_level)

        enables: dict[str, Value] = {ROOT: top_level.wake}
        if (source := get_frontend_class(config).create_source(config)) is not None:
            self._add_source(m, source, top_level)
            if config.separate_clocks:
                enables[SENSOR_ROOT] = source.wake
            else:
                enables[ROOT] = source.wake | top_level.wake
        fragment = Fragment.get(add_root_gates(m, platform, config, enables), platform)
        if config.dft:
            connect_test_pins(fragment, platform, self.test_mode, self.test_enable)
        return fragment

    def _connect_output_pins(self, m: Module, top_level: TopLevel) -> None:
        for name, member in get_output_pins(self.config).items():
            pin, driver = getattr(self, name), getattr(top_level, name)
            if member.is_signature:
                wiring.connect(m, wiring.flipped(pin), driver)
            elif name == "irq" and self.config.separate_clocks:
                m.submodules.irq_synchroniser = FFSynchronizer(driver, pin, o_domain=BUS)
            else:
                m.d.comb += pin.eq(driver)

    def _add_bus_bridges(self, m: Module, top_level: TopLevel) -> None:
        bus, bus_domain = BUSES[self.config.bus], self._bus_domain
        subordinate = bus.Subordinate(ADDRESS_BITS)
        m.submodules.subordinate = DomainRenamer(bus_domain)(subordinate)
        wiring.connect(m, wiring.flipped(self.bus), subordinate.bus)
        self._connect_access(m, "bus", subordinate.access, bus_domain, top_level.access, MAIN)
        if self.config.export:
            manager = bus.Manager(BYTE_ADDRESS_BITS)
            m.submodules.manager = DomainRenamer(bus_domain)(manager)
            wiring.connect(m, wiring.flipped(self.export), manager.bus)
            self._connect_access(m, "export", top_level.export, MAIN, manager.access, bus_domain)

    def _connect_access(
        self,
        m: Module,
        name: str,
        initiator: wiring.PureInterface,
        initiator_domain: str,
        target: wiring.PureInterface,
        target_domain: str,
    ) -> None:
        """Connect `initiator` to `target`, through a crossing if their domains differ."""
        if initiator_domain == target_domain:
            wiring.connect(m, initiator, target)
            return
        crossing = Crossing(len(initiator.address), initiator_domain, target_domain)
        m.submodules[f"{name}_crossing"] = crossing
        wiring.connect(m, initiator, crossing.source)
        wiring.connect(m, crossing.destination, target)

    def _add_source(self, m: Module, source: wiring.Component, top_level: TopLevel) -> None:
        config = self.config
        m.submodules.ports = DomainRenamer(SENSOR_ROOT if config.separate_clocks else ROOT)(source)
        for name in get_frontend_class(config).get_source_pins(config):
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(source, name))
        if not config.separate_clocks:
            wiring.connect(m, source.events, top_level.events)
            return
        width = len(Value.cast(source.events.payload))
        fifo = AsyncFIFO(width=width, depth=EVENT_FIFO_DEPTH, w_domain=SENSOR, r_domain=MAIN)
        m.submodules.event_crossing = fifo
        m.d.comb += [
            fifo.w_en.eq(source.events.valid),
            fifo.w_data.eq(source.events.payload),
            source.events.ready.eq(fifo.w_rdy & ~ResetSignal(SENSOR)),
            top_level.events.valid.eq(fifo.r_rdy),
            top_level.events.payload.eq(fifo.r_data),
            fifo.r_en.eq(top_level.events.ready),
        ]
