"""Pin-level models of MEMS microphones, as logic that the harness clocks with the core.

Each model sees only its pins, and takes its signal from a stream of words. In the time slot of the
other channel, it drives the inverse of its own data, as a second microphone on the line could.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream

from .microphone_words import I2S_WORD_BITS, PDM_WORD_BITS, RIGHT_BIT, STANDBY_CYCLES


def connect_i2s(m: Module, domain: str, words: stream.Interface, pins: Any) -> None:
    """An I2S target. It samples WS at the rising edges of SCK, and changes SD at the falling ones.

    It starts at a falling edge of WS, and enters standby when SCK stops.
    """
    previous_sck, previous_ws, is_awake, held_sd = (Signal() for _ in range(4))
    shifter, stopped_cycles = Signal(2 * I2S_WORD_BITS), Signal(range(STANDBY_CYCLES + 1))
    is_rising = pins.sck & ~previous_sck
    frame_start = is_rising & previous_ws & ~pins.ws
    slot_start = is_rising & (previous_ws != pins.ws) & (pins.ws == words.payload[RIGHT_BIT])
    m.d.comb += [
        words.ready.eq(slot_start & (is_awake | frame_start)),
        pins.sd.eq(Mux(pins.sck, held_sd, shifter[-1])),
    ]
    m.d[domain] += [previous_sck.eq(pins.sck), held_sd.eq(pins.sd)]
    with m.If(is_rising):
        word = words.payload[:I2S_WORD_BITS]
        m.d[domain] += [
            previous_ws.eq(pins.ws),
            is_awake.eq(is_awake | frame_start),
            shifter.eq(Mux(words.valid & words.ready, Cat(~word, word), shifter << 1)),
            stopped_cycles.eq(0),
        ]
    with m.Elif(stopped_cycles == STANDBY_CYCLES):
        m.d[domain] += [previous_ws.eq(0), is_awake.eq(0)]
    with m.Else():
        m.d[domain] += stopped_cycles.eq(stopped_cycles + 1)


def connect_pdm(m: Module, domain: str, words: stream.Interface, pins: Any) -> None:
    """A PDM microphone. A left one's bit is valid while CLK is high, a right one's while it is low.

    Without a word, it sends alternating bits, which are silence.
    """
    shifter, bit_count = Signal(PDM_WORD_BITS), Signal(range(PDM_WORD_BITS + 1))
    is_right, previous_clk = Signal(), Signal()
    bit_end = (previous_clk != pins.clk) & (pins.clk == is_right)
    m.d.comb += [
        words.ready.eq((bit_count == 0) | (bit_count == 1) & bit_end),
        pins.data.eq(shifter[0] ^ (pins.clk == is_right)),
    ]
    m.d[domain] += previous_clk.eq(pins.clk)
    with m.If(words.valid & words.ready):
        m.d[domain] += [shifter.eq(words.payload), bit_count.eq(PDM_WORD_BITS)]
        m.d[domain] += is_right.eq(words.payload[RIGHT_BIT])
    with m.Elif(bit_end):
        m.d[domain] += shifter.eq(Cat(shifter[1:], ~shifter[-1]))
        m.d[domain] += bit_count.eq(bit_count - bit_count.any())
