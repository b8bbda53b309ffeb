"""The core with word feeders on its bus and stream ports, so that Python runs once per block."""

from pkgutil import resolve_name

from amaranth import ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tritwave_hw.config import Config
from tritwave_hw.core import BUSES, signature
from tritwave_hw.host.register_map import ADDRESS_BITS
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_hw.rtl.lib.bits import build_mux
from tritwave_hw.rtl.signoff.dft import TEST_PINS
from tritwave_hw.verilog.writer import core_instance

from .interface import BLOCK_WORDS, PORT_FEEDERS

FEEDER_SIGNATURE = wiring.Signature(
    {
        "block": In(32 * BLOCK_WORDS),
        "count": In(range(BLOCK_WORDS + 1)),
        "go": In(1),
        "done": Out(1),
    }
)


class Feeder(wiring.Component):
    """Serialises a block of words onto a stream, at one word per cycle unless `words` stalls.

    feed.block : In(32 * BLOCK_WORDS)   The words, the first in the lowest bits.
    feed.count : In               The number of valid words in `block`.
    feed.go    : In(1)            Toggle to start a block.
    feed.done  : Out(1)           Follows `go` when the last word has been accepted.
    words      : Out(stream)      The 32-bit words.
    """

    def __init__(self) -> None:
        super().__init__({"feed": Out(FEEDER_SIGNATURE), "words": Out(stream.Signature(32))})

    def elaborate(self, platform: object) -> Module:
        m, feed, words = Module(), self.feed, self.words
        index = Signal.like(feed.count)
        with m.If((feed.go != feed.done) & (words.ready | ~words.valid)):
            m.d.sync += words.valid.eq(index < feed.count)
            with m.If(index < feed.count):
                word = build_mux(index, [feed.block.word_select(k, 32) for k in range(BLOCK_WORDS)])
                m.d.sync += [words.payload.eq(word), index.eq(index + 1)]
            with m.Else():
                m.d.sync += [index.eq(0), feed.done.eq(feed.go)]
        return m


class Harness(wiring.Component):
    """The simulation top level. The core's pins pass through, except those that a feeder drives.

    host_words   : Out(feeder)       Write data. Each word causes one bus transfer.
    host.address : In(ADDRESS_BITS)  The address of every transfer of a block.
    host.write   : In(1)             Whether the block's transfers are writes.
    host.data    : Out(32)           The read data of the last transfer.
    host.error   : Out(1)            Whether any transfer of the block had an error response.
    NAME         : Out(feeder)       Words for each entry of `PORT_FEEDERS` whose port exists.
    event_count  : Out(32)           The number of events that the core has accepted since reset.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._core = config, signature(config).create(path=("core",))
        members = dict(self._core.signature.members)
        self._port_feeders = {
            name: each for name, each in PORT_FEEDERS.items() if each.port in members
        }
        fed_ports = [each.port for each in self._port_feeders.values() if not each.has_pins]
        internal_names = "bus", *fed_ports, *TEST_PINS.members  # the test pins stay low
        passthrough_names = [name for name in members if name not in internal_names]
        host = {"address": In(ADDRESS_BITS), "write": In(1), "data": Out(32), "error": Out(1)}
        super().__init__(
            {
                **{name: members[name] for name in passthrough_names},
                **dict.fromkeys(["host_words", *self._port_feeders], Out(FEEDER_SIGNATURE)),
                "host": Out(wiring.Signature(host)),
                "event_count": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, core = Module(), self._core
        m.submodules.core = DomainRenamer(self._add_core_domain(m))(core_instance(core))
        core_pins = {name: value for name, _, value in iterate_ports(core)}
        for name, is_input, pin in iterate_ports(self):
            if name in core_pins:
                m.d.comb += core_pins[name].eq(pin) if is_input else pin.eq(core_pins[name])
        self._connect_bus(m, self._add_domain(m, "bus"))
        sensor_domain = self._add_domain(m, "sensor")
        for name, entry in self._port_feeders.items():
            domain = "sync" if entry.is_on_clk else sensor_domain
            m.submodules[f"{name}_feeder"] = DomainRenamer(domain)(feeder := Feeder())
            wiring.connect(m, wiring.flipped(getattr(self, name)), feeder.feed)
            connect = resolve_name(f"tritwave_tb.{entry.connector_name}")
            connect(m, domain, feeder.words, getattr(core, entry.port))
        if "event_taken" in core.signature.members:
            m.d.sync += self.event_count.eq(self.event_count + core.event_taken)
        return m

    def _add_core_domain(self, m: Module) -> str:
        """Add a copy of `sync` whose reset is a register that follows `rst` without delay.

        Verilator evaluates all logic behind an input pin in every time step, and every register's
        next value depends on the reset. Logic behind this register runs only when it changes.
        """
        m.domains += (follower := ClockDomain("reset", clk_edge="neg", async_reset=True))
        m.domains += (domain := ClockDomain("core"))
        core_reset = Signal(init=1)
        m.d.reset += core_reset.eq(0)
        m.d.comb += [follower.clk.eq(ResetSignal()), follower.rst.eq(ResetSignal())]
        m.d.comb += [domain.clk.eq(ClockSignal()), domain.rst.eq(core_reset)]
        return domain.name

    def _add_domain(self, m: Module, name: str) -> str:
        if not self._config.separate_clocks:
            return "sync"
        m.domains += (domain := ClockDomain(name))
        m.d.comb += [domain.clk.eq(getattr(self, f"{name}_clk")), domain.rst.eq(ResetSignal())]
        return name

    def _connect_bus(self, m: Module, domain: str) -> None:
        feeder, manager = Feeder(), BUSES[self._config.bus].Manager(ADDRESS_BITS)
        m.submodules.host_feeder = DomainRenamer(domain)(feeder)
        m.submodules.manager = DomainRenamer(domain)(manager)
        wiring.connect(m, wiring.flipped(self.host_words), feeder.feed)
        wiring.connect(m, manager.bus, self._core.bus)
        access, host = manager.access, self.host
        m.d.comb += [
            access.valid.eq(feeder.words.valid),
            access.data.eq(feeder.words.payload),
            feeder.words.ready.eq(access.done),
        ]
        with m.If(access.done):
            m.d[domain] += [
                host.data.eq(access.read_data),
                host.error.eq(host.error | access.error),
            ]
        with m.Elif(~access.valid & (feeder.feed.go != feeder.feed.done)):
            m.d[domain] += [access.address.eq(host.address), access.write.eq(host.write)]
            m.d[domain] += host.error.eq(0)
