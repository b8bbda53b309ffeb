"""The state machine that iterates over a network's layers and their channel tiles."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import Sink, Source, descriptor_layout
from ...target.quantised import is_quantised_layer
from ..domains import ENGINE
from ..lib.bits import add_modulo, add_wire, build_thermometer_code
from .layouts import get_channel_tile_layout


class Sequencer(wiring.Component):
    """Starts each channel tile of each layer, and waits for the pipeline to drain after each.

    It ends after the classifier, whose accumulators it reads out one a cycle, or before a layer
    whose input needs more than `window_count` windows. A quantised network's last layer needs no
    read-out, because the requantiser emits its values.

    Ports:
        start              : In(1)              Starts an inference. Ignored while `busy`.
        skip               : In(1)              In the cycle after `start`: run no channel tile.
        busy               : Out(1)             An inference is running.
        descriptor_read    : Out(1)             Reads the descriptor at `descriptor_address`.
        descriptor_address : Out(range)         The index of the next layer.
        layer              : In(descriptor)     Follows `descriptor_read` by a cycle, and holds.
        layer_pending      : In(1)              `layer` takes more cycles to arrive.
        layer_index        : Out(range)         The index of `layer`.
        window_count       : In(range)          The number of inferences started, saturating.
        drained            : In(1)              The pipeline has no micro-op left.
        tile_start         : Out(1)             A channel tile, or one split of it, starts.
        tile_done          : Out(1)             The last cycle of a channel tile.
        layer_done         : Out(1)             The last cycle of a layer.
        layer_skipped      : Out(1)             After `skip`, a cycle a layer, with past maps only.
        tile               : Out(channel_tile)  Valid from the cycle after `tile_start`.
        active_units       : Out(units)         The mask of the units that compute `tile`.
        threshold_row      : Out(range)         The address of the thresholds of `tile`.
        split_index        : Out(range)         The current section of a split classifier, or 0.
        score_unit         : Out(range)         The unit whose accumulator is read out.
        score_class        : Out(range)         The class that it belongs to.
        score_partial      : Out(1)             More accumulators of this class follow.
        score_valid        : Out(1)             It is the last accumulator of this class.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "skip": In(1),
                "busy": Out(1),
                "descriptor_read": Out(1),
                "descriptor_address": Out(range(config.layers + 1)),
                "layer": In(descriptor_layout(config)),
                "layer_pending": In(1),
                "layer_index": Out(range(config.layers + 1)),
                "window_count": In(range(config.steps + config.past_windows + 1)),
                "drained": In(1),
                "tile_start": Out(1),
                "tile_done": Out(1),
                "layer_done": Out(1),
                "layer_skipped": Out(1),
                "tile": Out(get_channel_tile_layout(config)),
                "active_units": Out(config.units),
                "threshold_row": Out(range(config.threshold_depth + 1)),
                "split_index": Out(descriptor_layout(config)["last_split"].shape),
                "score_unit": Out(range(config.units + 1)),
                "score_class": Out(range(config.classes + 1)),
                "score_partial": Out(1),
                "score_valid": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, layer, tile = Module(), self._config, self.layer, self.tile
        first_unit, channel_count, unit_mask = self._plan_tile(m)
        end_channel = add_wire(m, "end_channel", tile.first_channel + tile.channel_count)
        end_unit = add_modulo(m, "end_unit", tile.first_unit + tile.channel_count, config.units)
        is_classifier = add_wire(m, "is_classifier", layer.sink == Sink.SCORES)
        reads_out: Value = is_classifier  # the scores are the units' accumulators
        if config.is_quantised:
            reads_out = add_wire(m, "reads_out", reads_out & ~is_quantised_layer(config, layer))
        vector_count = Mux(layer.source == Source.FEATURE_FIFO, layer.x.inputs, 1)
        warming_up = add_wire(
            m, "warming_up", self.window_count < vector_count + layer.warm_up_count
        )
        next_index = add_wire(m, "next_index", self.layer_index + 1)
        class_first_unit = Signal.like(self.score_unit)  # of the class that is being read out

        with m.FSM(domain=ENGINE) as fsm:
            with m.State("IDLE"):
                m.d.comb += [self.descriptor_read.eq(self.start), self.descriptor_address.eq(0)]
                with m.If(self.start):
                    m.d[ENGINE] += [self.layer_index.eq(0), self.threshold_row.eq(0)]
                    m.d[ENGINE] += self.score_class.eq(0)
                    m.next = "START_TILE"
            with m.State("START_TILE"):
                with m.If(self.skip):
                    m.next = "SKIP" if config.taps > 1 else "IDLE"
                with m.Elif(~self.layer_pending & warming_up):
                    m.next = "IDLE"
                with m.Elif(~self.layer_pending):
                    m.d.comb += self.tile_start.eq(1)
                    m.d[ENGINE] += [
                        tile.first_unit.eq(first_unit),
                        tile.channel_count.eq(channel_count),
                        self.active_units.eq(unit_mask),
                    ]
                    with m.If(self.split_index == 0):
                        m.d[ENGINE] += class_first_unit.eq(first_unit)
                        m.d[ENGINE] += self.score_unit.eq(first_unit)
                    m.next = "RUN"
            with m.State("RUN"):
                with m.If(self.drained & reads_out & (self.split_index < layer.last_split)):
                    m.d[ENGINE] += self.split_index.eq(self.split_index + 1)
                    m.d[ENGINE] += tile.first_unit.eq(end_unit)
                    m.next = "START_TILE"
                with m.Elif(self.drained & reads_out):
                    m.next = "SCORE"
                with m.Elif(self.drained):
                    m.d.comb += [self.tile_done.eq(1), self.descriptor_read.eq(self.layer_done)]
                    m.d.comb += self.descriptor_address.eq(next_index)
                    m.d[ENGINE] += self.threshold_row.eq(self.threshold_row + 1)
                    m.d[ENGINE] += self.layer_index.eq(self.layer_index + self.layer_done)
                    m.next = "START_TILE"
                    if config.is_quantised:
                        with m.If(self.layer_done & is_classifier):
                            m.d.comb += self.descriptor_read.eq(0)
                            m.next = "IDLE"
            with m.State("SCORE"):
                self._read_out_scores(m, class_first_unit, end_channel)
                with m.If(self.layer_done):
                    m.next = "IDLE"
                with m.Elif(self.tile_done):
                    m.next = "START_TILE"
            if config.taps > 1:
                with m.State("SKIP"), m.If(~self.layer_pending):
                    m.d.comb += [self.layer_skipped.eq(1), self.descriptor_read.eq(~is_classifier)]
                    m.d.comb += self.descriptor_address.eq(next_index)
                    with m.If(is_classifier):
                        m.next = "IDLE"
                    with m.Else():
                        m.d[ENGINE] += self.layer_index.eq(self.descriptor_address)

        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        self._advance_tile(m, end_channel, end_unit)
        return m

    def _plan_tile(self, m: Module) -> tuple[Value, Value, Value]:
        """Return the first unit, the channel count and the unit mask of the tile to start."""
        config, layer, tile, unit_count = self._config, self.layer, self.tile, self._config.units
        is_first = add_wire(m, "is_first_tile", (tile.first_channel == 0) & (self.split_index == 0))
        first_unit = add_wire(m, "start_unit", Mux(is_first, layer.first_unit, tile.first_unit))
        word_channels = config.lanes - tile.first_grain * config.write_granularity
        word_channels = add_wire(m, "word_channels_left", word_channels)
        layer_channels = add_wire(
            m, "layer_channels_left", layer.output.channels - tile.first_channel
        )
        limit = add_wire(m, "channel_limit", _build_minimum(word_channels, unit_count))
        count = add_wire(m, "start_channel_count", _build_minimum(layer_channels, limit))
        mask = build_thermometer_code(count[: len(tile.channel_count)], unit_count) << first_unit
        mask = add_wire(m, "unit_mask_unwrapped", Cat(mask, Const(0, unit_count))[: 2 * unit_count])
        return first_unit, count, add_wire(m, "unit_mask", mask[:unit_count] | mask[unit_count:])

    def _advance_tile(self, m: Module, end_channel: Value, end_unit: Value) -> None:
        config, tile = self._config, self.tile
        end_grain = add_wire(
            m, "end_grain", tile.first_grain + config.units // config.write_granularity
        )
        is_last = add_wire(m, "is_last_tile", end_channel >= self.layer.output.channels)
        m.d.comb += self.layer_done.eq(self.tile_done & is_last)
        with m.If(self.layer_done):
            m.d[ENGINE] += tile.eq(0)
        with m.Elif(self.tile_done):
            m.d[ENGINE] += [tile.first_channel.eq(end_channel), tile.first_unit.eq(end_unit)]
            m.d[ENGINE] += tile.first_grain.eq(end_grain)
            with m.If(end_grain >= config.lanes // config.write_granularity):
                m.d[ENGINE] += [tile.first_grain.eq(0), tile.group.eq(tile.group + 1)]

    def _read_out_scores(self, m: Module, class_first_unit: Signal, end_channel: Value) -> None:
        """Select each split's unit for each class of the tile, one a cycle."""
        unit_count, split_stride = self._config.units, self.tile.channel_count
        next_class_unit = add_modulo(m, "next_class_unit", class_first_unit + 1, unit_count)
        next_split_unit = add_modulo(
            m, "next_split_unit", self.score_unit + split_stride, unit_count
        )
        with m.If(self.split_index.any()):
            m.d.comb += self.score_partial.eq(1)
            m.d[ENGINE] += self.split_index.eq(self.split_index - 1)
            m.d[ENGINE] += self.score_unit.eq(next_split_unit)
        with m.Else():
            m.d.comb += self.score_valid.eq(1)
            m.d.comb += self.tile_done.eq(self.score_class + 1 == end_channel)
            m.d[ENGINE] += [
                self.score_class.eq(self.score_class + 1),
                self.split_index.eq(Mux(self.tile_done, 0, self.layer.last_split)),
                class_first_unit.eq(next_class_unit),
                self.score_unit.eq(next_class_unit),
            ]


def _build_minimum(a: Value, b: Value | int) -> Value:
    return Mux(a < b, a, b)
