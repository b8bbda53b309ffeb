"""The engine's top level, which connects its components as one pipeline."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import Sink, Source
from ..domains import ENGINE
from ..lib.bits import SIGNS, add_pipeline, add_register, add_wire, build_mux, get_trit_layout
from ..lib.layouts import get_frame_port_signature, get_occupancy_signature
from .address_generator import AddressGenerator
from .counters import LayerCounters, get_counts_layout
from .descriptor_memory import DescriptorMemory
from .feature_fifo import FeatureFifo
from .feature_map_memory import FeatureMapMemory
from .layouts import get_channel_tile_layout
from .loader import store_port
from .output_writer import OutputWriter
from .raster_scanner import RasterScanner
from .scanner import Scanner
from .sequencer import Sequencer
from .serial_control import SerialControl
from .unit import Unit, get_control_layout
from .window_generator import SlidingWindowGenerator

MIDDLE_STAGES = ("route", "multiply", "accumulate")


def get_score_layout(config: Config) -> data.StructLayout:
    """Return the layout of one of the last layer's values. `index` is its class or channel."""
    index, value = range(config.classes + 1), signed(config.score_bits)
    pixel = dict.fromkeys("yx" if config.is_quantised else "", range(config.extent + 1))
    return data.StructLayout({"valid": 1, "last": 1, "index": index, "value": value, **pixel})


def get_trace_signature(config: Config) -> wiring.Signature:
    """Return the signature of a write: `count` channels of a pixel, and of the next if `pair`.

    A quantised layer's channels are in `values`, and a ternary layer's in `pixels`.
    """
    values = data.ArrayLayout(signed(config.activation_bits + 1), config.units)
    tile, coordinate = get_channel_tile_layout(config), range(config.extent + 1)
    return wiring.Signature(
        {
            "valid": Out(1),
            "layer": Out(range(config.layers + 1)),
            "y": Out(coordinate),
            "x": Out(coordinate),
            "pair": Out(1),
            "channel": Out(tile["first_channel"].shape),
            "count": Out(tile["channel_count"].shape),
            "pixels": Out(data.ArrayLayout(get_trit_layout(config.units), 2)),
            **({"values": Out(values)} if config.is_quantised else {}),
        }
    )


