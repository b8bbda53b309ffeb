"""The memory of the layer descriptors."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import PART_BITS, count_descriptor_parts, descriptor_layout
from ..domains import ENGINE, LOAD
from ..lib.bits import add_register, add_wire
from .loader import store_port
from .rams import ParameterRam


class DescriptorMemory(wiring.Component):
    """Stores the descriptors, and holds the current layer's.

    A descriptor is one RAM word, with a read latency of one cycle. In a serial core it is several
    words, or parts, which a register collects in one cycle each. Writes also pass through that
    register, so that the loader can check a descriptor without a register of its own.

    Ports:
        store       : In(store_port)    Writes a descriptor, or one part of it.
        read        : In(1)             Starts to fetch the descriptor at `address`.
        address     : In(range)         With `read`.
        layer_index : In(range)         `address`, from the cycle after `read`.
        running     : In(1)             If low after `read`, the fetch is cancelled.
        layer       : Out(descriptor)   Valid after `read` once `pending` is low.
        pending     : Out(1)            The fetch is incomplete.
        loading     : Out(1)            The domain `load` must run.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "store": In(store_port(config)),
                "read": In(1),
                "address": In(range(config.layers + 1)),
                "layer_index": In(range(config.layers + 1)),
                "running": In(1),
                "layer": Out(descriptor_layout(config)),
                "pending": Out(1),
                "loading": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, store = Module(), self._config, self.store
        if config.is_serial:
            self._fetch_parts(m)
            return m
        width = descriptor_layout(config).size
        m.submodules.ram = ram = ParameterRam(config, config.layers, width, read=ENGINE)
        m.d.comb += [
            ram.write_enable.eq(store.descriptor),
            ram.write_address.eq(store.row),
            ram.write_data.eq(store.data),
            ram.read_enable.eq(self.read),
            ram.read_address.eq(self.address),
            self.layer.eq(ram.read_data),
            self.loading.eq((store.descriptor | self.read) & (config.ram_ports == 1)),
        ]
        return m

    def _fetch_parts(self, m: Module) -> None:
        config, store, part_count = self._config, self.store, count_descriptor_parts(self._config)
        read_part, reading = Signal(range(part_count)), Signal()
        word_count = config.layers << len(read_part)
        m.submodules.ram = ram = ParameterRam(config, word_count, PART_BITS, read=LOAD)
        with m.If(self.read):
            m.d[ENGINE] += [read_part.eq(0), reading.eq(1)]
        with m.Elif(reading):
            m.d[ENGINE] += read_part.eq(read_part + 1)
            m.d[ENGINE] += reading.eq(self.running & (read_part != part_count - 1))
        response_valid = Signal()
        m.d[ENGINE] += response_valid.eq(reading)
        response_part = add_register(m, ENGINE, "response_part", read_part, reading)

        # A descriptor's last image word can end in a part that is only padding.
        is_write = add_wire(m, "is_write", store.descriptor & (store.part < part_count))
        m.d.comb += [
            ram.write_enable.eq(is_write),
            ram.write_address.eq(Cat(store.part[: len(read_part)], store.row)),
            ram.write_data.eq(store.part_data),
            ram.read_enable.eq(reading),
            ram.read_address.eq(Cat(read_part, self.layer_index)),
            self.pending.eq(reading | response_valid),
            self.loading.eq(self.pending | is_write),
            store.layer.eq(self.layer),
        ]
        part = add_wire(m, "part", Mux(response_valid, response_part, store.part))
        part_data = add_wire(m, "part_data", Mux(response_valid, ram.read_data, store.part_data))
        part_valid = add_wire(m, "part_valid", response_valid | is_write)
        parts = [
            add_register(m, LOAD, f"part{k}", part_data, part_valid & (part == k))
            for k in range(part_count)
        ]
        m.d.comb += self.layer.eq(Cat(parts))
