"""The storage of the prototypes and their counts."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.prototypes import MAX_COUNT

from ....config import Config
from ....target.prototypes import get_prototype_bits
from ...cells.ram import Ram
from ...lib.bits import add_wire, build_mux


def get_host_signature(config: Config) -> wiring.Signature:
    """Return the initiator's signature of access to the selected entry.

    select       : Out(1)       Selects entry `new_entry` and its channel 0.
    new_entry    : Out(range)   `learned_classes` selects no entry.
    write_count  : Out(1)       Sets the count to `new_count`.
    write        : Out(1)       Sets the current channel to `new_value`, and advances.
    read_request : Out(1)       Held until a cycle without `read_wait`, which reads and advances.
    read_wait    : In(1)        High for one cycle, or two if a merge writes.
    value        : In(signed)   The current channel, or 0 if the entry is empty.
    """
    value = signed(get_prototype_bits(config))
    return wiring.Signature(
        {
            **dict.fromkeys(("select", "write_count", "write", "read_request"), Out(1)),
            "new_entry": Out(range(config.learned_classes + 1)),
            "new_count": Out(range(MAX_COUNT + 1)),
            "new_value": Out(value),
            "read_wait": In(1),
            "value": In(value),
        }
    )


def get_datapath_signature(config: Config) -> wiring.Signature:
    """Return the initiator's signature of the datapath's access to any entry.

    entry, channel  : Out(range)   The address.
    read            : Out(1)       Starts a read if `read_ready`. `read_data` follows a cycle later.
    read_ready      : In(1)        Low in a cycle in which the host uses the RAM.
    write           : Out(1)       Stores `write_data`. The host must not write in that cycle.
    increment_count : Out(1)       Adds 1 to the selected entry's count, up to `MAX_COUNT`.
    """
    value = signed(get_prototype_bits(config))
    return wiring.Signature(
        {
            "entry": Out(range(config.learned_classes)),
            "channel": Out(range(config.channels)),
            **dict.fromkeys(("read", "write", "increment_count"), Out(1)),
            "write_data": Out(value),
            "read_ready": In(1),
            "read_data": In(value),
        }
    )


class PrototypeStore(wiring.Component):
    """The prototypes in a RAM that needs one port, and their counts in registers.

    A reset empties every entry, and selects entry 0.

    host         : In(host)      See `get_host_signature`.
    datapath     : In(datapath)  See `get_datapath_signature`.
    last_channel : In(range)     After it, the host's channel wraps to 0.
    has_entry    : Out(1)        An entry is selected.
    entry        : Out(range)    Its index.
    count        : Out(range)    Its count, or 0 if there is none.
    used         : Out(learned_classes)  The mask of the entries that are not empty.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "host": In(get_host_signature(config)),
                "datapath": In(get_datapath_signature(config)),
                "last_channel": In(range(config.channels)),
                "has_entry": Out(1, init=1),
                "entry": Out(range(config.learned_classes)),
                "count": Out(range(MAX_COUNT + 1)),
                "used": Out(config.learned_classes),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, host = Module(), self.host
        host_channel = Signal.like(self.last_channel, name="host_channel")
        with m.If(host.select):
            m.d.sync += self.has_entry.eq(host.new_entry != len(self.used))
            m.d.sync += [self.entry.eq(host.new_entry), host_channel.eq(0)]
        with m.Elif(host.write | ~host.read_wait):
            m.d.sync += host_channel.eq(Mux(host_channel == self.last_channel, 0, host_channel + 1))
        self._add_counts(m)
        self._add_ram(m, host_channel)
        return m

    def _add_counts(self, m: Module) -> None:
        host, increment = self.host, self.datapath.increment_count
        counts = [Signal.like(self.count, name=f"count{index}") for index in range(len(self.used))]
        next_count = Mux(increment, self.count + (self.count != MAX_COUNT), host.new_count)
        next_count = add_wire(m, "next_count", next_count[: len(self.count)])
        update = add_wire(m, "update_count", self.has_entry & (increment | host.write_count))
        for index, count in enumerate(counts):
            with m.If(update & (self.entry == index)):
                m.d.sync += count.eq(next_count)
        m.d.comb += [
            self.count.eq(Mux(self.has_entry, build_mux(self.entry, counts), 0)),
            self.used.eq(Cat(count.any() for count in counts)),
        ]

    def _add_ram(self, m: Module, host_channel: Signal) -> None:
        config, host, datapath = self._config, self.host, self.datapath
        depth = config.learned_classes * config.channels
        m.submodules.ram = ram = Ram(
            depth, len(host.value), write="sync", read="sync", ports=config.ram_ports
        )
        read_done = Signal()
        host_reads = add_wire(m, "host_reads", host.read_request & ~read_done & ~datapath.write)
        host_uses_ram = add_wire(m, "host_uses_ram", (host_reads | host.write) & self.has_entry)
        entry = add_wire(m, "ram_entry", Mux(host_uses_ram, self.entry, datapath.entry))
        channel = add_wire(m, "ram_channel", Mux(host_uses_ram, host_channel, datapath.channel))
        address = add_wire(m, "address", entry * config.channels + channel)
        m.d.sync += read_done.eq(host_reads)
        m.d.comb += [
            ram.write_enable.eq(Mux(host_uses_ram, host.write, datapath.write)),
            ram.write_address.eq(address),
            ram.write_data.eq(Mux(host_uses_ram, host.new_value, datapath.write_data)),
            ram.read_enable.eq(Mux(host_uses_ram, host_reads, datapath.read)),
            ram.read_address.eq(address),
            datapath.read_ready.eq(~host_uses_ram),
            datapath.read_data.eq(ram.read_data),
            host.read_wait.eq(~read_done),
            host.value.eq(Mux(self.count.any(), ram.read_data, 0)),
        ]
