"""The arithmetic that scores the prototypes and merges a window into one."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.prototypes import FRACTION_BITS, MAX_COUNT, MAX_OFFSET

from ....config import Config
from ....target.prototypes import get_score_bits
from ...lib.bits import add_register, add_wire, build_mux
from .store import get_datapath_signature


def get_empty_score(config: Config) -> int:
    """Return the score of an empty entry."""
    return -1 << get_score_bits(config) - 1


class PrototypeDatapath(wiring.Component):
    """Scores every entry in turn, one channel a cycle, and then merges, one channel in two cycles.

    Both share a subtractor and a shifter. `target/prototypes.py` has the cycle counts.

    start        : In(1)        Starts with entry 0. Ignored while `busy`.
    merge        : In(1)        With `score_last`: merge the embedding into `merge_entry`.
    busy         : Out(1)       `embedding` must not change.
    merging      : Out(1)       `merge_entry` and `merge_count` must not change.
    store        : Out(datapath)  Access to the prototypes.
    embedding    : In(signed)   The embedding's value at `store.channel`.
    used         : In(learned_classes)  The mask of the entries that are not empty.
    merge_entry, merge_count    : In   The entry to merge into, and its count.
    last_channel, shift, offset : In   The network's parameters.
    score_valid  : Out(1)       `score` is that of entry `store.entry`.
    score_last   : Out(1)       With `score_valid`: it is the last entry.
    score        : Out(signed)  The score, or `get_empty_score`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **dict.fromkeys(("start", "merge"), In(1)),
                **dict.fromkeys(("busy", "merging", "score_valid", "score_last"), Out(1)),
                "store": Out(get_datapath_signature(config)),
                "embedding": In(signed(config.embedding_bits)),
                "used": In(config.learned_classes),
                "merge_entry": In(range(config.learned_classes)),
                "merge_count": In(range(MAX_COUNT + 1)),
                "last_channel": In(range(config.channels)),
                "shift": In(range(FRACTION_BITS + 1)),
                "offset": In(range(MAX_OFFSET + 1)),
                "score": Out(signed(get_score_bits(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, load_offset = Module(), Signal()
        self._add_state_machine(m, load_offset)
        self._add_arithmetic(m, load_offset)
        return m

    def _add_state_machine(self, m: Module, load_offset: Signal) -> None:
        store = self.store
        is_last_channel = add_wire(m, "is_last_channel", store.channel == self.last_channel)
        next_channel = add_wire(m, "next_channel", Mux(is_last_channel, 0, store.channel + 1))
        is_used = add_wire(m, "is_used", build_mux(store.entry, list(self.used)))
        m.d.comb += self.score_last.eq(store.entry == len(self.used) - 1)

        def finish_entry() -> None:
            m.d.comb += self.score_valid.eq(1)
            m.d.sync += store.entry.eq(Mux(self.score_last, self.merge_entry, store.entry + 1))
            with m.If(~self.score_last):
                m.next = "START_ENTRY"
            with m.Elif(self.merge):
                m.next = "MERGE_READ"
            with m.Else():
                m.next = "IDLE"

        with m.FSM() as fsm:
            with m.State("IDLE"), m.If(self.start):
                m.d.sync += store.entry.eq(0)
                m.next = "START_ENTRY"
            with m.State("START_ENTRY"):
                m.d.comb += load_offset.eq(1)
                with m.If(is_used):
                    m.next = "READ"
                with m.Else():
                    finish_entry()
            with m.State("READ"):
                m.d.comb += store.read.eq(1)
                with m.If(store.read_ready):
                    m.d.sync += store.channel.eq(next_channel)
                    with m.If(is_last_channel):
                        m.next = "DRAIN"
            with m.State("DRAIN"):
                m.next = "SCORE"
            with m.State("SCORE"):
                finish_entry()
            with m.State("MERGE_READ"):
                m.d.comb += [self.merging.eq(1), store.read.eq(1)]
                with m.If(store.read_ready):
                    m.next = "MERGE_WRITE"
            with m.State("MERGE_WRITE"):
                m.d.comb += [self.merging.eq(1), store.write.eq(1)]
                m.d.sync += store.channel.eq(next_channel)
                m.next = "MERGE_READ"
                with m.If(is_last_channel):
                    m.d.comb += store.increment_count.eq(1)
                    m.next = "IDLE"
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))

    def _add_arithmetic(self, m: Module, load_offset: Signal) -> None:
        """Process the word that was read in the previous cycle."""
        store, read_done = self.store, Signal()
        m.d.sync += read_done.eq(store.read & store.read_ready)
        embedding = add_register(m, "sync", "embedding_value", self.embedding, store.read)
        # An empty entry's words may never have been written.
        is_empty = add_wire(m, "is_empty", self.merging & ~self.merge_count.any())
        prototype = add_wire(m, "prototype", Mux(is_empty, 0, store.read_data))
        difference = add_wire(m, "difference", embedding.shift_left(FRACTION_BITS) - prototype)
        shift = add_wire(
            m, "shift_count", Mux(self.merging, _build_bit_length(self.merge_count), self.shift)
        )

        # The rounded quotient is `quotient + half`, where `half` is the last bit shifted out.
        shifted = add_wire(m, "shifted", difference.shift_left(1) >> shift)
        half, quotient, sign = shifted[0], shifted[1:].as_signed(), shifted[-1]
        m.d.comb += store.write_data.eq(_add_with_carry(prototype, quotient, half))

        # -|quotient + half| is ~quotient + ~half for a positive difference, else quotient + half.
        inverted = add_wire(m, "inverted", shifted[:-1] ^ (~sign).replicate(len(shifted) - 1))
        total = Signal.like(self.score, name="total", reset_less=True)
        with m.If(load_offset):
            m.d.sync += total.eq(self.offset)
        with m.Elif(read_done & ~self.merging):
            negated = Cat(inverted[1:], 1).as_signed()
            m.d.sync += total.eq(_add_with_carry(total, negated, inverted[0]))
        m.d.comb += self.score.eq(Mux(load_offset, get_empty_score(self._config), total))


def _add_with_carry(a: Value, b: Value, carry: Value) -> Value:
    """Return `a + b + carry` for signed `a` and `b`, as one adder."""
    return (Cat(1, a).as_signed() + Cat(carry, b).as_signed()).shift_right(1)


def _build_bit_length(value: Value) -> Value:
    length: Value = Const(0)
    for index, bit in enumerate(value):
        length = Mux(bit, index + 1, length)
    return length
