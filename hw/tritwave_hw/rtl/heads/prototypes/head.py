"""The classification head with learned classes."""

from amaranth import Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.prototypes import MAX_COUNT

from ....config import Config
from ....host.register_file import RegisterFile
from ....target.prototypes import (
    MAX_EXAMPLE_WINDOWS,
    ROW,
    SETTINGS,
    RowKind,
    get_prototype_bits,
)
from ...engine.engine import get_trace_signature
from ...engine.loader import Loader
from ...lib.bits import add_register, add_wire
from ..classification import ClassificationHead
from ..scores import get_ranked_score_layout
from .datapath import PrototypeDatapath, get_empty_score
from .embedding import EmbeddingAccumulator
from .example import ExampleCounter
from .store import PrototypeStore, get_host_signature


def _get_status_layout(config: Config) -> data.StructLayout:
    flags = "has_embedding", "has_entry", "example_active", "has_merged", "example_done"
    return data.StructLayout(
        {
            **dict.fromkeys(flags, 1),
            "first_class": range(config.classes + 1),
            "last_channel": range(config.channels),
            "remaining": range(MAX_EXAMPLE_WINDOWS + 1),
            "count": range(MAX_COUNT + 1),
        }
    )


class PrototypeHead(ClassificationHead):
    """Appends a score for each entry of a table of prototypes, and learns those prototypes.

    A start changes neither the table nor an example in progress. An image replaces both.

    Ports beyond those of `ClassificationHead`:

    layer_output  : In(trace)    The engine's writes.
    stall         : Out(1)       The embedding is in use, so no inference may start.
    all_scores    : Out(ranked_score_layout)  The built-in scores, and then the learned ones.
    row_valid     : In(1)        `row` is the image's next row for this head.
    row           : In(ROW)
    host          : In(host)     Access to the selected entry, as in `PrototypeStore`.
    write_example, window_count : In  As `write` and `window_count` of `ExampleCounter`.
    status        : Out(struct)  The state that the registers show.
    """

    def _get_members(self) -> dict[str, wiring.Member]:
        config = self._config
        return super()._get_members() | {
            "layer_output": In(get_trace_signature(config)),
            "stall": Out(1),
            "all_scores": Out(get_ranked_score_layout(config)),
            **dict.fromkeys(("row_valid", "write_example"), In(1)),
            "row": In(ROW),
            "host": In(get_host_signature(config)),
            "window_count": In(range(MAX_EXAMPLE_WINDOWS + 1)),
            "status": Out(_get_status_layout(config)),
        }

    @property
    def output_score(self) -> data.View:
        return self.all_scores

    def bind_engine(
        self, m: Module, writes: wiring.PureInterface, tensor: wiring.PureInterface
    ) -> None:
        wiring.connect(m, writes, self.layer_output)
        with m.If(self.stall):
            m.d.comb += tensor.ready.eq(0)

    def bind_loader(self, m: Module, loader: Loader) -> None:
        first_row = len(self.get_parameter_registers(self._config))
        m.d.comb += [
            self.row_valid.eq(loader.store_rejection & (loader.store.row >= first_row)),
            self.row.eq(loader.store.data[: ROW.size]),
        ]

    def bind_registers(self, m: Module, registers: RegisterFile) -> None:
        super().bind_registers(m, registers)
        # The memory test overwrites the prototypes, and then the network counts as not loaded.
        can_learn = add_wire(
            m, "can_learn", self.status.has_embedding & registers.status.value.loaded
        )
        self._bind_entry_registers(m, registers, can_learn)
        status, flags = self.status, registers.pending.hw_write_data
        table, example = registers.learning_table.hw_write_data, registers.learning_example
        starts = add_wire(m, "starts_example", example.sw_write_data.windows.any())
        m.d.comb += [
            table.first_class.eq(status.first_class),
            table.channels.eq(Mux(can_learn, status.last_channel + 1, 0)),
            example.write_protect.eq(~can_learn | starts & status.example_active),
            example.hw_write_data.windows.eq(status.remaining),
            example.hw_write_data.active.eq(status.example_active),
            example.hw_write_data.merged.eq(status.has_merged),
            self.write_example.eq(example.written & status.has_entry),
            self.window_count.eq(example.sw_write_data.windows),
            flags.learned.eq(status.example_done & status.has_merged),
            flags.no_activity.eq(status.example_done & ~status.has_merged),
            flags.table_full.eq(example.written & starts & ~status.has_entry),
        ]

    def _bind_entry_registers(self, m: Module, registers: RegisterFile, can_learn: Value) -> None:
        host, status, capacity = self.host, self.status, self._config.learned_classes
        select, count = registers.learning_select, registers.learning_count
        prototype = registers.learning_prototype
        entry = add_wire(m, "new_entry", select.sw_write_data.index - status.first_class)
        locked = add_wire(m, "table_locked", ~can_learn | status.example_active)
        is_read = add_wire(m, "is_read", ~registers.access.write)
        m.d.comb += [
            select.write_protect.eq(locked | (entry < 0)),
            host.select.eq(select.written),
            host.new_entry.eq(Mux(entry < capacity, entry, capacity)),
            count.write_protect.eq(locked | ~status.has_entry),
            count.hw_write_data.windows.eq(status.count),
            host.write_count.eq(count.written),
            host.new_count.eq(count.sw_write_data.windows),
            prototype.write_protect.eq(locked | ~status.has_entry),
            prototype.wait.eq(is_read & host.read_wait),
            prototype.hw_write_data.value.eq(host.value),
            host.read_request.eq(is_read & prototype.requested),
            host.write.eq(prototype.written),
            host.new_value.eq(prototype.sw_write_data.value),
        ]

    def _get_score_word(self, m: Module) -> Value:
        is_empty = self.read_score == get_empty_score(self._config)
        return add_wire(m, "score_word", Mux(is_empty, -1 << 31, self.read_score))

    def elaborate(self, platform: object) -> Module:
        m, config, status = super().elaborate(platform), self._config, self.status
        store, example = PrototypeStore(config), ExampleCounter()
        m.submodules.datapath = datapath = PrototypeDatapath(config)
        m.submodules.embedding = embedding = EmbeddingAccumulator(config)
        new_image = self._load_settings(m, datapath, embedding)
        m.submodules.store = ResetInserter(new_image)(store)
        m.submodules.example = ResetInserter(new_image)(example)
        wiring.connect(m, wiring.flipped(self.layer_output), embedding.write)
        wiring.connect(m, datapath.store, store.datapath)
        self._connect_host(m, store)
        self._append_scores(m, datapath)
        scored = add_wire(m, "scored", datapath.score_valid & datapath.score_last)
        m.d.comb += [
            embedding.clear.eq(self.tensor_valid),
            embedding.channel.eq(datapath.store.channel),
            store.last_channel.eq(status.last_channel),
            datapath.last_channel.eq(status.last_channel),
            datapath.embedding.eq(embedding.value),
            datapath.used.eq(store.used),
            datapath.merge.eq(example.merge),
            datapath.merge_entry.eq(store.entry),
            datapath.merge_count.eq(store.count),
            example.write.eq(self.write_example),
            example.window_count.eq(self.window_count),
            example.window_done.eq(scored | self.skipped),
            example.has_activity.eq(~self.skipped & ~self._low_activity & self.activity.any()),
            example.merging.eq(datapath.merging),
            status.has_entry.eq(store.has_entry),
            status.count.eq(store.count),
            status.remaining.eq(example.remaining),
            status.example_active.eq(example.active),
            status.has_merged.eq(example.has_merged),
            status.example_done.eq(example.done),
            self.stall.eq(datapath.busy),
        ]
        with m.If(datapath.busy | example.done):
            m.d.comb += self.busy.eq(1)
        return m

    def _is_row(self, kind: RowKind) -> Value:
        return self.row_valid & (self.row.kind == kind)

    def _load_settings(
        self, m: Module, datapath: PrototypeDatapath, embedding: EmbeddingAccumulator
    ) -> Value:
        """Store the network's parameters. Return the pulse with which an image's rows begin."""
        new_image = add_wire(m, "new_image", self._is_row(RowKind.SETTINGS))
        fields = data.View(SETTINGS, self.row.payload[: SETTINGS.size])
        ports = {
            "has_embedding": self.status.has_embedding,
            "first_class": self.status.first_class,
            "last_channel": self.status.last_channel,
            "layer": embedding.layer,
            "shift": datapath.shift,
        }
        for name, port in ports.items():
            register = Signal(len(port), name=name)
            m.d.comb += port.eq(register)
            with m.If(new_image):
                m.d.sync += register.eq(fields[name])
        offset = self.row.payload[: len(datapath.offset)]
        offset = add_register(m, "sync", "offset", offset, self._is_row(RowKind.OFFSET))
        m.d.comb += datapath.offset.eq(offset)
        return new_image

    def _connect_host(self, m: Module, store: PrototypeStore) -> None:
        """The image's rows use the host's port. No register transfer uses it meanwhile."""
        wiring.connect(m, wiring.flipped(self.host), store.host)
        value = self.row.payload[: get_prototype_bits(self._config)]
        with m.If(self.row_valid):
            m.d.comb += [
                store.host.write.eq(self.row.kind == RowKind.VALUE),
                store.host.new_value.eq(value),
                store.host.write_count.eq(self.row.kind == RowKind.COUNT),
                store.host.new_count.eq(value),
                store.host.select.eq((self.row.kind == RowKind.COUNT) & store.has_entry),
                store.host.new_entry.eq(store.entry + 1),
            ]

    def _append_scores(self, m: Module, datapath: PrototypeDatapath) -> None:
        score, all_scores = self.score, self.all_scores
        learned_index = self.status.first_class + datapath.store.entry
        m.d.comb += [
            datapath.start.eq(score.valid & score.last),
            all_scores.valid.eq(score.valid | datapath.score_valid),
            all_scores.last.eq(datapath.score_valid & datapath.score_last),
            all_scores.index.eq(Mux(datapath.busy, learned_index, score.index)),
            all_scores.value.eq(Mux(datapath.busy, datapath.score, score.value)),
        ]
