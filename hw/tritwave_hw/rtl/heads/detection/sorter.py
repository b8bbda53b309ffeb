"""The sorted list of boxes that the host reads."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ...cells.ram import Ram
from ...engine.rams import get_ram_depth
from ...lib.bits import add_wire, build_mux
from ..triple_buffer import add_triple_buffer
from .layouts import LOGIT, get_box_layout, get_rank_range


class BoxSorter(wiring.Component):
    """Keeps the highest boxes in descending order of logit, in a triple buffer.

    A box stays in one slot of a RAM. Registers hold each rank's logit and slot, so an insertion
    takes one cycle: it shifts the lower ranks, and reuses the slot of the last. An equal logit
    ranks after the earlier ones. A read waits for one cycle, and for one more during an insertion.

    valid        : In(1)           Inserts `box`.
    box          : In(box_layout)
    capacity     : In(range)       The largest count of the list in progress.
    commit       : In(1)           Completes the list, and starts an empty one. Not with `valid`.
    count        : Out(range)      The boxes in the last complete list.
    overflow     : Out(1)          That list had more boxes than `capacity`.
    next_count, next_overflow : Out  The same for the list in progress.
    snapshot     : In(1)           Makes that list readable.
    read_request : In(1)           Held, with `read_index`, until a cycle without `read_wait`.
    read_index   : In(range)       A rank.
    read_wait    : Out(1)          `read_box` is not valid yet.
    read_box     : Out(box_layout) The snapshot's box, or 0 if it has none at `read_index`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **dict.fromkeys(("valid", "commit", "snapshot", "read_request"), In(1)),
                "box": In(get_box_layout(config)),
                "capacity": In(range(config.boxes + 1)),
                **dict.fromkeys(("count", "next_count"), Out(range(config.boxes + 1))),
                **dict.fromkeys(("overflow", "next_overflow", "read_wait"), Out(1)),
                "read_index": In(get_rank_range(config)),
                "read_box": Out(get_box_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        order = data.ArrayLayout(get_rank_range(config), config.boxes)
        slots = Signal(order, init=list(range(config.boxes)))
        offered_count = Signal(range(config.boxes + 2))  # saturates at one more than the ranks
        is_inserted = self._add_ranks(m, slots, offered_count)
        with m.If(self.valid & (offered_count <= config.boxes)):
            m.d.sync += offered_count.eq(offered_count + 1)

        complete_slots, snapshot_slots = (
            Signal(order, name=f"{name}_slots", reset_less=True)
            for name in ("complete", "snapshot")
        )
        snapshot_count = Signal.like(self.count)
        m.d.comb += [
            self.next_overflow.eq(offered_count > self.capacity),
            self.next_count.eq(Mux(self.next_overflow, self.capacity, offered_count)),
        ]
        with m.If(self.commit):
            m.d.sync += [
                offered_count.eq(0),
                complete_slots.eq(slots),
                self.count.eq(self.next_count),
                self.overflow.eq(self.next_overflow),
            ]
        with m.If(self.snapshot):
            m.d.sync += [snapshot_slots.eq(complete_slots), snapshot_count.eq(self.count)]

        banks = add_triple_buffer(m, self.commit, self.snapshot, Signal(name="unread"))
        depth = get_ram_depth(config, 3 << len(self.read_index))
        m.submodules.ram = ram = Ram(
            depth, self.box.shape().size, write="sync", read="sync", ports=config.ram_ports
        )
        read_done = Signal()
        m.d.sync += read_done.eq(ram.read_enable)
        read_slot = add_wire(m, "read_slot", build_mux(self.read_index, list(snapshot_slots)))
        m.d.comb += [
            ram.write_enable.eq(is_inserted),
            ram.write_address.eq(Cat(slots[-1], banks.write)),
            ram.write_data.eq(self.box),
            ram.read_enable.eq(self.read_request & ~read_done & ~is_inserted),
            ram.read_address.eq(Cat(read_slot, banks.read)),
            self.read_wait.eq(~read_done),
            self.read_box.eq(Mux(self.read_index < snapshot_count, ram.read_data, 0)),
        ]
        return m

    def _add_ranks(self, m: Module, slots: data.View, offered_count: Value) -> Value:
        """Insert `box` into `slots` and the ranks' logits. Return whether it has a rank."""
        logits = [Signal(LOGIT, name=f"rank{rank}_logit") for rank in range(len(slots))]
        displaces = Cat(
            self.valid & ((offered_count <= rank) | (self.box.logit > logit))
            for rank, logit in enumerate(logits)
        )
        displaces = add_wire(m, "displaces", displaces)
        for rank, logit in enumerate(logits):
            with m.If(displaces[rank]):
                m.d.sync += [logit.eq(self.box.logit), slots[rank].eq(slots[-1])]
            if rank:
                with m.If(displaces[rank - 1]):
                    m.d.sync += [logit.eq(logits[rank - 1]), slots[rank].eq(slots[rank - 1])]
        return displaces[-1]
