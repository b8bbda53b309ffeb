"""The image loader. `target/image.py` defines the format."""

from amaranth import Cat, DomainRenamer, Module, Mux, Signal, Value
from amaranth.lib import crc, data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import PART_BITS, Sink, Source, descriptor_layout
from ...target.fingerprint import compute_fingerprint
from ...target.geometry import ceil_div
from ...target.polynomial import polynomial_layout
from ...target.quantised import get_table_depths, is_quantised_layer
from ...target.records import HEADER, WORD_BITS, Record, get_max_row_counts, row_bits
from ..lib.bits import add_register, add_wire, build_at_most, build_mux


def store_port(config: Config) -> wiring.Signature:
    """Return the initiator's signature of the writes to the engine's RAMs.

    A serial core takes a descriptor in parts, from `part_data`, and returns them as `layer`.
    """
    members = {name: Out(1) for name in ("descriptor", "weights", "thresholds")}
    members["unit"] = Out(range(config.units + 1))
    members["row"] = Out(range(max(get_max_row_counts(config)) + 1))
    members["data"] = Out(max(_list_buffered_bits(config)))
    if config.is_serial:
        word_count = ceil_div(descriptor_layout(config).size, WORD_BITS)
        members["part"] = Out(range(2 * word_count))
        members["part_data"] = Out(PART_BITS)
        members["layer"] = In(descriptor_layout(config))
    return wiring.Signature(members)


def _list_buffered_bits(config: Config) -> list[int]:
    """Return the bits of a row that the loader holds at one time, indexed by record code."""
    widths = row_bits(config)
    if config.is_serial:
        widths[Record.DESCRIPTORS.value] = 0
    if config.is_serial and not config.is_quantised:
        widths[Record.THRESHOLDS.value] = 0
    return widths


