"""The control of a serial core's units, which omits the work on zero operands."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import descriptor_layout
from ..domains import ENGINE
from ..lib.bits import add_pipeline, add_wire, build_mux
from .layouts import get_sum_step_layout
from .unit import get_control_layout


class SerialControl(wiring.Component):
    """Executes a micro-op only if it can change a result, and reads its weights only then.

    An omitted micro-op still takes its cycle, but no unit is clocked and no weight is read. The
    thresholds of a sum without any operand are omitted too if `layer.quiet`, and give the trit 0.

    Ports:
        layer          : In(descriptor)  The current layer.
        running        : In(1)           An inference is running.
        store_row      : In(range)       The weight address while `running` is low, for writes.
        tile_start     : In(1)           A channel tile starts.
        tile_done      : In(1)           The last cycle of a channel tile.
        step           : In(sum_step)    The micro-op in the route stage.
        operands_valid : In(1)           It has operands for the units.
        control        : Out(control)    The units' control signals.
        loading        : Out(1)          The domain `load`, which clocks the units, must run.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                **dict.fromkeys(("running", "tile_start", "tile_done"), In(1)),
                "store_row": In(range(config.weight_depth + 1)),
                "step": In(get_sum_step_layout(config)),
                "operands_valid": In(1),
                "control": Out(get_control_layout(config)),
                "loading": Out(1),
                **self._get_members(),
            }
        )

    def _get_members(self) -> dict[str, wiring.Member]:
        return {}

    def _is_threshold(self) -> Value:
        return self.step.threshold.any()

    def elaborate(self, platform: object) -> Module:
        m, step, control = Module(), self.step, self.control
        index = step.accumulator_index
        is_threshold = add_wire(m, "is_threshold", self._is_threshold())
        # Whether each accumulator holds part of its current sum. If not, that sum is still 0.
        started = [Signal(name=f"started{k}") for k in range(self._config.accumulator_count)]
        has_sum = add_wire(m, "has_sum", build_mux(index, started) & ~step.first_partial)
        self._has_sum = has_sum
        for k, flag in enumerate(started):
            with m.If(step.valid & (index == k)):
                m.d[ENGINE] += flag.eq(has_sum | self.operands_valid)
        needs_thresholds = step.valid & is_threshold & (has_sum | ~self.layer.quiet)
        execute = add_wire(m, "execute", self.operands_valid | needs_thresholds)
        self._read_weights(m, execute)

        # Each pipeline holds its fields while it is not valid, so that the units do not toggle.
        sum_fields = {"valid": 1, "index": index.shape(), "is_first": 1, "is_threshold": 1}
        sum_step = Signal(data.StructLayout(sum_fields))
        pool_step = Signal(data.StructLayout({"valid": 1, "is_hi": 1, "is_first": 1}))
        m.d.comb += [
            sum_step.valid.eq(execute),
            sum_step.index.eq(index),
            sum_step.is_first.eq(~has_sum),
            sum_step.is_threshold.eq(is_threshold),
            pool_step.valid.eq(step.valid & is_threshold),
            pool_step.is_hi.eq(step.threshold[1]),
            pool_step.is_first.eq(step.first_pool),
        ]
        multiply, accumulate = add_pipeline(m, ENGINE, sum_step, "multiply", "accumulate")
        _, pool = add_pipeline(m, ENGINE, pool_step, "multiply_pool", "accumulate_pool")
        m.d.comb += [
            control.multiply.eq(multiply.valid),
            control.add_threshold.eq(multiply.is_threshold),
            control.accumulator_index.eq(accumulate.index),
            control.first_partial.eq(accumulate.is_first),
            control.update_accumulator.eq(accumulate.valid & ~accumulate.is_threshold),
            control.compare.eq(accumulate.valid),
            control.first_pool.eq(pool.is_first),
            control.update_plus.eq(pool.valid & pool.is_hi),
            control.update_minus.eq(pool.valid & ~pool.is_hi),
            self.loading.eq(execute | multiply.valid | accumulate.valid | pool.valid),
        ]
        return m

    def _add_word_boundaries(self, m: Module) -> tuple[Value, Value]:
        """Return whether `step` is the last to use its weight word, and a channel tile's words."""
        return self.step.valid & self.step.last_interleaved, self.layer.words_per_channel

    def _read_weights(self, m: Module, execute: Signal) -> None:
        """Read a word for the first micro-op that executes, of all that share it."""
        step, control = self.step, self.control
        address = Signal.like(control.weight_offset, name="weight_address")
        tile_base, is_loaded = Signal.like(address, name="tile_base"), Signal()
        word_done, word_count = self._add_word_boundaries(m)
        word_done = add_wire(m, "word_done", word_done)
        with m.If(~self.running | self.tile_done):
            next_base = tile_base + word_count
            m.d[ENGINE] += tile_base.eq(Mux(self.running, next_base, 0))
        with m.If(self.tile_start | word_done):
            restart = self.tile_start | step.last_partial
            m.d[ENGINE] += address.eq(Mux(restart, tile_base, address + 1))
        m.d[ENGINE] += is_loaded.eq(~word_done & (is_loaded | execute))
        m.d.comb += [
            control.weight_offset.eq(Mux(self.running, address, self.store_row)),
            control.read_weights.eq(execute & ~is_loaded),
        ]
