"""A small RAM made of standard cells."""

from amaranth import Cat, ClockDomain, ClockSignal, Elaboratable, Instance, Module, Signal, Value

from ..lib.bits import add_register, add_wire, build_or_tree
from .clock_gate import ClockGate
from .ram import Ram


class LatchRam(Ram):
    """One latch for each bit, transparent during a gated clock pulse after the write's edge.

    A read registers only the word select, so `read_data` follows later writes to that word. The
    ports are those of `Ram`.
    """

    def build(self) -> Elaboratable:
        m, lane_width = Module(), self.width // self.lanes

        def add_gate(name: str, domain: str, enable: Value) -> Signal:
            m.submodules[f"{name}_gate"] = gate = ClockGate(domain)
            m.d.comb += gate.enable.eq(enable)
            return gate.gated_clk

        m.domains.gated_write = ClockDomain(reset_less=True)
        write_clock = add_gate("write", self.clocks["write_clk"], self.write_enable.any())
        m.d.comb += ClockSignal("gated_write").eq(write_clock)
        lane_enables, lane_clocks = [1], []
        if self.lanes > 1:
            lane_enables = list(self.write_enable)
            lane_clocks = [
                add_gate(f"lane{k}", "gated_write", enable) for k, enable in enumerate(lane_enables)
            ]
        lane_data = [
            add_register(
                m, "gated_write", f"data{k}", self.write_data.word_select(k, lane_width), enable
            )
            for k, enable in enumerate(lane_enables)
        ]
        select = Cat(self.read_address == row for row in range(self.depth))
        select = add_register(m, self.clocks["read_clk"], "read_select", select, self.read_enable)
        masked_words = []
        for row in range(self.depth):
            word_clock = add_gate(f"word{row}", "gated_write", self.write_address == row)
            word = Signal(self.width, name=f"word{row}")
            for k, data in enumerate(lane_data):
                m.submodules += Instance(
                    "$dlatch",
                    p_WIDTH=lane_width,
                    p_EN_POLARITY=1,
                    i_EN=word_clock & lane_clocks[k] if lane_clocks else word_clock,
                    i_D=data,
                    o_Q=word[k * lane_width : (k + 1) * lane_width],
                )
            masked_words.append(add_wire(m, f"read{row}", word & select[row].replicate(self.width)))
        m.d.comb += self.read_data.eq(build_or_tree(masked_words))
        return m
