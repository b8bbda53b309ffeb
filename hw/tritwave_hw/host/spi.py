"""SPI in mode 0 or 3, with the frames of `spi_frame.py`. SCK is sampled, and is no clock."""

from enum import Enum

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ..rtl.lib.bits import add_wire
from ..rtl.lib.layouts import get_access_signature
from .spi_frame import ACCEPTED, HEADER_BITS, RESPONSE_BITS, STATUS_BITS, WORD_BITS

MIN_LEVEL_CYCLES = 2  # of each level of SCK and of CS, and between an edge of CS and one of SCK
_FIRST_RESPONSE_BIT = STATUS_BITS - RESPONSE_BITS


class Field(Enum):
    """The part of a frame that the next bit belongs to."""

    HEADER = 0
    WORD = 1
    STATUS = 2
    IGNORED = 3  # the rest of the frame


def signature(address_bits: int) -> wiring.Signature:
    """Return the pins, with directions as the manager sees them and the subordinate's names."""
    assert address_bits < HEADER_BITS
    return wiring.Signature({"sck": Out(1), "cs_n": Out(1, init=1), "sdi": Out(1), "sdo": In(1)})


def _is_last_bit(field: Value, bit_index: Value) -> Value:
    last_index = Mux(field == Field.STATUS, STATUS_BITS - 1, HEADER_BITS - 1)
    return bit_index == Mux(field == Field.WORD, WORD_BITS - 1, last_index)


def _get_next_field(field: Value, is_write: Value) -> Value:
    return Mux(
        (field == Field.WORD) | (field == Field.HEADER) & ~is_write, Field.STATUS, Field.WORD
    )


class Subordinate(wiring.Component):
    """A bridge from SPI. SDO changes two to three cycles after each rising edge of SCK.

    bus    : In(SPI)      Asynchronous frames from the host.
    access : Out(access)  One transfer per status byte. The response must hold until the next.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"bus": In(signature(address_bits)), "access": Out(get_access_signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, transfer = Module(), self.access
        deselected, sample, sdi = self._add_synchronisers(m)
        # A frame that is in progress at the end of a reset is ignored.
        field, bit_index = Signal(Field, init=Field.IGNORED), Signal(range(WORD_BITS))
        word, responded = Signal(WORD_BITS, reset_less=True), Signal()
        address = Signal(len(transfer.address), reset_less=True)
        m.d.comb += [transfer.data.eq(word), transfer.address.eq(address)]
        with m.If(transfer.done):
            m.d.sync += [transfer.valid.eq(0), responded.eq(1), word.eq(transfer.read_data)]
        with m.If(field != Field.STATUS):
            m.d.sync += responded.eq(0)

        # The request must not change while it is pending, so a late response ends the frame.
        may_be_pending = (field == Field.STATUS) & (bit_index != _FIRST_RESPONSE_BIT - 1)
        is_late = add_wire(m, "is_late", transfer.valid & ~may_be_pending)
        with m.If(deselected):
            m.d.sync += [field.eq(Field.HEADER), bit_index.eq(0)]
        with m.Elif(sample & (is_late | (field == Field.IGNORED))):
            m.d.sync += field.eq(Field.IGNORED)
        with m.Elif(sample):
            m.d.sync += bit_index.eq(bit_index + 1)
            with m.If(_is_last_bit(field, bit_index)):
                m.d.sync += [field.eq(_get_next_field(field, transfer.write)), bit_index.eq(0)]
            with m.If(field == Field.HEADER):
                m.d.sync += address.eq(Cat(sdi, address))
                with m.If(bit_index == 0):
                    m.d.sync += transfer.write.eq(sdi)
            with m.Elif(field == Field.WORD):
                m.d.sync += word.eq(Cat(sdi, word))
            with m.Elif(bit_index == 0):
                m.d.sync += transfer.valid.eq(1)

        with m.If(field == Field.WORD):
            m.d.comb += self.bus.sdo.eq(word[-1] & ~transfer.write)
        with m.Elif((field == Field.STATUS) & responded):
            is_response = bit_index >= _FIRST_RESPONSE_BIT
            m.d.comb += self.bus.sdo.eq(~is_response | transfer.error ^ bit_index[0])
        return m

    def _add_synchronisers(self, m: Module) -> tuple[Value, Value, Value]:
        """Return the level of CS, a pulse for each rising edge of SCK, and the level of SDI."""
        levels = {name: Signal(name=name) for name in ("cs_n", "sck", "sdi")}
        for name, level in levels.items():
            m.submodules[f"{name}_synchroniser"] = FFSynchronizer(getattr(self.bus, name), level)
        previous_sck = Signal(reset_less=True)
        m.d.sync += previous_sck.eq(levels["sck"])
        return levels["cs_n"], add_wire(m, "sample", levels["sck"] & ~previous_sck), levels["sdi"]


class Manager(wiring.Component):
    """A bridge to SPI in mode 0, for a subordinate on the same clock. Each transfer is one frame.

    SCK has a quarter of the clock frequency, and pauses in the status byte until SDO rises.

    access : In(access)  Transfers from the initiator.
    bus    : Out(SPI)    The same transfers.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"access": In(get_access_signature(address_bits)), "bus": Out(signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        padding, status = Const(0, HEADER_BITS - 1 - len(transfer.address)), Const(0, STATUS_BITS)
        request = Cat(status, transfer.data, transfer.address, padding, transfer.write)
        shift_register, sent_count = Signal(len(request)), Signal(range(len(request) + 1))
        phase = Signal(range(2 * MIN_LEVEL_CYCLES))  # of SCK, which is high in the second half
        status_start = HEADER_BITS + Mux(transfer.write, WORD_BITS, 0)
        sample = add_wire(m, "sample", phase == MIN_LEVEL_CYCLES - 1)
        with m.If(~(sample & (sent_count == status_start + 1) & ~bus.sdo)):
            m.d.sync += phase.eq(phase + 1)
            m.d.sync += bus.sck.eq((phase + 1)[len(phase) - 1] & ~bus.cs_n)

        received_bit, is_period_end = Signal(), phase.all()
        with m.If(sample):
            m.d.sync += received_bit.eq(bus.sdo)
        m.d.sync += transfer.done.eq(0)
        with m.If(is_period_end & bus.cs_n & transfer.valid):
            m.d.sync += [bus.cs_n.eq(0), shift_register.eq(request), sent_count.eq(0)]
        with m.Elif(is_period_end & ~bus.cs_n):
            m.d.sync += shift_register.eq(Cat(received_bit, shift_register))
            m.d.sync += sent_count.eq(sent_count + 1)
            with m.If(sent_count == len(request) - 1):
                m.d.sync += [bus.cs_n.eq(1), transfer.done.eq(1)]
        response = Mux(transfer.write, shift_register, shift_register[WORD_BITS:])[:RESPONSE_BITS]
        m.d.comb += [
            bus.sdi.eq(shift_register[-1]),
            transfer.error.eq(response != ACCEPTED),
            transfer.read_data.eq(shift_register),
        ]
        return m
