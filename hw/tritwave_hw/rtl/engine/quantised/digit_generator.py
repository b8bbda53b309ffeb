"""The window generator of a core with quantised operators."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.descriptor import Source, descriptor_layout
from ....target.quantised import count_value_digits, get_value_shape, is_quantised_layer
from ...domains import ENGINE
from ...lib.bits import add_register, add_wire, build_mux, get_trit_layout
from ...lib.layouts import get_frame_port_signature, get_patch_request_layout
from ..layouts import get_block_layout, get_group_shape, get_micro_op_layout, get_sum_step_layout
from .history import get_past_range
from .values import convert_trit, extend_sign, get_values_layout, get_word_layout


class DigitGenerator(wiring.Component):
    """Reads each micro-op's word of values, and emits its balanced-ternary digits, highest first.

    The word arrives one cycle after the micro-op, and stays in the route stage for one cycle a
    digit. With `config.skip_empty`, a word of zeros inside the map stays for one cycle. Leading
    digits that are zero in all lanes are not emitted. A depthwise layer and a residual take the
    binary `values` instead, in one cycle. A ternary layer's words are values of one digit.

    Ports:
        layer          : In(descriptor)   The current layer.
        micro_op, step, block : In        The address generator's outputs.
        tile_group     : In(range)        The channel group of the outputs.
        past_count     : In(range)        The earlier windows whose maps are not zero.
        frames         : Out(frame_port)  Reads the input tensor.
        map_request    : Out(request)     Reads the feature-map memory.
        fifo_request   : Out(request)     Reads the feature FIFO.
        group          : Out(range)       The channel group of both requests.
        reads_residual : Out(1)           `map_request` is for the residual.
        map_word       : In(word)         The response to `map_request`.
        fifo_word      : In(trits)        The response to `fifo_request`.
        word_valid     : In(1)            If low, zero replaces the response.
        tap_lane       : In(range)        Route stage: the lane of a depthwise layer's weight.
        force          : In(1)            Route stage: emit the last digit, even of a zero word.
        hold           : Out(1)           The word has more digits, so no micro-op may start.
        holding        : Out(1)           `hold` of the previous cycle.
        is_nonzero     : Out(1)           A word with a non-zero value arrives.
        operands_valid : Out(1)           `operands` is updated at the end of this cycle.
        continues      : Out(1)           With it: a higher digit of the word was emitted.
        operands       : Out(trits)       A digit of each lane, or the one-hot `tap_lane`.
        values         : Out(values)      The last depthwise or residual word, as `operands`.
    """

    energy_block = "window fetch"

    def __init__(self, config: Config) -> None:
        self._config = config
        flags = "reads_residual", "hold", "holding", "is_nonzero", "operands_valid", "continues"
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "micro_op": In(get_micro_op_layout(config)),
                "step": In(get_sum_step_layout(config)),
                "block": In(get_block_layout(config)),
                "tile_group": In(get_group_shape(config)),
                "past_count": In(get_past_range(config)),
                "frames": Out(get_frame_port_signature(config)),
                "map_request": Out(get_patch_request_layout(config)),
                "fifo_request": Out(get_patch_request_layout(config)),
                "group": Out(get_group_shape(config)),
                "map_word": In(get_word_layout(config)),
                "fifo_word": In(get_trit_layout(config.units)),
                **dict.fromkeys(("word_valid", "force"), In(1)),
                "tap_lane": In(range(config.units)),
                **dict.fromkeys(flags, Out(1)),
                "operands": Out(get_trit_layout(config.units)),
                "values": Out(get_values_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, layer, step = Module(), self._config, self.layer, self.step
        has_residual = is_quantised_layer(config, layer) & layer.residual.enabled.any()
        m.d.comb += self.reads_residual.eq(has_residual & (step.threshold == 1))
        in_bounds, read_enable = self._add_requests(m)
        arrives, is_residual, was_read = Signal(), Signal(), Signal()
        m.d[ENGINE] += [
            arrives.eq(self.micro_op.valid | step.valid & self.reads_residual),
            is_residual.eq(step.valid & self.reads_residual),
            was_read.eq(read_enable),
        ]
        word = self._select_word(m, was_read, is_residual)
        m.d.comb += self.is_nonzero.eq(Cat(word).any())

        digit_index = Signal.like(layer.last_digit, name="digit_index")
        next_index = add_register(m, ENGINE, "next_digit_index", (digit_index - 1)[:-1], self.hold)
        m.d.comb += digit_index.eq(Mux(self.holding, next_index, layer.last_digit))
        is_active = add_wire(m, "is_active", (arrives | self.holding) & ~is_residual)
        has_digits = is_active & digit_index.any()
        if config.skip_empty:
            was_in_bounds = add_register(m, ENGINE, "was_in_bounds", in_bounds, self.micro_op.valid)
            has_digits &= self.holding | self.is_nonzero | ~was_in_bounds
        m.d.comb += self.hold.eq(has_digits)
        m.d[ENGINE] += [
            self.holding.eq(self.hold),
            self.continues.eq(self.hold & self.operands_valid),
        ]

        keeps_word = add_wire(m, "keeps_word", is_residual | arrives & layer.depthwise.any())
        plus, minus = self._add_digits(m, word, digit_index, keeps_word)
        is_emitted = Cat(plus, minus, self.continues, self.force & ~self.hold).any()
        m.d.comb += self.operands_valid.eq(is_active & is_emitted)
        operands = Cat(plus, minus)
        if config.depthwise:
            operands = Mux(layer.depthwise, (1 << self.tap_lane)[: config.units], operands)
        operands = add_register(m, ENGINE, "operand_digits", operands, self.operands_valid)
        m.d.comb += self.operands.eq(operands)
        return m

    def _add_requests(self, m: Module) -> tuple[Value, Value]:
        """Drive the requests. Return whether the pixel is in the map, and whether it is read."""
        config, layer, micro_op = self._config, self.layer, self.micro_op
        in_bounds = Cat((micro_op[k] >= 0) & (micro_op[k] < layer[k].inputs) for k in "yx").all()
        in_bounds = add_wire(m, "in_bounds", in_bounds)
        reads_input = micro_op.valid & in_bounds & (micro_op.age <= self.past_count)
        read_enable = add_wire(
            m, "read_enable", reads_input | self.step.valid & self.reads_residual
        )
        pixel = {
            axis: Mux(self.reads_residual, self.block[axis], micro_op[axis] >> layer.upsample)
            for axis in "yx"
        }
        pixel = {axis: add_wire(m, f"pixel_{axis}", value) for axis, value in pixel.items()}
        requests = self.frames.request, self.map_request, self.fifo_request
        for source, request in zip(Source, requests[: 2 + config.runs_ternary], strict=False):
            # The other sources' requests stay zero, so that their address logic does not toggle.
            with m.If(layer.source == source):
                m.d.comb += [request[axis].eq(value) for axis, value in pixel.items()]
                m.d.comb += [request.columns.eq(1), request.rows.eq(read_enable)]
        follows_output = self.reads_residual | layer.depthwise.any()
        m.d.comb += self.group.eq(Mux(follows_output, self.tile_group, micro_op.group))
        if not config.runs_ternary:
            m.d.comb += self.frames.group.eq(Mux(layer.source == Source.FRAMES, self.group, 0))
        return in_bounds, read_enable

    def _select_word(self, m: Module, was_read: Value, is_residual: Value) -> list[Value]:
        """Return the values that arrive in this cycle, or zeros."""
        config, layer = self._config, self.layer
        is_unsigned = Mux(is_residual, layer.residual.unsigned, layer.input_unsigned)
        is_unsigned = add_wire(m, "is_unsigned", is_unsigned)
        sources = [self._read_tensor(m), [extend_sign(v, is_unsigned) for v in self.map_word]]
        if config.runs_ternary:
            sources.append(
                list(map(convert_trit, self.fifo_word.plus, self.fifo_word.minus, strict=True))
            )
        is_valid = add_wire(m, "word_is_valid", was_read & self.word_valid)
        word = []
        for lane in range(config.units):
            choices = [values[lane] if lane < len(values) else Const(0) for values in sources]
            word.append(Signal(get_value_shape(config), name=f"word_lane{lane}"))
            m.d.comb += word[-1].eq(Mux(is_valid, build_mux(layer.source, choices), 0))
        return word

    def _read_tensor(self, m: Module) -> list[Value]:
        """Return the input tensor's response, with zeros after the network's last channel."""
        config, layer = self._config, self.layer
        if config.runs_ternary:
            return [convert_trit(*frame[0][0]) for frame in self.frames.pixels]
        remaining = layer.input.channels - self.frames.group * config.units
        remaining = add_register(m, ENGINE, "channels_left", remaining, self.frames.request.rows)
        return [
            Mux(remaining > lane, extend_sign(value, layer.input_unsigned), 0)
            for lane, value in enumerate(self.frames.values)
        ]

    def _add_digits(
        self, m: Module, word: list[Value], digit_index: Value, keeps_word: Value
    ) -> tuple[Value, Value]:
        """Return the plus and minus planes of a digit, and keep the remainders in `values`."""
        powers = [3**index for index in range(count_value_digits(self._config))]
        power = add_wire(m, "power", build_mux(digit_index, [Const(p) for p in powers]))
        bound = add_wire(m, "bound", power >> 1)  # the largest value of the lower digits
        negated_power = add_wire(m, "negated_power", -power)
        negated_bound = add_wire(m, "negated_bound", -bound)
        digits = Signal(get_trit_layout(len(word)))
        for lane, arriving in enumerate(word):
            remainder = Signal.like(arriving, name=f"remainder{lane}", reset_less=True)
            value = add_wire(m, f"value{lane}", Mux(self.holding, remainder, arriving))
            plus, minus = digits.plus[lane], digits.minus[lane]
            m.d.comb += [plus.eq(value > bound), minus.eq(value < negated_bound)]
            correction = Mux(self.hold & (plus | minus), Mux(plus, negated_power, power), 0)
            with m.If(self.hold | keeps_word):
                m.d[ENGINE] += remainder.eq(value + add_wire(m, f"correction{lane}", correction))
            m.d.comb += self.values[lane].eq(remainder)
        return digits.plus, digits.minus
