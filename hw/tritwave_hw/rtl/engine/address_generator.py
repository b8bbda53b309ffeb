"""The expansion of blocks into micro-ops, and the loading of their weights."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import Sink, Source, descriptor_layout
from ...target.quantised import is_quantised_layer
from ..domains import ENGINE
from ..lib.bits import add_register, add_wire, build_mux, clear_lowest_bit
from .layouts import get_block_layout, get_micro_op_layout, get_sum_step_layout
from .pool_scan import POOL_POSITION, is_pool_scanned

_POOL_LOOPS = 2  # the outermost loops; all others make one convolution output


class _Loop(NamedTuple):
    counter: Signal
    step: Value | int
    last: Value


class AddressGenerator(wiring.Component):
    """For each block, loops over the pooling window, a gathered kernel, and the channel groups.

    With `layer.pool_first`, the innermost loop is the pooling window, or one row of it with two
    accumulators, so that those micro-ops share a weight tile. A block's first micro-op comes one
    cycle after the block. Weights load at one word a cycle from the cycle after `start`, and a
    micro-op is issued no earlier than the last word of its weight tile. The outputs have no
    back-pressure.

    If the layer reads and writes the same one-port RAMs, at least one cycle without a micro-op
    separates two blocks. A serial core always has that cycle. It also accepts a block only with the
    block's last micro-op, ends each sum with two micro-ops for its thresholds, and leaves the
    weights to `SerialControl`.

    A quantised layer also loops over the taps in time and the digits of its weights. Its sums end
    with a micro-op for the residual, if it has one, and one that completes the result.

    Ports:
        layer          : In(descriptor)  The current layer.
        start          : In(1)           Starts a channel tile. Allowed only while `busy` is low.
        blocks         : In(stream)      The blocks to compute.
        pool_position  : In(position)    With `blocks`: the scanner's sum of a pooling window.
        blocks_pending : In(1)           More blocks may follow, so weights are prefetched.
        split_index    : In(range)       The current section of a split classifier, or 0.
        stall          : In(1)           Only with quantised operators: issue no micro-op.
        is_empty       : In(1)           Likewise: the block has read only zeros. If a digit of the
                                         weights is complete, the sum then omits the others.
        step           : Out(sum_step)   The accumulation of a micro-op. At most one a cycle.
        micro_op       : Out(micro_op)   Its patch.
        block          : Out(block)      Its block.
        weight_offset  : Out(range)      The weight word to read, relative to the channel tile.
        weight_load    : Out(slices)     The slices that take that word. Zero if none is read.
        busy           : Out(1)          A block has micro-ops left.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "start": In(1),
                "blocks": In(stream.Signature(get_block_layout(config))),
                "pool_position": In(POOL_POSITION),
                "blocks_pending": In(1),
                "split_index": In(descriptor_layout(config)["last_split"].shape),
                "micro_op": Out(get_micro_op_layout(config)),
                "step": Out(get_sum_step_layout(config)),
                "block": Out(get_block_layout(config)),
                "weight_offset": Out(range(config.weight_depth + 1)),
                "weight_load": Out(config.slices),
                "busy": Out(1),
                **dict.fromkeys(("stall", "is_empty") if config.is_quantised else (), In(1)),
            }
        )
        layer = self.layer
        last_threshold = Mux(layer.sink == Sink.SCORES, 0, 2)
        kernel_loops = [  # those that select a patch and its weights
            ("group", 1, layer.last_group),
            ("tap_x", layer.x.tap_step, layer.x.tap_last),
            ("tap_y", layer.y.tap_step, layer.y.tap_last),
        ]
        if config.is_quantised:
            kernel_loops.append(("age", layer.age_gap + 1, layer.last_age))
            kernel_loops.append(("weight_digit", 1, layer.last_weight_digit))
            last_ending = Mux(layer.residual.enabled.any(), 2, 1)
            last_threshold = Mux(is_quantised_layer(config, layer), last_ending, last_threshold)
        self._kernel_loop_count = len(kernel_loops)
        pool_last_y, pool_last_x = (
            axis.pool_last & ~is_pool_scanned(config, layer, axis).replicate(len(axis.pool_last))
            for axis in (layer.y, layer.x)
        )
        self.loops = {  # innermost first, unless `layer.pool_first`
            name: _Loop(Signal(Value.cast(last).shape(), name=name), step, last)
            for name, step, last in (
                *kernel_loops,
                *([("threshold", 1, last_threshold)] if config.is_serial else []),
                ("pool_x", layer.x.pool_step, pool_last_x),
                ("pool_y", layer.y.pool_step, pool_last_y),
            )
        }

    def elaborate(self, platform: object) -> Module:
        m, config, layer, step = Module(), self._config, self.layer, self.step
        *sum_counters, pool_x, pool_y = (loop.counter for loop in self.loops.values())
        threshold = Cat(sum_counters[self._kernel_loop_count :])
        loop_done = Cat(counter + size > last for counter, size, last in self.loops.values())
        if config.is_serial:
            kernel_done = threshold.any()
            if config.is_quantised:
                kernel_done |= step.next_weight_digit.any() & self.is_empty
            loop_done |= kernel_done.replicate(self._kernel_loop_count)
        loop_done = add_wire(m, "loop_done", loop_done)
        block_done = add_wire(m, "block_done", step.valid & loop_done.all())
        block_start = self._accept_blocks(m, block_done)
        self._add_coordinates(m, self._add_counters(m, loop_done), block_start)

        position = Signal(POOL_POSITION, reset_less=True)
        if config.has_pool_scan:
            with m.If(block_start):
                m.d[ENGINE] += position.eq(self.pool_position)
        first_pool = add_wire(m, "first_pool", Cat(pool_x, pool_y, position.continues) == 0)
        pool_index = Cat(pool_x.any(), pool_y.any())
        interleaved_done = loop_done[-_POOL_LOOPS:][: len(step.accumulator_index)].all()
        m.d.comb += [
            step.accumulator_index.eq(Mux(layer.pool_first & layer.max_pool, pool_index, 0)),
            step.threshold.eq(threshold),
            step.first_partial.eq((Cat(sum_counters) == 0) & (first_pool | layer.max_pool)),
            step.last_partial.eq(loop_done[:-_POOL_LOOPS].all()),
            step.last_interleaved.eq(Mux(layer.pool_first, interleaved_done, 1)),
            step.first_pool.eq(first_pool | ~layer.max_pool),
            step.last_pool.eq(loop_done[-_POOL_LOOPS:].all() & ~position.incomplete),
            step.includes_zero.eq(position.includes_zero & layer.max_pool),
            self.micro_op.valid.eq(step.valid & ~threshold.any()),
            self.micro_op.group.eq(self.loops["group"].counter),
        ]
        if config.is_quantised:
            *tap_counters, weight_digit = sum_counters[: self._kernel_loop_count]
            m.d.comb += [
                step.valid.eq(self.busy & ~self.stall),
                step.next_weight_digit.eq(weight_digit.any() & ~Cat(tap_counters).any()),
                self.micro_op.age.eq(self.loops["age"].counter),
            ]
        elif config.is_serial:
            m.d.comb += [step.valid.eq(self.busy), self.micro_op.tap_mask.eq(1)]
        else:
            weights_ready = self._add_weight_loader(m, self._add_tap_mask(m))
            m.d.comb += step.valid.eq(self.busy & weights_ready)
        return m

    def _accept_blocks(self, m: Module, block_done: Value) -> Value:
        """Drive `busy` and `blocks.ready`, and return whether a block starts in the next cycle."""
        config, layer, can_start = self._config, self.layer, ~self.busy
        if not config.is_serial:
            shares_ram = (layer.source == Source.MAP) & (layer.sink == Sink.MAP)
            can_start |= block_done & ~shares_ram if config.ram_ports == 1 else block_done
        can_start = add_wire(m, "can_start", can_start)
        block_start = add_wire(m, "block_start", can_start & self.blocks.valid)
        m.d.comb += self.blocks.ready.eq(block_done if config.is_serial else can_start)
        m.d[ENGINE] += self.busy.eq(block_start | self.busy & ~block_done)
        return block_start

    def _add_counters(self, m: Module, loop_done: Value) -> dict[str, Signal]:
        """Advance the loops with each micro-op, and return each counter's next value."""
        next_values, depths = {}, list(range(len(self.loops)))
        # Each bit of an accumulator's index lets one loop over the pooling window move inwards.
        interleaved = depths[-_POOL_LOOPS:][: len(self.step.accumulator_index)]
        order = [*interleaved, *(depth for depth in depths if depth not in interleaved)]
        for depth, (name, (counter, size, _)) in enumerate(self.loops.items()):
            inner_if_pool_first = Cat(loop_done[inner] for inner in order[: order.index(depth)])
            advance = Mux(self.layer.pool_first, inner_if_pool_first.all(), loop_done[:depth].all())
            advance = add_wire(m, f"{name}_advance", self.step.valid & advance)
            advanced = Mux(loop_done[depth], 0, counter + size)[: len(counter)]
            advanced = add_wire(m, f"{name}_advanced", advanced)
            next_values[name] = add_wire(m, f"next_{name}", Mux(advance, advanced, counter))
            with m.If(advance):
                m.d[ENGINE] += counter.eq(advanced)
        return next_values

    def _add_coordinates(
        self, m: Module, next_values: dict[str, Signal], block_start: Value
    ) -> None:
        """Drive `block`, and the micro-op's `y` and `x` from registers.

        The path from the coordinates to the RAMs is the critical one, so they are summed early.
        """
        layer, payload, is_serial = self.layer, self.blocks.payload, self._config.is_serial
        splits_axis = {"y": layer.split_rows.any(), "x": ~layer.split_rows.any()}
        for name in ("y", "x"):
            axis, patch = layer[name], Signal.like(self.micro_op[name], name=f"patch_{name}")
            index = payload[name] | Mux(splits_axis[name], self.split_index, 0)
            index = add_wire(m, f"block_{name}", index)
            origin = index * axis.pitch - axis.pad
            if self._config.has_pool_scan:
                origin += self.pool_position[name]
            origin = add_wire(m, f"next_origin_{name}", origin[: len(patch)].as_signed())
            offset = next_values[f"pool_{name}"] + next_values[f"tap_{name}"]
            if is_serial:  # `payload` is stable until the block ends
                with m.If(self.step.valid | block_start):
                    m.d[ENGINE] += patch.eq(origin + offset)
            else:
                held_origin = add_register(m, ENGINE, f"origin_{name}", origin, block_start)
                with m.If(block_start):
                    m.d[ENGINE] += patch.eq(origin)
                with m.Elif(self.step.valid):
                    m.d[ENGINE] += patch.eq(held_origin + offset)
            m.d.comb += self.micro_op[name].eq(patch)
        if not is_serial:
            payload = add_register(m, ENGINE, "held_block", payload, block_start)
        m.d.comb += self.block.eq(payload)

    def _add_tap_mask(self, m: Module) -> Value:
        """Drive `micro_op.tap_mask`, and return whether the next micro-op needs other weights."""
        layer, step = self.layer, self.step
        # One-hot: the tap of the next gathered pixel.
        gather_tap = Signal.like(self.micro_op.tap_mask, name="gather_tap", init=1)
        taps_full = add_wire(m, "taps_full", ~(gather_tap << 1 & layer.taps).any())
        weights_used = add_wire(m, "weights_used", ~layer.gather | step.last_partial | taps_full)
        with m.If(step.valid):
            m.d[ENGINE] += gather_tap.eq(Mux(weights_used, 1, gather_tap << 1))
        m.d.comb += self.micro_op.tap_mask.eq(Mux(layer.gather, gather_tap, layer.taps))
        needs_reload = Mux(layer.pool_first, step.last_interleaved, weights_used & layer.reload)
        return add_wire(m, "reload_weights", step.valid & needs_reload)

    def _add_weight_loader(self, m: Module, reload_weights: Value) -> Value:
        """Load weight tiles, and return whether the current one is complete after this cycle."""
        config, layer = self._config, self.layer
        pending_words = Signal(config.slices)
        later_words = add_wire(m, "later_words", clear_lowest_bit(pending_words))
        word_bit = Mux(self.busy | self.blocks_pending, pending_words & ~later_words, 0)
        word_bit = add_wire(m, "word_bit", word_bit)
        word_read = add_wire(m, "word_read", word_bit.any())
        # Slices that compute different pixels take the same word in the same cycle.
        packings = range(config.levels + 1 if config.spread else 1)
        copies = [word_bit[: config.slices >> p].replicate(1 << p) for p in packings]
        broadcast = add_wire(
            m, "broadcast_slices", build_mux(layer.input.packing, copies) & layer.slices
        )
        m.d.comb += self.weight_load.eq(Mux(layer.by_tap, word_bit, broadcast))

        with m.If(self.start | reload_weights):
            m.d[ENGINE] += pending_words.eq(layer.tile_word_mask)
        with m.Elif(word_read):
            m.d[ENGINE] += pending_words.eq(later_words)
        with m.If(self.start | reload_weights & self.step.last_partial):
            m.d[ENGINE] += self.weight_offset.eq(0)
        with m.Elif(word_read):
            m.d[ENGINE] += self.weight_offset.eq(self.weight_offset + 1)
        return add_wire(m, "weights_ready", ~later_words.any())
