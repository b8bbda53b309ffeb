"""The execution of the serial protocol's commands."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from protocol import COORDINATE_BITS, OVERFLOW, REFUSED, TRANSFER_FLAG, WRITE_FLAG

from tritwave_hw.host.register_map import ADDRESS_BITS
from tritwave_hw.rtl.lib.layouts import get_access_signature
from tritwave_hw.target.frame_settings import SENSOR_BITS


class Bridge(wiring.Component):
    """Converts bytes to events and register transfers, one command at a time.

    commands : In(stream(8))    The received bytes.
    replies  : Out(stream(8))   The bytes to transmit.
    overflow : In(1)            The status bit `OVERFLOW`.
    events   : Out(stream(32))  Words for the core's stream port.
    access   : Out(access)      Register transfers.
    """

    commands: In(stream.Signature(8))
    replies: Out(stream.Signature(8))
    overflow: In(1)
    events: Out(stream.Signature(32))
    access: Out(get_access_signature(ADDRESS_BITS))

    def elaborate(self, platform: object) -> Module:
        m, commands, replies, access = Module(), self.commands, self.replies, self.access
        header, word = Signal(16, reset_less=True), Signal(32, reset_less=True)
        byte_index, is_refused = Signal(2), Signal()
        is_transfer, is_write = ((header & flag).any() for flag in (TRANSFER_FLAG, WRITE_FLAG))
        on, x, y = header[0], header[1:8], header[8:15]
        padding = Const(0, SENSOR_BITS - COORDINATE_BITS)
        m.d.comb += [
            self.events.payload.eq(Cat(x, padding, y, padding, on)),
            access.write.eq(is_write),
            access.address.eq(header << 2),
            access.data.eq(word),
        ]

        def shift_word(next_state: str) -> None:
            m.d.sync += [word.eq(Cat(commands.payload, word)), byte_index.eq(byte_index + 1)]
            with m.If(byte_index.all()):
                m.next = next_state

        with m.FSM():
            for state, next_state, byte in (("FIRST", "SECOND", 1), ("SECOND", "DECODE", 0)):
                with m.State(state):
                    m.d.comb += commands.ready.eq(1)
                    m.d.sync += header.word_select(byte, 8).eq(commands.payload)
                    with m.If(commands.valid):
                        m.next = next_state
            with m.State("DECODE"):
                m.d.comb += self.events.valid.eq(~is_transfer)
                with m.If(is_transfer & is_write):
                    m.next = "RECEIVE_WORD"
                with m.Elif(is_transfer):
                    m.next = "TRANSFER"
                with m.Elif(self.events.ready):
                    m.next = "FIRST"
            with m.State("RECEIVE_WORD"):
                m.d.comb += commands.ready.eq(1)
                with m.If(commands.valid):
                    shift_word("TRANSFER")
            with m.State("TRANSFER"):
                m.d.comb += access.valid.eq(1)
                with m.If(access.done):
                    m.d.sync += [word.eq(access.read_data), is_refused.eq(access.error)]
                    m.next = "SEND_STATUS"
            with m.State("SEND_STATUS"):
                status = Mux(is_refused, REFUSED, 0) | Mux(self.overflow, OVERFLOW, 0)
                m.d.comb += [replies.valid.eq(1), replies.payload.eq(status)]
                with m.If(replies.ready & is_write):
                    m.next = "FIRST"
                with m.Elif(replies.ready):
                    m.next = "SEND_WORD"
            with m.State("SEND_WORD"):
                m.d.comb += [replies.valid.eq(1), replies.payload.eq(word[-8:])]
                with m.If(replies.ready):
                    shift_word("FIRST")
        return m
