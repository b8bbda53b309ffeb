"""The processing element, which computes one output channel."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.records import thresholds_layout, weight_row_bits
from ..cells.ram import Ram
from ..cells.shared import DeduplicatedComponent
from ..domains import ENGINE, LOAD, STORE
from ..lib.bits import SIGNS, add_register, add_wire, build_mux, get_trit_layout
from .adder import count_ones, interleave_bits
from .packing import unpack_weight_word
from .rams import ParameterRam


def has_dual_output(config: Config) -> bool:
    return config.spread and config.slices > 1


def get_control_layout(config: Config) -> data.StructLayout:
    """Return the layout of the control signals that are broadcast to all units."""
    common = {
        # The read stage, or the route stage in a serial core.
        "read_weights": 1,
        "weight_offset": range(config.weight_depth + 1),
        # The multiply stage.
        "multiply": 1,
        # The accumulate stage, which also applies the thresholds and pools.
        "accumulator_index": range(config.accumulator_count),
        "first_partial": 1,
        "update_accumulator": 1,
        "first_pool": 1,
        "update_plus": 1,  # of the pooling window's maximum
        "update_minus": 1,
    }
    if config.is_serial:
        serial = {
            "add_threshold": 1,  # multiply stage: the weight word is a negated threshold
            "compare": 1,  # accumulate stage: if low, the sum's trit is 0
        }
        fields = common | serial
        if not config.runs_ternary:
            fields |= dict.fromkeys((*serial, "first_pool", "update_plus", "update_minus"), 0)
        if config.is_quantised:
            fields |= {
                "depthwise": int(config.depthwise),  # multiply stage
                "triple_partial": 1,  # multiply stage: it holds the word's higher digits
                # The accumulate stage, which also moves a finished sum to the result register.
                "triple_accumulator": int(config.weight_digits > 1),
                "update_result": 1,
                "has_sum": 1,  # if low, the sum is 0
                "first_result": int(config.pooling),  # of a pooling window
                "average": int(config.pooling),
            }
        return data.StructLayout(fields)
    parallel = {
        # For each channel tile. A unit stores weights only for the tiles that it is active in.
        "reset_weight_base": 1,
        "advance_weight_base": 1,
        "tile_weight_words": range(config.weight_depth + 1),
        "read_thresholds": 1,
        "threshold_row": range(config.threshold_depth + 1),
        "max_levels": 3,  # the levels of the reduction tree that take a maximum, not a sum
        "dual_output": 1,
        "weight_load": config.slices,  # route stage
        "includes_zero": int(config.has_pool_scan),  # accumulate stage: a skipped sum is pooled
        "update_output": 1,
    }
    return data.StructLayout(common | parallel)


def get_store_layout(config: Config) -> data.StructLayout:
    """Return the layout of a write to a unit's weight RAM or threshold RAM."""
    # A serial core writes at `control.weight_offset`, so that its units share one multiplexer.
    row_count = 1 if config.is_serial else max(config.weight_depth, config.threshold_depth, 2)
    width = max(weight_row_bits(config), 0 if config.is_serial else thresholds_layout(config).size)
    return data.StructLayout({"row": range(row_count), "data": width})


