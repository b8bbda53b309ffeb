"""The serial engine with the quantised operators."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring

from ....target.descriptor import Sink
from ....target.quantised import is_quantised_layer
from ...domains import ENGINE
from ...lib.bits import add_pipeline, add_register, add_wire, build_mux
from ..engine import MIDDLE_STAGES, Engine
from .control import QuantisedControl
from .digit_generator import DigitGenerator
from .history import WindowHistory
from .map_memory import QuantisedMapMemory
from .requantiser import Requantiser
from .unit import QuantisedUnit
from .values import convert_trit, extend_sign
from .word_writer import WordWriter


class QuantisedEngine(Engine):
    """An `Engine`, with the same ports, whose sums can also pass through a requantiser.

    A micro-op stalls while the previous one has digits left. A sum's last micro-op also stalls
    until the requantiser has taken the previous block. `score` carries the last layer's values in
    raster order, and `trace.values` the other layers'.
    """

    _unit_class = QuantisedUnit

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        self._add_components(m, DigitGenerator, QuantisedMapMemory)
        m.submodules.serial_control = self._control = QuantisedControl(config)
        m.submodules.requantiser = self._requantiser = Requantiser(config)
        m.submodules.word_writer = self._word_writer = WordWriter(config)
        m.submodules.history = self._history = WindowHistory(config)
        layer, control = self._descriptors.layer, self._control
        is_quantised = add_wire(m, "is_quantised", is_quantised_layer(config, layer))
        stages = add_pipeline(m, ENGINE, self._address_generator.step, *MIDDLE_STAGES)
        in_flight = Cat(
            *(stage.valid for stage in stages), self._requantiser.busy, self._word_writer.busy
        )
        self._connect_descriptors(m)
        self._connect_sequencing(m, layer, in_flight)
        self._connect_reads(m, layer)
        self._connect_control(m, layer, stages[0])
        units = self._add_units(m, control.control)
        block_done: Value = control.block_done
        if config.runs_ternary:
            block_done |= self._connect_ternary_outputs(m, layer, stages, units, is_quantised)
        self._connect_requantiser(m, layer, units, is_quantised)
        with m.If(is_quantised):
            self._connect_outputs(m, layer)
        if config.counters:
            self._add_counters(m, layer, block_done, 1)
        loading = Cat(control.loading, control.control.update_result, self._descriptors.loading)
        if config.ram_ports == 1:
            loading = Cat(loading, self.store.weights, self.store.thresholds)
        m.d.comb += self.loading.eq(loading.any())
        return m

    def _connect_reads(self, m: Module, layer: data.View) -> None:
        digits, maps, generator = (
            self._window_generator,
            self._feature_maps,
            self._address_generator,
        )
        wiring.connect(m, digits.frames, wiring.flipped(self.frames))
        waits_for_requantiser = generator.step.last_partial & ~self._requantiser.ready
        source_valid = [1, maps.pixel_valid[0][0]]
        m.d.comb += [
            generator.stall.eq(digits.hold | waits_for_requantiser),
            digits.layer.eq(layer),
            digits.micro_op.eq(generator.micro_op),
            digits.step.eq(generator.step),
            digits.block.eq(generator.block),
            digits.tile_group.eq(self._sequencer.tile.group),
            digits.past_count.eq(self._history.past_count),
            digits.map_word.eq(maps.word),
            maps.layer.eq(layer),
            maps.request.eq(digits.map_request),
            maps.read_group.eq(digits.group),
            maps.read_age.eq(generator.micro_op.age),
            maps.reads_residual.eq(digits.reads_residual),
            maps.rotation.eq(self._history.rotation),
        ]
        if self._config.runs_ternary:
            fifo = self._feature_fifo
            source_valid.append(fifo.word_valid)
            m.d.comb += [
                fifo.layer.eq(layer),
                fifo.request.eq(digits.fifo_request),
                fifo.read_group.eq(digits.group),
                digits.fifo_word.eq(fifo.word),
            ]
        m.d.comb += digits.word_valid.eq(build_mux(layer.source, source_valid))

    def _connect_control(self, m: Module, layer: data.View, route: data.View) -> None:
        control, digits = self._control, self._window_generator
        last_cycle = Signal.like(route, name="route_last_cycle")
        m.d.comb += [
            last_cycle.eq(route),
            last_cycle.valid.eq((route.valid | digits.holding) & ~digits.hold),
        ]
        self._connect_serial_control(m, control, layer, last_cycle)
        # A short block could end before the previous word is complete, and so leave no cycle
        # without a read in which to write that word before its own replaces it.
        is_requantising = self._requantiser.busy | self._requantiser.position.valid
        m.d.comb += [
            control.layer_done.eq(self._sequencer.layer_done),
            control.continues.eq(digits.continues),
            control.is_nonzero.eq(digits.is_nonzero),
            self._address_generator.is_empty.eq(control.is_empty & ~is_requantising),
            digits.force.eq(control.force),
            digits.tap_lane.eq(control.tap_lane),
        ]

    def _connect_ternary_outputs(
        self,
        m: Module,
        layer: data.View,
        stages: list[data.View],
        units: list[QuantisedUnit],
        is_quantised: Value,
    ) -> Value:
        """Connect the outputs as `Engine` does, and return whether a ternary block is written."""
        block_done, block = self._add_write_stage(m, layer, *stages)
        block_done = add_wire(m, "ternary_block_done", block_done & ~is_quantised)
        self._connect_writes(m, layer, block_done, block)
        self._connect_trace(m)
        self._add_score_adder(m, units)
        trits = self._writer.write.word
        for value, plus, minus in zip(
            self._feature_maps.write_word, trits.plus, trits.minus, strict=True
        ):
            m.d.comb += value.eq(convert_trit(plus, minus))
        return block_done

    def _connect_requantiser(
        self, m: Module, layer: data.View, units: list[QuantisedUnit], is_quantised: Value
    ) -> None:
        sequencer, generator, digits = (
            self._sequencer,
            self._address_generator,
            self._window_generator,
        )
        requantiser, writer, table = self._requantiser, self._word_writer, self._requantiser.table
        is_last_layer = add_wire(m, "is_last_layer", layer.sink == Sink.SCORES)
        sum_ends = generator.step.valid & generator.step.last_partial
        block = add_register(m, ENGINE, "finished_block", generator.block.as_value(), sum_ends)
        if self._config.depthwise:
            m.d.comb += [
                unit.value.eq(value) for unit, value in zip(units, digits.values, strict=True)
            ]
        m.d.comb += [
            table.write.eq(self.store.thresholds),
            table.table.eq(self.store.unit),
            table.row.eq(self.store.row),
            table.data.eq(self.store.data),
            table.running.eq(sequencer.busy),
            table.tile_done.eq(sequencer.tile_done),
            table.channel_count.eq(sequencer.tile.channel_count),
            requantiser.layer.eq(layer),
            requantiser.has_past.eq(self._history.past_count.any()),
            requantiser.start.eq(self._control.block_done),
            requantiser.block.eq(block),
            requantiser.residuals.eq(digits.values),
            requantiser.sums.eq(Cat(unit.result for unit in units)),
            writer.position.eq(requantiser.position),
            writer.position.valid.eq(requantiser.position.valid & ~is_last_layer),
            writer.value.eq(requantiser.value),
            writer.ram_busy.eq(digits.map_request.rows),
            writer.empty.eq(self._control.block_empty),
            writer.empty_block.eq(block),
            self._history.window_done.eq(sequencer.layer_done & is_last_layer & is_quantised),
            self._history.window_skipped.eq(self.skip),
        ]

    def _connect_outputs(self, m: Module, layer: data.View) -> None:
        """Drive the map writes, `trace` and `score` for a quantised layer."""
        sequencer, writer, write = self._sequencer, self._word_writer, self._feature_maps.write
        position, trace, score = self._requantiser.position, self.trace, self.score
        m.d.comb += [
            write.valid.eq(writer.valid),
            write.group.eq(sequencer.tile.group),
            self._feature_maps.write_word.eq(writer.word),
            trace.valid.eq(writer.valid),
            trace.layer.eq(sequencer.layer_index),
            trace.channel.eq(sequencer.tile.first_channel),
            trace.count.eq(sequencer.tile.channel_count),
            trace.pixels.eq(0),
            trace.values.eq(Cat(extend_sign(value, ~layer.low[-1]) for value in writer.word)),
            score.valid.eq(position.valid & (layer.sink == Sink.SCORES)),
            score.last.eq(sequencer.layer_done),
            score.index.eq(sequencer.tile.first_channel + position.lane),
            score.value.eq(self._requantiser.value),
        ]
        for axis in "yx":
            m.d.comb += [
                write[axis].eq(writer.block[axis]),
                getattr(trace, axis).eq(writer.block[axis]),
                score[axis].eq(position.block[axis]),
            ]
