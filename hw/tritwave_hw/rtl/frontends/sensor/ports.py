"""The configured sensor ports, merged into one stream of events."""

from amaranth import Cat, Const, Elaboratable, Module, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out

from ....config import Config
from ....target import scan
from ...cells.clock_gate import gate_clocks
from ...domains import PORT
from ...lib.layouts import EVENT
from . import dvs128, evt2
from .dvs128 import Dvs128Port
from .dvs132s import Dvs132sPort
from .evt2 import Evt2Port
from .stream import StreamPort

# Highest priority first. The pin-level ports leave gaps between events, so they block no
# other port. `stream` transfers only in the cycles in which `evt2` has no event.
PORTS: dict[str, type[wiring.Component]] = {
    "dvs128": Dvs128Port,
    "dvs132s": Dvs132sPort,
    "evt2": Evt2Port,
    "stream": StreamPort,
}
SENSOR_SIZES = {"dvs128": dvs128.SENSOR_SIZE, "dvs132s": scan.SENSOR_SIZE}  # width and height
# The sizes that a port can address, if they are below those of an `EVENT`.
ADDRESS_LIMITS = SENSOR_SIZES | {"evt2": evt2.ADDRESS_LIMIT}


def get_port_members(config: Config) -> dict[str, wiring.Member]:
    return {name: Out(PORTS[name].PINS) for name in config.ports}


class SensorPorts(wiring.Component):
    """A fixed-priority arbiter with zero latency, and the ports behind it.

    While `events` is not ready, a port of higher priority may replace the payload.

    <port> : Out(PINS)           The pins of each port in `config.ports`, under its name.
    events : Out(stream(EVENT))  The merged events.
    wake   : Out(1)              Asynchronous clock enable of the domain `sync`.
    """

    energy_block = "sensor port"

    def __init__(self, config: Config) -> None:
        self._config = config
        outputs = {"events": Out(stream.Signature(EVENT)), "wake": Out(1)}
        super().__init__(get_port_members(config) | outputs)

    def elaborate(self, platform: object) -> Elaboratable:
        m, config = Module(), self._config
        ports = {name: port(config) for name, port in PORTS.items() if name in config.ports}
        any_valid: Value = Const(0)
        for name, port in ports.items():
            m.submodules[name] = port
            wiring.connect(m, wiring.flipped(getattr(self, name)), port.pins)
            with m.If(~any_valid):
                m.d.comb += port.events.ready.eq(self.events.ready)
                m.d.comb += self.events.payload.eq(port.events.payload)
            any_valid |= port.events.valid
        m.d.comb += self.events.valid.eq(any_valid)
        busy = Cat(port.busy for port in ports.values()).any()
        m.d.comb += self.wake.eq(Cat(busy, *(port.wake for port in ports.values())).any())
        return gate_clocks(m, platform, {PORT: busy}, config.clock_gating)
