"""The assembly of the requantiser's values into words of the feature-map memory."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ...domains import ENGINE
from ...lib.bits import add_register, add_wire
from ..layouts import get_block_layout
from .requantiser import get_position_layout
from .values import get_word_layout


class WordWriter(wiring.Component):
    """Collects a block's values, and writes them in the first cycle in which the RAM is free.

    No block's micro-ops use the RAM in every cycle, so a word is written before the next is
    complete. An empty block is written at once, in the cycle that separates two blocks.

    Ports:
        position    : In(position)  A value's lane and block. Lanes count up from 0.
        value       : In(bits)      The value.
        ram_busy    : In(1)         The RAM is read in this cycle.
        empty       : In(1)         Writes a word of zeros. Allowed only while `ram_busy` is low.
        empty_block : In(block)     Its block.
        valid       : Out(1)        A write.
        block       : Out(block)    Its block.
        word        : Out(word)     Its values. Lanes after the last value are zero.
        busy        : Out(1)        A value has not been written yet.
    """

    energy_block = "window fetch"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "position": In(get_position_layout(config)),
                "value": In(config.activation_bits),
                **dict.fromkeys(("ram_busy", "empty"), In(1)),
                "empty_block": In(get_block_layout(config)),
                **dict.fromkeys(("valid", "busy"), Out(1)),
                "block": Out(get_block_layout(config)),
                "word": Out(get_word_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, position = Module(), self.position
        is_complete = add_wire(m, "is_complete", position.valid & position.last)
        lanes = []
        for lane in range(self._config.units):
            is_selected = add_wire(m, f"lane{lane}_selected", position.lane == lane)
            value = Mux(is_selected, self.value, 0)
            if lane < self._config.units - 1:
                enable = position.valid & is_selected
                held = add_register(m, ENGINE, f"lane{lane}", self.value, enable)
                value = Mux(position.lane > lane, held, value)
            lanes.append(value)
        word = add_register(m, ENGINE, "complete_word", Cat(lanes), is_complete)
        block = add_register(m, ENGINE, "complete_block", position.block.as_value(), is_complete)
        is_pending = Signal()
        must_wait = add_wire(m, "must_wait", self.ram_busy | self.empty)
        m.d[ENGINE] += is_pending.eq(is_complete | is_pending & must_wait)
        m.d.comb += [
            self.valid.eq(self.empty | is_pending & ~self.ram_busy),
            self.block.eq(Mux(self.empty, self.empty_block, block)),
            self.word.eq(Mux(self.empty, 0, word)),
            self.busy.eq(position.valid | is_pending),
        ]
        return m
