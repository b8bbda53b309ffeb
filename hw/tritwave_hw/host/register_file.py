"""The registers' storage and address decoder, generated from the register map."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from systemrdl.node import FieldNode

from ..config import Config
from ..rtl.lib.bits import add_wire
from ..rtl.lib.layouts import get_access_signature
from .register_map import ADDRESS_BITS, Register, registers


def _get_port_signature(register: Register) -> wiring.Signature:
    return wiring.Signature(
        {
            "value": Out(register.layout),
            "hw_write_data": In(register.layout),
            "hw_write_enable": In(1),
            "sw_write_data": Out(register.layout),
            "write_protect": In(1),
            "requested": Out(1),
            "wait": In(1),
            "written": Out(1),
            "read": Out(1),
        }
    )


class RegisterFile(wiring.Component):
    """A transfer takes effect in its first cycle without `wait`, and is done in the next.

    The response holds until the next transfer.

    access : In(access)  Transfers from the bus subordinate.

    Each register has an interface under its name. That of an omitted register is unconnected.

    value           : Out(layout)  Bus read data.
    hw_write_data   : In(layout)   Status value, set mask or counter increment, by field type.
    hw_write_enable : In(1)        Stores `hw_write_data` in the fields with the property `we`.
    sw_write_data   : Out(layout)  Bus write data.
    write_protect   : In(1)        Rejects a write with a bus error. May depend on `sw_write_data`.
    requested       : Out(1)       A transfer addresses the register, and has not yet taken effect.
    wait            : In(1)        Delays that transfer. May depend on `requested`.
    written         : Out(1)       Pulse: a write is accepted.
    read            : Out(1)       Pulse: the register is read.
    """

    def __init__(self, config: Config) -> None:
        self._registers = registers(config)
        members = {
            name: Out(_get_port_signature(register))
            for name, register in registers(config, include_omitted=True).items()
        }
        super().__init__({"access": In(get_access_signature(ADDRESS_BITS)), **members})

    def elaborate(self, platform: object) -> Module:
        m, bus = Module(), self.access
        request, waiting = add_wire(m, "request", bus.valid & ~bus.done), Signal()
        with m.Switch(bus.address):
            for name, register in self._registers.items():
                port = getattr(self, name)
                with m.Case(register.address):
                    m.d.comb += port.requested.eq(request)
        ports = [getattr(self, name) for name in self._registers]
        m.d.comb += waiting.eq(Cat(port.requested & port.wait for port in ports).any())
        strobe = add_wire(m, "strobe", request & ~waiting)
        write_strobe = add_wire(m, "write_strobe", strobe & bus.write & ~bus.partial)
        read_strobe = add_wire(m, "read_strobe", strobe & ~bus.write)
        accepted, selected_value = Signal(), Signal(32)
        for name, register in self._registers.items():
            port = getattr(self, name)
            m.d.comb += port.sw_write_data.eq(bus.data)
            for field in register.node.fields():
                field_value = self._add_field(m, f"{name}_{field.inst_name}", field, port)
                m.d.comb += port.value[field.inst_name].eq(field_value)
        with m.Switch(bus.address):
            for name, register in self._registers.items():
                port = getattr(self, name)
                with m.Case(register.address):
                    if register.node.has_sw_writable:
                        m.d.comb += port.written.eq(write_strobe & ~port.write_protect)
                    m.d.comb += [port.read.eq(read_strobe), selected_value.eq(port.value)]
                    m.d.comb += accepted.eq(read_strobe | port.written)
        m.d.sync += bus.done.eq(strobe)
        with m.If(strobe):
            m.d.sync += bus.error.eq(~accepted)
            m.d.sync += bus.read_data.eq(Mux(read_strobe, selected_value, 0))
        return m

    def _add_field(
        self, m: Module, name: str, field: FieldNode, port: wiring.PureInterface
    ) -> Value:
        """Add the storage of `field`, if it has any, and return its read value."""
        hw_data, sw_data = port.hw_write_data[field.inst_name], port.sw_write_data[field.inst_name]
        reset = field.get_property("reset")
        if field.is_hw_writable and not field.get_property("we"):
            return hw_data
        if not (field.is_sw_readable and field.implements_storage):
            return Value.cast(reset or 0)
        storage = Signal(field.width, init=reset, name=name)
        if field.get_property("counter"):
            with m.If(hw_data[0]):
                m.d.sync += storage.eq(storage + 1)
        elif field.get_property("woclr"):
            # If hardware sets the flag in the cycle in which software clears it, it stays set.
            with m.If(hw_data | port.written & sw_data):
                m.d.sync += storage.eq(hw_data)
        else:
            with m.If(port.written):
                m.d.sync += storage.eq(sw_data)
            if field.get_property("we"):
                with m.Elif(port.hw_write_enable):
                    m.d.sync += storage.eq(hw_data)
        return storage
