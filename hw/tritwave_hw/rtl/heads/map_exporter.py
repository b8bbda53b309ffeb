"""The exporter of output maps."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ..cells.ram import Ram
from ..engine.engine import get_score_layout
from ..engine.rams import get_ram_depth
from ..memory_port import WORD_ADDRESS_BITS, MemoryPortSignature


class MapExporter(wiring.Component):
    """Buffers an output map, and then writes each value to memory as a signed word.

    The engine cannot stall and the memory's latency is unbounded, so the RAM holds a whole map. A
    word takes one cycle plus the latency of `memory`. The next map must not start while `busy`.

    score        : In(score_layout)  The map. The words have the same order.
    enable       : In(1)   Exports each map. It is constant during a map.
    base_address : In(30)  Word address of the first value.
    memory       : Out(MemoryPortSignature)  The writes.
    busy         : Out(1)  From the cycle after a map's last value until the export has ended.
    done         : Out(1)  Pulse: the last word has been written.
    error        : Out(1)  Pulse: a write failed, which aborts the export.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "score": In(get_score_layout(config)),
                "enable": In(1),
                "base_address": In(WORD_ADDRESS_BITS),
                "memory": Out(MemoryPortSignature()),
                **dict.fromkeys(("busy", "done", "error"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, score, memory = Module(), self._config, self.score, self.memory
        depth = get_ram_depth(config, config.output_words)
        m.submodules.ram = ram = Ram(
            depth, config.output_bits, write="sync", read="sync", ports=config.ram_ports
        )
        index, last_index = Signal.like(ram.write_address), Signal.like(ram.write_address)
        with m.FSM() as fsm:
            with m.State("FILL"), m.If(score.valid & self.enable):
                m.d.comb += ram.write_enable.eq(1)
                m.d.sync += index.eq(index + 1)
                with m.If(score.last):
                    m.d.sync += [index.eq(0), last_index.eq(index)]
                    m.next = "READ"
            with m.State("READ"):
                m.d.comb += ram.read_enable.eq(1)
                m.next = "WRITE"
            with m.State("WRITE"):
                m.d.comb += [memory.valid.eq(1), memory.data.eq(ram.read_data.as_signed())]
                with m.If(memory.done & (memory.error | (index == last_index))):
                    m.d.comb += [self.error.eq(memory.error), self.done.eq(~memory.error)]
                    m.d.sync += index.eq(0)
                    m.next = "FILL"
                with m.Elif(memory.done):
                    m.d.sync += index.eq(index + 1)
                    m.next = "READ"
        m.d.comb += [
            ram.write_address.eq(index),
            ram.write_data.eq(score.value),
            ram.read_address.eq(index),
            memory.address.eq(self.base_address + index),
            self.busy.eq(~fsm.ongoing("FILL")),
        ]
        return m
