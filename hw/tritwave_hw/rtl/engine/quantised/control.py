"""The control of the units in a core with quantised operators."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....target.descriptor import Sink
from ....target.quantised import is_quantised_layer
from ...domains import ENGINE
from ...lib.bits import add_modulo, add_pipeline, add_wire
from ..serial_control import SerialControl


class QuantisedControl(SerialControl):
    """Adds the control of digits, of depthwise weights, and of the units' result registers.

    `step.valid` is high in a word's last cycle in the route stage, and `operands_valid` for each of
    its digits. A quantised sum ends with a micro-op that moves it to the result register.

    Ports beyond those of `SerialControl`:
        layer_done  : In(1)       The last cycle of a layer.
        continues   : In(1)       As in `DigitGenerator`.
        is_nonzero  : In(1)       As in `DigitGenerator`.
        force       : Out(1)      As in `DigitGenerator`.
        tap_lane    : Out(range)  As in `DigitGenerator`.
        is_empty    : Out(1)      With `config.skip_empty`: the block has read only zeros so far.
        block_done  : Out(1)      Route stage: the results hold a block from three cycles later.
        block_empty : Out(1)      Instead of `block_done`: the block's outputs are all zero.
    """

    def _get_members(self) -> dict[str, wiring.Member]:
        return {
            **dict.fromkeys(("layer_done", "continues", "is_nonzero"), In(1)),
            **dict.fromkeys(("force", "is_empty", "block_done", "block_empty"), Out(1)),
            "tap_lane": Out(range(self._config.units)),
        }

    def elaborate(self, platform: object) -> Module:
        m = super().elaborate(platform)
        self._control_digits(m)
        self._control_results(m)
        return m

    def _is_threshold(self) -> Value:
        return super()._is_threshold() & ~is_quantised_layer(self._config, self.layer)

    def _control_digits(self, m: Module) -> None:
        config, layer, step, control = self._config, self.layer, self.step, self.control
        # A sum is tripled before each further digit of the weights, also if that word is zero.
        triples = add_wire(m, "triples", step.next_weight_digit.any() & self._has_sum)
        reads_scores = (layer.sink == Sink.SCORES) & ~is_quantised_layer(config, layer)
        digit = Signal(data.StructLayout({"valid": 1, "continues": 1, "is_last": 1, "triples": 1}))
        m.d.comb += [
            self.force.eq(triples | reads_scores),
            digit.valid.eq(self.operands_valid),
            digit.continues.eq(self.continues),
            digit.is_last.eq(step.valid),
            digit.triples.eq(triples),
        ]
        multiply, accumulate = add_pipeline(m, ENGINE, digit, "multiply_digit", "accumulate_digit")
        m.d.comb += [
            control.depthwise.eq(layer.depthwise),
            control.triple_partial.eq(multiply.continues),
            control.triple_accumulator.eq(accumulate.triples),
            control.update_accumulator.eq(accumulate.valid & accumulate.is_last),
        ]

    def _control_results(self, m: Module) -> None:
        config, layer, step, control = self._config, self.layer, self.step, self.control
        sum_done = step.valid & step.last_partial & is_quantised_layer(config, layer)
        sum_done = add_wire(m, "sum_done", sum_done)
        block_ends = add_wire(m, "block_ends", sum_done & step.last_pool)
        if config.skip_empty:
            has_input = Signal()
            m.d[ENGINE] += has_input.eq(~self.is_empty & ~block_ends)
            m.d.comb += self.is_empty.eq(~has_input & ~self.is_nonzero)
            m.d.comb += self.block_empty.eq(block_ends & layer.quiet & ~has_input)
        result = Signal(data.StructLayout({"valid": 1, "has_sum": 1, "is_first": 1}))
        m.d.comb += [
            self.block_done.eq(block_ends & ~self.block_empty),
            result.valid.eq(sum_done & ~self.block_empty),
            result.has_sum.eq(self._has_sum),
            result.is_first.eq(step.first_pool),
        ]
        _, accumulate = add_pipeline(m, ENGINE, result, "multiply_result", "accumulate_result")
        m.d.comb += [
            control.update_result.eq(accumulate.valid),
            control.has_sum.eq(accumulate.has_sum),
            control.first_result.eq(accumulate.is_first),
            control.average.eq(layer.average),
        ]

    def _add_word_boundaries(self, m: Module) -> tuple[Value, Value]:
        """A depthwise layer's weights are consecutive trits, across words and channel tiles."""
        word_done, word_count = super()._add_word_boundaries(m)
        if not self._config.depthwise:
            return word_done, word_count
        layer, step, lane, lane_count = self.layer, self.step, self.tap_lane, self._config.units
        first_lane = Signal.like(lane, name="first_lane")
        end_lane = add_wire(m, "end_lane", first_lane + layer.extra_trits)
        next_first_lane = add_modulo(m, "next_first_lane", end_lane, lane_count)
        with m.If(self.tile_done):
            m.d[ENGINE] += first_lane.eq(Mux(self.layer_done, 0, next_first_lane))
        is_last_lane = add_wire(m, "is_last_lane", lane == lane_count - 1)
        with m.If(self.tile_start | step.valid & step.last_partial):
            m.d[ENGINE] += lane.eq(first_lane)
        with m.Elif(step.valid & layer.depthwise):
            m.d[ENGINE] += lane.eq(Mux(is_last_lane, 0, lane + 1))
        # The next layer starts with a new word.
        carry = (end_lane >= lane_count) + (self.layer_done & next_first_lane.any())
        return word_done & (~layer.depthwise | is_last_lane | step.last_partial), word_count + carry
