"""The ring buffer of samples that the filter bank reads."""

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.audio import SAMPLE_BITS

from ....config import Config
from ....target.audio import get_settings_layout
from ...cells.ram import Ram
from ...engine.rams import get_ram_depth
from ...lib.bits import add_modulo, add_wire


def get_ring_port_signature(config: Config) -> wiring.Signature:
    """Return the signature of sequential reads, as the reader sees it.

    seek   : Out(1)  The next read is `offset` samples after the oldest one.
    offset : Out(range)
    read   : Out(1)  Read the next sample. It has no effect without `grant`.
    grant  : In(1)   No sample is written in this cycle.
    sample : In(signed(16))  Valid in the cycle after a granted read.
    """
    return wiring.Signature(
        {
            **dict.fromkeys(("seek", "read"), Out(1)),
            "offset": Out(range(config.sample_words)),
            "grant": In(1),
            "sample": In(signed(SAMPLE_BITS)),
        }
    )


class SampleRing(wiring.Component):
    """Holds `settings.delay` past samples, the oldest unprocessed hop and the samples after it.

    After a reset it first writes `settings.delay` zeros. A write takes priority over a read.

    settings    : In(layout)
    enable      : In(1)   The core is running.
    samples     : In(stream)  Not ready while the ring is full.
    port        : In(ring_port)
    consume     : In(1)   Pulse: discard the oldest hop.
    initialised : Out(1)  The zeros have been written.
    hop_valid   : Out(1)  A whole hop is unprocessed.
    writing     : Out(1)  The domain `sync` must run, as it must for `port` and `consume`.
    """

    energy_block = "filter bank"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                **dict.fromkeys(("enable", "consume"), In(1)),
                "samples": In(stream.Signature(signed(SAMPLE_BITS))),
                "port": In(get_ring_port_signature(config)),
                **dict.fromkeys(("initialised", "hop_valid", "writing"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, settings, port = Module(), self._config, self.settings, self.port
        depth = config.sample_words
        m.submodules.ram = ram = Ram(
            get_ram_depth(config, depth),
            SAMPLE_BITS,
            write="sync",
            read="sync",
            ports=config.ram_ports,
        )
        write_address, read_address, oldest_address = (
            Signal(range(depth), name=f"{name}_address") for name in ("write", "read", "oldest")
        )
        level = Signal(range(depth + 1))
        m.d.comb += [
            # A consumed hop leaves at least `delay` samples, so this stays high.
            self.initialised.eq(level >= settings.delay),
            self.samples.ready.eq(self.enable & self.initialised & (level != depth)),
            self.writing.eq(
                self.samples.valid & self.samples.ready | self.enable & ~self.initialised
            ),
            self.hop_valid.eq(level >= settings.delay + settings.hop),
            port.grant.eq(~self.writing),
            port.sample.eq(ram.read_data),
            ram.write_enable.eq(self.writing),
            ram.write_address.eq(write_address),
            ram.write_data.eq(Mux(self.initialised, self.samples.payload, 0)),
            ram.read_enable.eq(port.read & port.grant),
            ram.read_address.eq(read_address),
        ]
        distance = add_wire(m, "distance", Mux(self.consume, settings.hop, port.offset))
        target_address = add_modulo(m, "target_address", oldest_address + distance, depth)
        with m.If(self.writing):
            m.d.sync += write_address.eq(Mux(write_address == depth - 1, 0, write_address + 1))
        with m.If(self.writing | self.consume):
            m.d.sync += level.eq(level + self.writing - Mux(self.consume, settings.hop, 0))
        with m.If(self.consume):
            m.d.sync += oldest_address.eq(target_address)
        with m.If(port.seek):
            m.d.sync += read_address.eq(target_address)
        with m.Elif(ram.read_enable):
            m.d.sync += read_address.eq(Mux(read_address == depth - 1, 0, read_address + 1))
        return m