class Loader(wiring.Component):
    """Parses an image, at most one word every third cycle, and writes its rows to the RAMs.

    A wrong fingerprint, an illegal descriptor, a record out of range, a wrong CRC or an extra word
    sets `failed` until reset. There is no back-pressure.

    Ports
    -----
    valid : In(1)             `word` is the image's next word.
    word : In(32)
    busy : Out(1)             The clock domain `store` must run.
    loaded : Out(1)           Rises two cycles after the last word of a valid image.
    failed : Out(1)
    input_shape : Out(layout) The input shape of the first layer.
    polynomial : Out(layout) The polynomial front end's parameters.
    store : Out(store_port)   A row, with a write strobe for each of the engine's RAMs.
    store_rejection : Out(1)  `store.data` is for `rejection` register number `store.row`.
    store_frontend : Out(1)   `store.data` is row `store.row` of the front end's record.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        layer = descriptor_layout(config)
        size = range(config.extent + 1)
        shape = {"frames": layer["input"].shape["channels"].shape, "height": size, "width": size}
        super().__init__(
            {
                "valid": In(1),
                "word": In(32),
                "busy": Out(1),
                "loaded": Out(1),
                "failed": Out(1),
                "input_shape": Out(data.StructLayout(shape)),
                "polynomial": Out(polynomial_layout(config)),
                "store": Out(store_port(config)),
                "store_rejection": Out(1),
                "store_frontend": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, store = Module(), self._config, self.store
        # Each word takes two cycles, one for each half, which needs a third of the CRC's logic.
        checksum = crc.catalog.CRC32_ISO_HDLC(data_width=PART_BITS).create()
        m.submodules.crc = DomainRenamer("store")(checksum)
        valid, high_half = Signal(), Signal()
        row_complete = Signal()
        last_sink_is_scores = Signal()
        word = add_register(m, "store", "word_register", self.word, self.valid)
        half_word = add_wire(m, "half_word", Mux(high_half, word[PART_BITS:], word[:PART_BITS]))
        record = Signal(Record)
        row_count = Signal.like(store.row, name="row_count")
        next_header = data.View(HEADER, word)
        row_word_counts = [ceil_div(bits, WORD_BITS) for bits in row_bits(config)]
        word_index = Signal(range(max(row_word_counts) + 1))
        is_descriptor = add_wire(m, "is_descriptor", record == Record.DESCRIPTORS)
        descriptor_complete = add_wire(m, "descriptor_complete", row_complete & is_descriptor)
        row_word_valid = Signal()
        self._collect_row(m, word, row_word_valid, word_index)
        if config.is_serial:
            word_done, layer = Signal(name="word_done"), store.layer
            m.d.store += word_done.eq(row_word_valid)
            m.d.comb += [
                store.descriptor.eq(is_descriptor & (row_word_valid | word_done)),
                store.part.eq(Cat(high_half, word_index)),
                store.part_data.eq(half_word),
            ]
        else:
            word_done, layout = row_word_valid, descriptor_layout(config)
            layer = data.View(layout, store.data[: layout.size])
            m.d.comb += store.descriptor.eq(descriptor_complete)
        m.d.store += [valid.eq(self.valid), high_half.eq(valid), row_complete.eq(0)]
        m.d.comb += [
            checksum.data.eq(half_word),
            checksum.valid.eq(valid | high_half),
            self.busy.eq(self.valid | valid | high_half | row_complete),
            store.weights.eq(row_complete & (record == Record.WEIGHTS)),
            store.thresholds.eq(row_complete & (record == Record.THRESHOLDS)),
            self.store_rejection.eq(row_complete & (record == Record.REJECTION)),
            self.store_frontend.eq(row_complete & (record == Record.POLYNOMIAL)),
        ]

        def advance_or_fail(condition: Value, state: str) -> None:
            with m.If(condition):
                m.next = state
            with m.Else():
                m.next = "FAILED"

        with m.FSM(domain="store") as fsm:
            with m.State("FINGERPRINT"), m.If(valid):
                advance_or_fail(word == compute_fingerprint(config), "HEADER")
            with m.State("HEADER"), m.If(valid):
                m.d.store += [record.eq(next_header.record), row_count.eq(next_header.rows)]
                m.d.store += [store.unit.eq(next_header.unit), store.row.eq(0)]
                row_count_valid = Cat(
                    (next_header.record == code) & build_at_most(next_header.rows, limit)
                    for code, limit in zip(Record, get_max_row_counts(config), strict=False)
                ).any()
                unit_valid = build_at_most(next_header.unit, config.units - 1)
                in_range = row_count_valid & next_header.rows.any() & unit_valid
                if config.is_quantised:
                    in_range &= _is_legal_table(next_header, config)
                with m.If(next_header.record == Record.END):
                    advance_or_fail(last_sink_is_scores, "CRC")
                with m.Else():
                    advance_or_fail(in_range, "ROWS")
            with m.State("ROWS"):
                m.d.comb += row_word_valid.eq(valid)
                with m.If(word_done):
                    m.d.store += word_index.eq(word_index + 1)
                    with m.If(word_index + 1 == build_mux(record, row_word_counts)):
                        m.d.store += [word_index.eq(0), row_complete.eq(1)]
                with m.If(row_complete):
                    m.d.store += store.row.eq(store.row + 1)
                    with m.If(is_descriptor & ~is_legal_descriptor(layer, config)):
                        m.next = "FAILED"
                    with m.Elif(store.row + 1 == row_count):
                        m.next = "HEADER"
            with m.State("CRC"), m.If(valid):
                advance_or_fail(word == checksum.crc, "LOADED")
            with m.State("LOADED"), m.If(valid):
                m.next = "FAILED"
            with m.State("FAILED"):
                pass

        with m.If(self.store_frontend):
            m.d.store += self.polynomial.eq(store.data)
        with m.If(descriptor_complete):
            m.d.store += last_sink_is_scores.eq(layer.sink == Sink.SCORES)
            with m.If(store.row == 0):
                sizes = [layer.y.inputs, layer.x.inputs]
                if config.is_quantised and config.upsampling:
                    sizes = [size >> layer.upsample for size in sizes]
                m.d.store += self.input_shape.eq(Cat(layer.input.channels, *sizes))
        m.d.comb += [self.loaded.eq(fsm.ongoing("LOADED")), self.failed.eq(fsm.ongoing("FAILED"))]
        return m

    def _collect_row(self, m: Module, word: Value, valid: Value, word_index: Value) -> None:
        """Drive `store.data`. A row of one word needs no register but `word`."""
        row_data = self.store.data
        if len(row_data) <= WORD_BITS:
            m.d.comb += row_data.eq(word)
            return
        m.d.comb += row_data.eq(
            Cat(
                add_register(m, "store", f"row_word{k}", word, valid & (word_index == k))
                for k in range(ceil_div(len(row_data), WORD_BITS))
            )
        )


def _is_legal_table(header: data.View, config: Config) -> Value:
    """Return whether `header` is of no `ChannelTable`, or of one that has its rows."""
    fits = (
        (header.unit == table.value) & build_at_most(header.rows, depth)
        for table, depth in get_table_depths(config).items()
    )
    return Cat(header.record != Record.THRESHOLDS, *fits).any()


def is_legal_descriptor(layer: data.View, config: Config) -> Value:
    """Return whether every field is in range, which guarantees that the layer terminates."""
    channels, is_classifier = layer.output.channels, layer.sink == Sink.SCORES
    limits = [
        (layer.source, Source.FEATURE_FIFO.value),
        (layer.sink, Sink.SCORES.value),
        (layer.last_group, config.planes - 1),
        (layer.first_unit, config.units - 1),
        (layer.last_split, config.units - 1),
        (layer.words_per_channel, config.weight_depth),
    ]
    masks = [mask for mask in (layer.taps, layer.tile_word_mask) if len(mask)]
    weight_count = layer.words_per_channel
    if config.is_quantised:
        weight_count = Cat(weight_count, layer.extra_trits)
    nonzero_fields = [channels, weight_count, *masks]
    for feature_map in (layer.input, layer.output):
        limits += [(feature_map.packing, config.levels), (feature_map.base, config.map_depth - 1)]
    for axis in (layer.y, layer.x):
        distances = [axis.inputs, axis.outputs, axis.pitch, axis.pool_step, axis.tap_step]
        limits += [(field, config.extent) for field in distances]
        nonzero_fields += distances
    rules = [
        (layer.source != Source.FEATURE_FIFO) | build_at_most(layer.x.inputs, config.steps),
        ~is_classifier | build_at_most(channels, config.classes),
        is_classifier | build_at_most(channels, config.channels),
        ~(layer.pool_first & layer.gather),
        *(build_at_most(field, limit) for field, limit in limits),
        *(field.any() for field in nonzero_fields),
    ]
    if config.is_quantised:
        uses_fifo = (layer.source == Source.FEATURE_FIFO) | (layer.sink == Sink.FEATURE_FIFO)
        # An empty block writes a map, so a last layer with one would emit too few values.
        is_ternary_only = Cat(uses_fifo, layer.pool_first, layer.quiet & is_classifier).any()
        rules.append(~(is_quantised_layer(config, layer) & is_ternary_only))
    return Cat(rules).all()
