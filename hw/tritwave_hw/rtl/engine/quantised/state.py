"""The states and the weights of state-space layers."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.quantised import STATE_FRACTION_BITS

from ....config import Config
from ....target.descriptor import descriptor_layout
from ....target.quantised import ChannelTable, get_state_weight_layout
from ...cells.ram import Ram
from ...domains import ENGINE
from ...lib.bits import add_register, add_wire, build_mux, build_thermometer_code
from ..rams import get_ram_depth
from .tables import TableMemory, get_table_port
from .values import extend_sign


class StateRam(Ram):
    """One word for each channel of each pixel of each state-space layer."""

    energy_block = "map memory"
    always_on = True


class StateUpdater(wiring.Component):
    """Reads all states of one value, updates one a cycle, and writes them back with the last.

    An inference visits the words in address order. There is no back-pressure.

    Ports:
        layer    : In(descriptor)  The current layer.
        table    : In(table_port)  Writes the weights, and selects the channel to read.
        has_past : In(1)           If low, every state reads as zero.
        read     : In(1)           Reads the next value's states, after the previous write.
        update   : In(1)           High for `config.states` cycles after `read`.
        index    : In(range)       With `update`: counts from 0.
        value    : In(signed)      With `update`: the layer's input.
        state    : Out(signed)     The new value of state `index`, in the same cycle.
        weight   : Out(signed)     Its weight.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "table": In(get_table_port(config)),
                **dict.fromkeys(("has_past", "read", "update"), In(1)),
                "index": In(range(config.states)),
                "value": In(signed(config.state_bits - STATE_FRACTION_BITS + 1)),
                "state": Out(signed(config.state_bits + 1)),
                "weight": Out(signed(config.state_weight_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, layer, index = Module(), self._config, self.layer, self.index
        weight_layout = get_state_weight_layout(config)
        m.submodules.weights = weights = TableMemory(
            config, ChannelTable.STATE_WEIGHTS, weight_layout
        )
        wiring.connect(m, wiring.flipped(self.table), weights.port)
        word_layout = data.ArrayLayout(config.state_bits, config.states)
        depth = get_ram_depth(config, config.state_words)
        m.submodules.ram = ram = StateRam(
            depth, word_layout.size, write=ENGINE, read=ENGINE, ports=config.ram_ports
        )
        stored = build_mux(index, list(word_layout(ram.read_data)))
        stored = add_wire(m, "stored", Mux(self.update & self.has_past, stored, 0))
        previous = add_wire(m, "previous", extend_sign(stored, layer.input_unsigned))
        target = Mux(self.update, self.value, 0).shift_left(STATE_FRACTION_BITS)
        difference = add_wire(m, "difference", target - previous)
        decay = add_wire(m, "decay", build_mux(index, list(layer.decays)))
        # A shift rounds a negative difference away from zero. A positive one needs an offset.
        offset = Mux(difference[-1], 0, build_thermometer_code(decay, STATE_FRACTION_BITS))
        change = add_wire(m, "change", add_wire(m, "rounded", difference + offset) >> decay)

        new_state = self.state[: config.state_bits]
        earlier_states = [
            add_register(m, ENGINE, f"new_state{k}", new_state, self.update & (index == k))
            for k in range(config.states - 1)
        ]
        address = Signal.like(ram.write_address, name="address")
        with m.If(~self.table.running | ram.write_enable):
            m.d[ENGINE] += address.eq(Mux(self.table.running, address + 1, 0))
        m.d.comb += [
            weights.is_used.eq(layer.has_state),
            weights.read.eq(self.read),
            self.weight.eq(build_mux(index, list(weights.row))),
            self.state.eq(previous + change),
            ram.read_enable.eq(self.read & self.has_past),
            ram.read_address.eq(address),
            ram.write_enable.eq(self.update & (index == config.states - 1)),
            ram.write_address.eq(address),
            ram.write_data.eq(Cat(*earlier_states, new_state)),
        ]
        return m
