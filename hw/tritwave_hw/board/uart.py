"""A serial port: eight bits, no parity, one stop bit."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out


class Receiver(wiring.Component):
    """A UART receiver with `bit_cycles` cycles per bit, 3 or more.

    pin   : In(1)   Asynchronous serial input.
    byte  : Out(8)  The received data, while `valid` is high.
    valid : Out(1)  High for one cycle, in the middle of each stop bit.
    error : Out(1)  Instead of `valid` if the stop bit is low, as in a break.
    """

    def __init__(self, bit_cycles: int) -> None:
        self._bit_cycles = bit_cycles
        super().__init__({"pin": In(1, init=1), "byte": Out(8), "valid": Out(1), "error": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, level, previous_level = Module(), Signal(init=1), Signal()
        remaining_bits, bit_timer = Signal(range(11)), Signal(range(self._bit_cycles))
        m.submodules.synchroniser = FFSynchronizer(self.pin, level, init=1)
        m.d.sync += previous_level.eq(level)
        with m.If(remaining_bits == 0):
            with m.If(previous_level & ~level):
                m.d.sync += [remaining_bits.eq(10), bit_timer.eq(self._bit_cycles // 2 - 1)]
        with m.Elif(bit_timer > 0):
            m.d.sync += bit_timer.eq(bit_timer - 1)
        with m.Else():
            m.d.sync += [remaining_bits.eq(remaining_bits - 1), bit_timer.eq(self._bit_cycles - 1)]
            m.d.sync += self.byte.eq(Cat(self.byte[1:], level))
            m.d.comb += self.valid.eq((remaining_bits == 1) & level)
            m.d.comb += self.error.eq((remaining_bits == 1) & ~level)
        return m


class Transmitter(wiring.Component):
    """A UART transmitter with `bit_cycles` cycles per bit, and no buffer.

    pin   : Out(1)  Serial output.
    byte  : In(8)   The data to send.
    valid : In(1)   Starts a transmission if `ready` is high.
    ready : Out(1)  The last stop bit has ended.
    """

    def __init__(self, bit_cycles: int) -> None:
        self._bit_cycles = bit_cycles
        super().__init__({"pin": Out(1), "byte": In(8), "valid": In(1), "ready": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, bit_timer = Module(), Signal(range(self._bit_cycles))
        shift_register = Signal(10, init=1)  # its highest 1 is the stop bit
        m.d.comb += self.pin.eq(shift_register[0])
        with m.If(bit_timer > 0):
            m.d.sync += bit_timer.eq(bit_timer - 1)
        with m.Elif(shift_register[1:].any()):
            m.d.sync += [shift_register.eq(shift_register[1:]), bit_timer.eq(self._bit_cycles - 1)]
        with m.Else():
            m.d.comb += self.ready.eq(1)
            with m.If(self.valid):
                m.d.sync += shift_register.eq(Cat(0, self.byte, 1))
                m.d.sync += bit_timer.eq(self._bit_cycles - 1)
        return m
