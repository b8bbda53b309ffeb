"""The I2S microphone port."""

from amaranth import Cat, Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....target.audio import MICROPHONE_BITS
from .clock import BIT_CLOCK


class I2sPort(wiring.Component):
    """A Philips I2S controller that receives 24 bits from one of a frame's two 32-bit slots.

    WS changes at a falling edge of SCK, and SD is sampled at the rising edges. The most significant
    bit is at the second of them. The first frame has no falling edge of WS, and is discarded.

    pins.sck, pins.ws : Out(1)  Low unless `enable`. WS is low for the left channel.
    pins.sd : In(1)             Synchronous to SCK.
    enable  : In(1)             This port is selected.
    right   : In(1)             Receive the right channel.
    clock   : In(BIT_CLOCK)
    valid   : Out(1)            Pulse, without back-pressure.
    word    : Out(signed(24))
    """

    energy_block = "sensor port"
    PINS = wiring.Signature({"sck": Out(1), "ws": Out(1), "sd": In(1)})

    def __init__(self) -> None:
        super().__init__(
            {
                "pins": Out(self.PINS),
                "enable": In(1),
                "right": In(1),
                "clock": In(BIT_CLOCK),
                "valid": Out(1),
                "word": Out(signed(MICROPHONE_BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, pins, clock = Module(), self.pins, self.clock
        bit_index, word_select = clock.index[:-1], clock.index[-1]
        is_synchronised, in_slot = Signal(), Signal()
        m.d.comb += [
            pins.sck.eq(self.enable & clock.level),
            pins.ws.eq(self.enable & word_select),
            in_slot.eq(is_synchronised & clock.rise & (word_select == self.right)),
        ]
        with m.If(self.enable & clock.fall & clock.index.all()):
            m.d.sync += is_synchronised.eq(1)
        # The bit at index 0 ends the previous word, and leaves the register again.
        with m.If(in_slot & (bit_index <= MICROPHONE_BITS)):
            m.d.sync += self.word.eq(Cat(pins.sd, self.word))
        m.d.comb += self.valid.eq(in_slot & (bit_index == MICROPHONE_BITS + 1))
        return m
