"""The processing element of a core with quantised operators."""

from amaranth import Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....target.quantised import count_value_digits, get_value_shape
from ...domains import LOAD
from ...lib.bits import add_wire
from ..unit import Unit


class QuantisedUnit(Unit):
    """Combines the digits of operands and of weights by Horner's rule, and pools whole sums.

    The partial sum combines the digits of one word, which share one read of weights. The
    accumulator combines the digits of the weights. In a depthwise layer, the operands select one
    weight, which multiplies `value`. A result register holds a finished sum for the requantiser
    while the next one accumulates.

    Ports beyond those of `Unit`:
        value  : In(signed)   This unit's channel of the input, with `control.multiply`.
        result : Out(signed)  The pooled sum, from the cycle after `control.update_result`.
    """

    def _get_members(self) -> dict[str, wiring.Member]:
        config = self._config
        value = {"value": In(get_value_shape(config))} if config.depthwise else {}
        return {**value, "result": Out(signed(config.sum_bits))}

    def build(self) -> Module:
        m, config, control = super().build(), self._config, self.control
        result = Signal.like(self.result, name="pooled_sum", reset_less=True)
        total = add_wire(m, "finished_sum", Mux(control.has_sum, self._accumulator, 0))
        replaces: Value = control.update_result & self.active
        if config.pooling:
            previous = add_wire(m, "previous_result", Mux(control.first_result, 0, result))
            replaces &= control.first_result | control.average | (total > result)
            total = total + Mux(control.average, previous, 0)
        with m.If(replaces):
            m.d[LOAD] += result.eq(total)
        m.d.comb += self.result.eq(result)
        return m

    def _add_product(self, m: Module, word: Value) -> Value:
        config, control, product = self._config, self.control, super()._add_product(m, word)
        if config.depthwise:
            scaled = Mux(product[0], Mux(product[-1], -self.value, self.value), 0)
            scaled = add_wire(m, "depthwise_product", scaled)
            product = add_wire(m, "product", Mux(control.depthwise, scaled, product))
        limit = config.units * 3 ** count_value_digits(config) // 2
        width = min(Shape.cast(range(-limit, limit + 1)).width, config.sum_bits)
        self._higher_digits = Signal(signed(width), name="higher_digits")
        word_sum = Signal(signed(width))
        m.d.comb += word_sum.eq(_triple(self._higher_digits) + product)
        return word_sum

    def _get_previous_sum(self, m: Module, accumulator: Value, partial_sum: Value) -> Value:
        control = self.control
        m.d.comb += self._higher_digits.eq(Mux(control.triple_partial, partial_sum, 0))
        if self._config.weight_digits == 1:
            return accumulator
        accumulator = add_wire(m, "selected_accumulator", accumulator)
        return accumulator + Mux(control.triple_accumulator, accumulator << 1, 0)


def _triple(value: Value) -> Value:
    return value + value.shift_left(1)
