"""The requantiser, which all units share."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.quantised import STATE_FRACTION_BITS

from ....config import Config
from ....target.descriptor import descriptor_layout
from ....target.quantised import ChannelTable, get_limit_shape, get_scale_layout
from ...domains import ENGINE
from ...lib.bits import add_pipeline, add_register, add_wire, build_mux
from ..layouts import get_block_layout
from .state import StateUpdater
from .tables import TableMemory, get_table_port
from .values import get_values_layout


def get_position_layout(config: Config) -> data.StructLayout:
    """Return the layout of the position of one output value in its channel tile."""
    block = get_block_layout(config)
    return data.StructLayout({"valid": 1, "lane": range(config.units), "last": 1, "block": block})


class Requantiser(wiring.Component):
    """Converts a block's sums to output values, one channel a cycle, with one multiplier.

    A channel passes four stages: count, read, scale and clamp. In a state-space layer it first
    takes one more cycle for each state, in which the multiplier weights that state.

    Ports:
        layer     : In(descriptor)  The current layer.
        table     : In(table_port)  As in `TableMemory`. Its `lane` is unused.
        has_past  : In(1)           As in `StateUpdater`.
        start     : In(1)           Starts a block. Allowed from the cycle after `ready`.
        block     : In(block)       With `start`.
        residuals : In(values)      Two cycles after `start`.
        sums      : In(signed)[]    From three cycles after `start`, until two after the next.
        ready     : Out(1)          The count stage is free in the next cycle.
        busy      : Out(1)          A stage before the last is in use.
        position  : Out(position)   The output, in the last stage.
        value     : Out(signed)     Its value.
    """

    energy_block = "units"

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "table": In(get_table_port(config)),
                **dict.fromkeys(("has_past", "start"), In(1)),
                "block": In(get_block_layout(config)),
                "residuals": In(get_values_layout(config)),
                "sums": In(data.ArrayLayout(signed(config.sum_bits), config.units)),
                **dict.fromkeys(("ready", "busy"), Out(1)),
                "position": Out(get_position_layout(config)),
                "value": Out(get_limit_shape(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, layer = Module(), self._config, self.layer
        count = self._add_counters(m)
        read, scale = add_pipeline(m, ENGINE, count, "read", "scale")
        m.submodules.scales = scales = TableMemory(
            config, ChannelTable.SCALES, get_scale_layout(config)
        )
        self._connect_table(m, scales.port, read)
        m.d.comb += [
            scales.is_used.eq(1),
            scales.read.eq(read.valid & read.is_output),
            self.busy.eq(count.valid | read.valid | scale.valid),
        ]
        sum_ = add_wire(m, "sum", build_mux(scale.lane, list(self.sums)))
        factors: tuple[Value, Value] = sum_, scales.row.multiplier
        addend = scales.row.bias + self._add_residual(m, read, scale)
        scaled = Signal(self._get_scaled_shape(), reset_less=True)
        if config.states:
            state, weight = self._add_state_updater(m, read, scale, sum_)
            state_sum = scaled[STATE_FRACTION_BITS:][: self._count_state_sum_bits()].as_signed()
            factors = (
                Mux(scale.is_output, Mux(layer.has_state, state_sum, sum_), state),
                Mux(scale.is_output, scales.row.multiplier, weight),
            )
            addend = Mux(scale.is_output, addend, Mux(scale.state_index.any(), scaled, 0))
        product = add_wire(m, "multiplicand", factors[0]) * add_wire(m, "multiplier", factors[1])
        with m.If(scale.valid):
            m.d[ENGINE] += scaled.eq(add_wire(m, "addend", addend) + product)
            m.d[ENGINE] += [
                self.position[name].eq(scale[name]) for name in ("lane", "last", "block")
            ]
        m.d[ENGINE] += self.position.valid.eq(scale.valid & scale.is_output)

        shifted = add_wire(m, "shifted", scaled >> layer.shift)
        upper_bounded = Mux(shifted > layer.high, layer.high, shifted)
        m.d.comb += self.value.eq(Mux(shifted < layer.low, layer.low, upper_bounded))
        return m

    def _add_counters(self, m: Module) -> data.View:
        """Return the count stage: each state of each channel, and then its output."""
        config, state_count = self._config, self._config.states
        fields = {name: field.shape for name, field in get_position_layout(config)}
        count = Signal(
            data.StructLayout({**fields, "state_index": range(state_count + 1), "is_output": 1})
        )
        is_valid, lane = Signal(name="counting"), Signal.like(count.lane, name="lane")
        state_index = Signal.like(count.state_index, name="state_index")
        block = add_register(m, ENGINE, "held_block", self.block.as_value(), self.start)
        m.d.comb += [
            count.valid.eq(is_valid),
            count.lane.eq(lane),
            count.block.eq(block),
            count.state_index.eq(state_index),
            count.is_output.eq(~self.layer.has_state.any() | (state_index == state_count)),
            count.last.eq(count.is_output & (lane + 1 == self.table.channel_count)),
            self.ready.eq(~is_valid | count.last),
        ]
        m.d[ENGINE] += is_valid.eq(self.start | ~self.ready)
        with m.If(is_valid):
            m.d[ENGINE] += state_index.eq(Mux(count.is_output, 0, state_index + 1))
            m.d[ENGINE] += lane.eq(Mux(count.last, 0, lane + count.is_output))
        return count

    def _connect_table(self, m: Module, port: wiring.PureInterface, read: data.View) -> None:
        wiring.connect(m, wiring.flipped(self.table), port)
        m.d.comb += port.lane.eq(read.lane)

    def _add_residual(self, m: Module, read: data.View, scale: data.View) -> Value | int:
        """Return the scaled residual of the channel in the scale stage."""
        config, residual = self._config, self.layer.residual
        if not config.residual_bits:
            return 0
        arrives = read.valid & residual.enabled & ~Cat(read.lane, read.state_index).any()
        arrives, width = add_wire(m, "residuals_arrive", arrives), config.activation_bits + 1
        values = [
            add_register(m, ENGINE, f"residual{lane}", value[:width].as_signed(), arrives)
            for lane, value in enumerate(self.residuals)
        ]
        value = add_wire(m, "residual", Mux(residual.enabled, build_mux(scale.lane, values), 0))
        return add_wire(m, "scaled_residual", value * residual.multiplier)

    def _add_state_updater(
        self, m: Module, read: data.View, scale: data.View, value: Value
    ) -> tuple[Value, Value]:
        """Return the new state in the scale stage, and its weight."""
        m.submodules.states = updater = StateUpdater(self._config)
        self._connect_table(m, updater.table, read)
        m.d.comb += [
            updater.layer.eq(self.layer),
            updater.has_past.eq(self.has_past),
            updater.read.eq(read.valid & ~read.is_output & (read.state_index == 0)),
            updater.update.eq(scale.valid & ~scale.is_output),
            updater.index.eq(scale.state_index),
            updater.value.eq(value),
        ]
        return updater.state, updater.weight

    def _count_state_sum_bits(self) -> int:
        """Return the width of a weighted sum of states, without its fraction."""
        config = self._config
        product_bits = config.state_bits + config.state_weight_bits
        return product_bits + (config.states - 1).bit_length() - STATE_FRACTION_BITS

    def _get_scaled_shape(self) -> signed:
        """Return a shape that holds a product, a bias and a residual's product together."""
        config = self._config
        widths = [config.sum_bits + config.multiplier_bits, config.bias_bits]
        if config.residual_bits:
            widths.append(config.activation_bits + 1 + config.residual_bits)
        if config.states:
            extra_bits = max(config.multiplier_bits, STATE_FRACTION_BITS)
            widths.append(self._count_state_sum_bits() + extra_bits)
        return signed(max(widths) + 2)