class Engine(wiring.Component):
    """Runs the loaded network on one window of frames.

    A micro-op passes five stages (read, route, multiply, accumulate, write), and one can start in
    every cycle. Only its start can stall, and the pipeline drains after each channel tile. A write
    to a RAM that cannot also be read waits for the next cycle without a read.

    The domain `engine` must run from `start` until `busy` falls, `load` while `loading` is high,
    and `store` during writes on `store`.

    Ports:
        store     : In(store_port)   Writes descriptors, weights and thresholds.
        start     : In(1)            Starts an inference. Allowed only while `busy` is low.
        skip      : In(1)            In the cycle after `start`: run no layer. Later inferences
                                     read this one's outputs as zero.
        busy      : Out(1)           An inference is running.
        loading   : Out(1)           The domain `load` must run.
        release   : Out(1)           The inference no longer reads `frames`.
        frames    : Out(frame_port)  Reads the first layer's input.
        occupancy : Out(occupancy)   The non-empty rows and columns of that input.
        score     : Out(score)       One class score in each cycle with `valid`, from index 0 up.
        counts    : Out(counts)      The cycles and skipped pixels of each layer's last run.
        trace     : Out(trace_port)  Every write of a layer's output.
    """

    energy_block = "sequencing"
    _unit_class = Unit

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "store": In(store_port(config)),
                "start": In(1),
                "skip": In(1),
                "busy": Out(1),
                "loading": Out(1),
                "release": Out(1),
                "frames": Out(get_frame_port_signature(config)),
                "occupancy": Out(get_occupancy_signature(config)),
                "score": Out(get_score_layout(config)),
                "counts": Out(get_counts_layout(config)),
                "trace": Out(get_trace_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        self._add_components(m, SlidingWindowGenerator, FeatureMapMemory)
        layer, step = self._descriptors.layer, self._address_generator.step
        route, multiply, accumulate = add_pipeline(m, ENGINE, step, *MIDDLE_STAGES)
        self._connect_descriptors(m)
        self._connect_sequencing(m, layer, Cat(route.valid, multiply.valid, accumulate.valid))
        self._connect_reads(m, layer)
        block_done, block = self._add_write_stage(m, layer, route, multiply, accumulate)
        self._connect_writes(m, layer, block_done, block)
        if config.counters:
            self._add_counters(m, layer, block_done, 1 + self._writer.second_valid)
        self._connect_trace(m)
        if config.is_serial:
            control, loading = self._add_serial_control(m, layer, route)
        else:
            control, loading = self._add_parallel_control(m, layer, multiply, accumulate)
        if config.ram_ports == 1:
            loading |= self.store.weights | self.store.thresholds
        m.d.comb += self.loading.eq(loading | self._descriptors.loading)
        self._add_score_adder(m, self._add_units(m, control))
        return m

    def _add_components(
        self, m: Module, generator_class: type[wiring.Component], map_class: type[FeatureMapMemory]
    ) -> None:
        config = self._config
        scanner_class = RasterScanner if config.is_serial else Scanner
        m.submodules.descriptors = self._descriptors = DescriptorMemory(config)
        m.submodules.sequencer = self._sequencer = Sequencer(config)
        m.submodules.scanner = self._scanner = scanner_class(config)
        m.submodules.address_generator = self._address_generator = AddressGenerator(config)
        m.submodules.window_generator = self._window_generator = generator_class(config)
        m.submodules.feature_maps = self._feature_maps = map_class(config)
        if config.runs_ternary:
            m.submodules.feature_fifo = self._feature_fifo = FeatureFifo(config)
            m.submodules.writer = self._writer = OutputWriter(config)

    def _connect_descriptors(self, m: Module) -> None:
        descriptors, sequencer = self._descriptors, self._sequencer
        wiring.connect(m, wiring.flipped(self.store), descriptors.store)
        m.d.comb += [
            descriptors.read.eq(sequencer.descriptor_read),
            descriptors.address.eq(sequencer.descriptor_address),
            descriptors.layer_index.eq(sequencer.layer_index),
            descriptors.running.eq(sequencer.busy),
            sequencer.layer_pending.eq(descriptors.pending),
        ]

    def _connect_sequencing(self, m: Module, layer: data.View, stage_valid: Value) -> None:
        sequencer, scanner, generator = self._sequencer, self._scanner, self._address_generator
        in_flight = add_wire(m, "in_flight", Cat(scanner.busy, generator.busy, stage_valid))
        first_layer_done = sequencer.layer_done & (sequencer.layer_index == 0)
        fifo = self._feature_fifo if self._config.runs_ternary else None
        wiring.connect(m, scanner.blocks, generator.blocks)
        m.d.comb += [
            *(component.layer.eq(layer) for component in (sequencer, scanner, generator)),
            sequencer.start.eq(self.start),
            sequencer.skip.eq(self.skip),
            sequencer.drained.eq(~in_flight.any()),
            sequencer.window_count.eq(fifo.push_count if fifo else 1),
            scanner.start.eq(sequencer.tile_start),
            generator.start.eq(sequencer.tile_start),
            generator.blocks_pending.eq(scanner.busy),
            generator.split_index.eq(sequencer.split_index),
            self._feature_maps.layer_index.eq(sequencer.layer_index),
            self._feature_maps.layer_done.eq(sequencer.layer_done),
            self._feature_maps.layer_skipped.eq(sequencer.layer_skipped),
            self._feature_maps.window_start.eq(self.start),
            self._feature_maps.window_skipped.eq(self.skip),
            *([fifo.push.eq(self.start)] if fifo else []),
            self.busy.eq(sequencer.busy),
            self.release.eq(self.skip | add_wire(m, "first_layer_done", first_layer_done)),
        ]

    def _connect_reads(self, m: Module, layer: data.View) -> None:
        generator, maps, fifo = self._window_generator, self._feature_maps, self._feature_fifo
        micro_op = self._address_generator.micro_op
        if isinstance(scanner := self._scanner, Scanner):
            m.d.comb += self._address_generator.pool_position.eq(scanner.pool_position)
            wiring.connect(m, scanner.lower_occupancy, maps.lower_occupancy)
            reads_frames = add_wire(m, "reads_frames", layer.source == Source.FRAMES)
            for used, source in ((reads_frames, self.occupancy), (~reads_frames, maps.occupancy)):
                with m.If(used):
                    m.d.comb += source.band.eq(scanner.occupancy.band)
                    m.d.comb += scanner.occupancy.rows.eq(source.rows)
                    m.d.comb += scanner.occupancy.columns.eq(source.columns)
        wiring.connect(m, generator.frames, wiring.flipped(self.frames))
        m.d.comb += [
            *(component.layer.eq(layer) for component in (generator, maps, fifo)),
            generator.micro_op.eq(micro_op),
            maps.request.eq(generator.map_request),
            maps.read_group.eq(micro_op.group),
            *(port.eq(row) for port, row in zip(generator.map_rows, maps.rows, strict=True)),
            generator.map_pixel_valid.eq(maps.pixel_valid),
            fifo.request.eq(generator.fifo_request),
            fifo.read_group.eq(micro_op.group),
            generator.fifo_word.eq(fifo.word),
            generator.fifo_word_valid.eq(fifo.word_valid),
        ]

    def _add_write_stage(
        self, m: Module, layer: data.View, *stages: data.View
    ) -> tuple[Value, Value]:
        """Return whether the units' outputs are written in this cycle, and their block."""
        config, generator = self._config, self._address_generator
        block, is_last = generator.block, {}
        for name, step in zip(("read", *MIDDLE_STAGES), (generator.step, *stages), strict=True):
            is_last[name] = step.valid & step.last_partial & step.last_pool
            # A serial core's blocks are so long that only one at a time awaits its write.
            if name == "read" or not config.is_serial:
                block = add_register(m, ENGINE, f"block_after_{name}", block, is_last[name])
        has_result, must_wait = Signal(), Const(0)
        if config.is_serial or config.ram_ports == 1:
            shares_ram = (layer.source == Source.MAP) & (layer.sink == Sink.MAP)
            must_wait = add_wire(m, "write_must_wait", shares_ram & generator.micro_op.valid)
        m.d[ENGINE] += has_result.eq(is_last["accumulate"] | has_result & must_wait)
        return add_wire(m, "block_done", has_result & ~must_wait), block

    def _connect_writes(self, m: Module, layer: data.View, block_done: Value, block: Value) -> None:
        sequencer, writer = self._sequencer, self._writer
        for sink, memory in (
            (Sink.MAP, self._feature_maps),
            (Sink.FEATURE_FIFO, self._feature_fifo),
        ):
            m.d.comb += memory.write.eq(writer.write)
            m.d.comb += memory.write.valid.eq(block_done & (layer.sink == sink))
        m.d.comb += [
            writer.layer.eq(layer),
            writer.tile.eq(sequencer.tile),
            writer.valid.eq(block_done & (layer.sink != Sink.SCORES)),
            writer.block.eq(block),
        ]

    def _add_counters(
        self, m: Module, layer: data.View, block_done: Value, block_pixels: Value | int
    ) -> None:
        sequencer = self._sequencer
        m.submodules.counters = counters = LayerCounters(self._config)
        is_first_tile = (sequencer.tile.first_channel == 0) & (sequencer.split_index == 0)
        is_first_tile = add_wire(m, "is_first_tile", is_first_tile)
        m.d.comb += [
            counters.layer.eq(layer),
            counters.layer_index.eq(sequencer.layer_index),
            counters.busy.eq(sequencer.busy),
            counters.layer_done.eq(sequencer.layer_done),
            counters.pixels_written.eq(Mux(block_done & is_first_tile, block_pixels, 0)),
            self.counts.eq(counters.counts),
        ]

    def _connect_trace(self, m: Module) -> None:
        sequencer, writer = self._sequencer, self._writer
        m.d.comb += [
            self.trace.valid.eq(writer.valid),
            self.trace.layer.eq(sequencer.layer_index),
            self.trace.y.eq(writer.write.y),
            self.trace.x.eq(writer.write.x),
            self.trace.pair.eq(writer.second_valid),
            self.trace.channel.eq(sequencer.tile.first_channel),
            self.trace.count.eq(sequencer.tile.channel_count),
            self.trace.pixels.eq(Cat(writer.pixels)),
        ]

    def _add_serial_control(
        self, m: Module, layer: data.View, route: data.View
    ) -> tuple[data.View, Value]:
        """Return the units' control signals, and whether they need the domain `load`."""
        m.submodules.serial_control = control = SerialControl(self._config)
        self._connect_serial_control(m, control, layer, route)
        return control.control, control.loading

    def _connect_serial_control(
        self, m: Module, control: SerialControl, layer: data.View, route: data.View
    ) -> None:
        m.d.comb += [
            control.layer.eq(layer),
            control.running.eq(self._sequencer.busy),
            control.store_row.eq(self.store.row),
            control.tile_start.eq(self._sequencer.tile_start),
            control.tile_done.eq(self._sequencer.tile_done),
            control.step.eq(route),
            control.operands_valid.eq(self._window_generator.operands_valid),
        ]

    def _add_parallel_control(
        self, m: Module, layer: data.View, multiply: data.View, step: data.View
    ) -> tuple[data.View, Value]:
        """Do as `_add_serial_control`, for 3 x 3 patches. `step` is in the accumulate stage."""
        sequencer, generator = self._sequencer, self._address_generator
        control = Signal(get_control_layout(self._config), name="array_control")
        has_thresholds = add_wire(m, "has_thresholds", ~(layer.sink == Sink.SCORES))
        sum_done = step.valid & step.last_partial & (step.last_pool | layer.max_pool)
        sum_done = add_wire(m, "sum_done", sum_done & has_thresholds)
        tile_started = add_register(m, ENGINE, "tile_started", sequencer.tile_start, 1)
        route_weight_load = Signal.like(generator.weight_load)
        m.d[ENGINE] += route_weight_load.eq(generator.weight_load)
        m.d.comb += [
            control.reset_weight_base.eq(~sequencer.busy),
            control.advance_weight_base.eq(sequencer.tile_done),
            control.tile_weight_words.eq(layer.words_per_channel),
            control.read_thresholds.eq(tile_started & has_thresholds),
            control.threshold_row.eq(sequencer.threshold_row),
            control.max_levels.eq(layer.max_levels),
            control.dual_output.eq(layer.dual_output),
            control.read_weights.eq(generator.weight_load.any()),
            control.weight_offset.eq(generator.weight_offset),
            control.weight_load.eq(route_weight_load),
            control.multiply.eq(multiply.valid),
            control.accumulator_index.eq(step.accumulator_index),
            control.first_partial.eq(step.first_partial),
            control.update_accumulator.eq(step.valid & ~sum_done),
            control.first_pool.eq(step.first_pool),
            *(control[f"update_{sign}"].eq(sum_done) for sign in SIGNS),
            control.includes_zero.eq(step.includes_zero),
            control.update_output.eq(sum_done & step.last_pool),
        ]
        loading = control.read_weights | route_weight_load.any()
        if self._config.ram_ports == 1:
            loading |= control.read_thresholds
        return control, loading

    def _add_units(self, m: Module, control: data.View) -> list[Unit]:
        units = [self._unit_class(self._config) for _ in range(self._config.units)]
        for index, unit in enumerate(units):
            m.submodules[f"unit{index}"] = unit
            selected = add_wire(m, f"store_to_unit{index}", self.store.unit == index)
            m.d.comb += [
                unit.store.row.eq(self.store.row),
                unit.store.data.eq(self.store.data),
                unit.store_weights.eq(self.store.weights & selected),
                unit.store_thresholds.eq(self.store.thresholds & selected),
                unit.control.eq(control),
                unit.active.eq(self._sequencer.active_units[index]),
                unit.operands.eq(self._window_generator.operands),
            ]
        for pixel, port in enumerate(
            self._writer.unit_outputs if self._config.runs_ternary else ()
        ):
            for sign in SIGNS:
                m.d.comb += port[sign].eq(Cat(unit.outputs[sign][pixel] for unit in units))
        return units

    def _add_score_adder(self, m: Module, units: list[Unit]) -> None:
        """Drive `score` with the sum of the accumulators of each class's splits."""
        sequencer = self._sequencer
        score = build_mux(sequencer.score_unit, [unit.score for unit in units])
        score = add_wire(m, "selected_score", score)
        if len(sequencer.split_index):
            partial_score = Signal.like(self.score.value, name="partial_score")
            with m.If(sequencer.score_partial | sequencer.score_valid):
                m.d[ENGINE] += partial_score.eq(Mux(sequencer.score_partial, self.score.value, 0))
            score += partial_score
        m.d.comb += [
            self.score.valid.eq(sequencer.score_valid),
            self.score.last.eq(sequencer.layer_done),
            self.score.index.eq(sequencer.score_class),
            self.score.value.eq(score),
        ]