class Unit(DeduplicatedComponent):
    """Computes a dot product in each slice, reduces them in a tree, thresholds and pools.

    Where the slices compute different pixels, some levels of the tree take the maximum, which pools
    them. It accepts operands in every cycle. Thresholds are monotonic, so the maximum of successive
    sums is taken over their trits.

    In a serial core, the multipliers take the weight RAM's output directly, the accumulators' adder
    also compares with the thresholds, and all registers are in the domain `load`.

    Ports:
        store            : In(store)    The address and data of a write from the loader.
        store_weights    : In(1)        Writes `store` to the weight RAM.
        store_thresholds : In(1)        Writes `store` to the threshold RAM.
        control          : In(control)  The control signals of all pipeline stages.
        active           : In(1)        If low, no RAM is read, the weight registers load zero,
                                        and `outputs` is zero.
        operands         : In(trits)    Those of all slices, interleaved, with `control.multiply`.
        outputs          : Out(trits)   Two cycles later. Trit 1 is a dual output's second pixel.
        score            : Out(signed)  Accumulator 0, which holds a classifier's sum.
    """

    module_name = "tritwave_unit"
    energy_block = "units"

    def __init__(self, config: Config) -> None:
        self._config = config
        self._domain = LOAD if config.is_serial else ENGINE
        domains = self._domain, LOAD, *([STORE] if config.ram_ports == 2 else [])
        self.clocks = {f"{domain}_clk": domain for domain in domains}
        super().__init__(
            {
                "store": In(get_store_layout(config)),
                "store_weights": In(1),
                "store_thresholds": In(1),
                "control": In(get_control_layout(config)),
                "active": In(1),
                "operands": In(get_trit_layout(config.slices * config.slice_trits)),
                "outputs": Out(get_trit_layout(2)),
                "score": Out(signed(config.sum_bits)),
                **self._get_members(),
            }
        )

    def _get_members(self) -> dict[str, wiring.Member]:
        return {}

    def build(self) -> Module:
        m, config = Module(), self._config
        m.submodules.weight_ram = ram = ParameterRam(
            config, config.weight_depth, weight_row_bits(config), read=LOAD
        )
        word = add_wire(m, "weight_word", Cat(unpack_weight_word(m, ram.read_data, config)))
        if config.is_serial:
            self._add_serial_datapath(m, ram, word)
        else:
            self._add_parallel_datapath(m, ram, word)
        return m

    def _add_serial_datapath(self, m: Module, ram: Ram, word: Value) -> None:
        config, control = self._config, self.control
        self._connect_ram(m, ram, self.store_weights, control.read_weights, control.weight_offset)
        m.d.comb += ram.write_address.eq(control.weight_offset)
        product = self._add_product(m, word)
        if not config.runs_ternary:
            self._add_accumulators(m, product)
            return
        negated_threshold = ram.read_data[: config.sum_bits].as_signed()
        total = self._add_accumulators(m, Mux(control.add_threshold, negated_threshold, product))
        enable = add_wire(m, "output_enable", control.compare & self.active)
        maximum, _ = self._add_pooling(m, enable & ~total[-1], enable & total[-1])
        m.d.comb += [self.outputs[sign].eq(maximum[sign]) for sign in SIGNS]

    def _add_product(self, m: Module, word: Value) -> Value:
        """Return a serial core's next partial sum."""
        return self._add_dot_products(m, [word])[0]

    def _add_parallel_datapath(self, m: Module, ram: Ram, word: Value) -> None:
        config, control = self._config, self.control
        weights = self._add_weight_registers(m, ram, word)
        first, second = self._add_reduction_tree(m, self._add_dot_products(m, weights))
        total = self._add_accumulators(m, first)
        second_active = self.active & control.dual_output & has_dual_output(config)
        second_active = add_wire(m, "second_active", second_active)
        second = add_register(m, ENGINE, "second_sum", second, control.multiply & second_active)

        layout = thresholds_layout(config)
        ram = ParameterRam(config, config.threshold_depth, layout.size, read=ENGINE)
        m.submodules.threshold_ram = ram
        self._connect_ram(
            m, ram, self.store_thresholds, control.read_thresholds, control.threshold_row
        )
        thresholds, mask = data.View(layout, ram.read_data), Cat(self.active, second_active)
        plus = add_wire(m, "output_plus", mask & Cat(v >= thresholds.hi for v in (total, second)))
        minus = add_wire(m, "output_minus", mask & Cat(v < thresholds.lo for v in (total, second)))
        _, pooled = self._add_pooling(m, plus[0], minus[0] & ~control.includes_zero.any())
        result = Cat(pooled.plus, plus[1], pooled.minus, minus[1])
        result = add_register(m, ENGINE, "result", result, control.update_output)
        m.d.comb += self.outputs.eq(result)

    def _add_weight_registers(self, m: Module, ram: Ram, word: Value) -> list[Signal]:
        """Read the weight RAM, and return each slice's weight register."""
        control = self.control
        weight_base = Signal(range(self._config.weight_depth + 1), reset_less=True)
        with m.If(control.reset_weight_base):
            m.d[ENGINE] += weight_base.eq(0)
        with m.Elif(control.advance_weight_base & self.active):
            m.d[ENGINE] += weight_base.eq(weight_base + control.tile_weight_words)
        address = add_wire(m, "weight_address", weight_base + control.weight_offset)
        self._connect_ram(m, ram, self.store_weights, control.read_weights, address)
        word = add_wire(m, "active_weight_word", Mux(self.active, word, 0))
        return [
            add_register(m, LOAD, f"slice{index}_weights", word, load)
            for index, load in enumerate(control.weight_load)
        ]

    def _add_dot_products(self, m: Module, weights: Sequence[Value]) -> list[Signal]:
        """Return each slice's dot product. Each product plus 1 is `plus + not_minus`."""
        x, length = self.operands, self._config.slice_trits
        # Yosys copies plain wiring into each of its uses, and a simulator then repeats it in every
        # cycle. An inverted copy stays one net, and synthesis removes both inversions.
        inverted = add_wire(m, "weights_n", ~interleave_bits(weights))
        w = data.View(x.shape(), add_wire(m, "weights", ~inverted))
        plus = add_wire(m, "products_plus", x.plus & w.plus | x.minus & w.minus)
        not_minus = add_wire(m, "products_not_minus", ~(x.plus & w.minus | x.minus & w.plus))
        sums = []
        for index, count in enumerate(count_ones(m, "slices", [plus, not_minus], len(weights))):
            sums.append(Signal(range(-length, length + 1), name=f"slice{index}_sum"))
            m.d.comb += sums[-1].eq(count - length)
        return sums

    def _add_reduction_tree(self, m: Module, sums: list[Signal]) -> tuple[Value, Value]:
        """Return the tree's root and an unused value, or its two halves with `dual_output`."""
        level_inputs = sums
        for level in range(self._config.levels):
            level_inputs, sums = sums, []
            for index, (a, b) in enumerate(zip(level_inputs[::2], level_inputs[1::2], strict=True)):
                name = f"level{level}_node{index}"
                node = add_wire(m, f"{name}_sum", a + b)
                if self._config.spread:
                    maximum = add_wire(m, f"{name}_max", Mux(a > b, a, b))
                    node = add_wire(m, name, Mux(self.control.max_levels[level], maximum, node))
                sums.append(node)
        if not has_dual_output(self._config):
            return sums[0], Value.cast(0)
        return Mux(self.control.dual_output, level_inputs[0], sums[0]), level_inputs[1]

    def _add_accumulators(self, m: Module, addend: Value) -> Signal:
        """Return the selected accumulator plus the previous cycle's `addend`."""
        config, control, domain = self._config, self.control, self._domain
        enable = add_wire(m, "multiply_enable", control.multiply & self.active)
        partial_sum = add_register(m, domain, "partial_sum", addend, enable)
        # The difference from a threshold has one more bit than a sum.
        total = Signal(signed(config.sum_bits + config.is_serial), name="total")
        enable = add_wire(m, "accumulator_enable", control.update_accumulator & self.active)
        accumulators = [
            add_register(
                m,
                domain,
                f"accumulator{k}",
                total[: config.sum_bits].as_signed(),
                enable & (control.accumulator_index == k),
            )
            for k in range(config.accumulator_count)
        ]
        self._accumulator = accumulators[0]
        previous = build_mux(control.accumulator_index, accumulators)
        previous = Mux(control.first_partial, 0, self._get_previous_sum(m, previous, partial_sum))
        m.d.comb += [
            total.eq(add_wire(m, "previous_total", previous) + partial_sum),
            self.score.eq(accumulators[0]),
        ]
        return total

    def _get_previous_sum(self, m: Module, accumulator: Value, partial_sum: Value) -> Value:
        """Return the value that `partial_sum` is added to."""
        return accumulator

    def _add_pooling(self, m: Module, plus: Value, minus: Value) -> tuple[data.View, data.View]:
        """Return the register of the pooling window's maximum trit, and its next value."""
        control, layout = self.control, get_trit_layout(1)
        maximum, next_maximum = Signal(layout, reset_less=True), Signal(layout)
        m.d.comb += [
            next_maximum.plus.eq(plus | maximum.plus & ~control.first_pool),
            next_maximum.minus.eq(minus & (maximum.minus | control.first_pool)),
        ]
        for sign in SIGNS:
            with m.If(control[f"update_{sign}"]):
                m.d[self._domain] += maximum[sign].eq(next_maximum[sign])
        return maximum, next_maximum

    def _connect_ram(
        self, m: Module, ram: Ram, write_enable: Value, read_enable: Value, read_address: Value
    ) -> None:
        m.d.comb += [
            ram.write_enable.eq(write_enable),
            ram.write_address.eq(self.store.row),
            ram.write_data.eq(self.store.data),
            ram.read_enable.eq(read_enable & self.active),
            ram.read_address.eq(read_address),
        ]
