"""The RAM from which the host reads a result's scores."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.prototypes import get_score_bits
from ..cells.ram import Ram
from ..engine.rams import get_ram_depth
from ..lib.bits import add_register, add_wire
from .scores import get_class_range, get_ranked_score_layout
from .triple_buffer import add_triple_buffer


class ScoreBuffer(wiring.Component):
    """A triple buffer in one RAM, so that later inferences cannot tear the host's read.

    The banks hold the inference in progress, the last complete one, and the host's snapshot. A
    read waits for one cycle, and for as long as scores arrive in consecutive cycles.

    score        : In(score_layout)  The scores, in order of their class index.
    commit       : In(1)        After the last score: the inference is complete.
    snapshot     : In(1)        Makes the last complete inference readable.
    unread       : Out(1)       There has been no `snapshot` since the last `commit`.
    read_request : In(1)        Held, with `read_index`, until a cycle without `read_wait`.
    read_index   : In(range)    A class index.
    read_wait    : Out(1)       `read_score` is not valid yet.
    read_score   : Out(signed)  The snapshot's score, or 0 if it has none at `read_index`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "score": In(get_ranked_score_layout(config)),
                **dict.fromkeys(("commit", "snapshot", "read_request"), In(1)),
                "read_index": In(get_class_range(config)),
                **dict.fromkeys(("unread", "read_wait"), Out(1)),
                "read_score": Out(signed(get_score_bits(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, score = Module(), self._config, self.score
        write_bank, read_bank, has_snapshot = add_triple_buffer(
            m, self.commit, self.snapshot, self.unread
        )
        index_bits = len(self.read_index)
        write_index = score.index[:index_bits]
        last_index = add_register(m, "sync", "last_index", write_index, score.valid & score.last)
        depth = get_ram_depth(config, (2 << index_bits) + config.total_classes)
        m.submodules.ram = ram = Ram(
            depth, len(self.read_score), write="sync", read="sync", ports=config.ram_ports
        )
        read_done = Signal()
        is_stored = add_wire(m, "is_stored", has_snapshot & (self.read_index <= last_index))
        m.d.sync += read_done.eq(ram.read_enable)
        m.d.comb += [
            ram.write_enable.eq(score.valid),
            ram.write_address.eq(Cat(write_index, write_bank)),
            ram.write_data.eq(score.value),
            ram.read_enable.eq(self.read_request & ~read_done & ~score.valid),
            ram.read_address.eq(Cat(self.read_index, read_bank)),
            self.read_wait.eq(~read_done),
            self.read_score.eq(Mux(is_stored, ram.read_data, 0)),
        ]
        return m
