"""The memory self-test: one March controller, and a collar without state on each RAM."""

from typing import NamedTuple

from amaranth import Cat, Const, Fragment, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..cells.power import Isolation
from ..cells.ram import OnePortRam, Ram
from ..lib.bits import add_wire, build_mux
from .insertion import disconnect_inputs, get_component, insert_logic


class MarchElement(NamedTuple):
    """For each address: read what the previous element wrote, then write `pattern`."""

    descending: bool
    pattern: int  # two bits, repeated over the word


# March C-, then both alternating patterns, which find shorts between adjacent bits of a word. The
# first element ignores its reads. It is also the idle state, so it must be all zeros.
MARCH_ELEMENTS = (
    *(MarchElement(False, pattern) for pattern in (0b00, 0b11, 0b00)),
    *(MarchElement(True, pattern) for pattern in (0b11, 0b00)),
    *(MarchElement(False, pattern) for pattern in (0b01, 0b10, 0b00)),
)


class CollarSignature(wiring.Signature):
    """The test port of a RAM of `depth` words. All inputs but `expected` are zero unless `active`.

    active      : In(1)      Disconnects the RAM from its client.
    read, write : In(1)      Access the whole word at `address`.
    address     : In(range)
    pattern     : In(2)      The data to write, repeated over the word.
    expected    : In(2)      The expected read data, repeated over the word.
    mismatch    : Out(1)     The RAM's output differs from `expected`.
    """

    def __init__(self, depth: int) -> None:
        self.depth = depth
        controls = dict.fromkeys(("active", "read", "write"), In(1))
        patterns = dict.fromkeys(("pattern", "expected"), In(2))
        super().__init__({**controls, "address": In(range(depth)), **patterns, "mismatch": Out(1)})


def insert_collars(fragment: Fragment, platform: object) -> list[wiring.PureInterface]:
    """Add a collar to each RAM in `fragment`, in that RAM's parent, and return their ports."""
    return insert_logic(fragment, platform, "collar", _add_collar)


def _add_collar(parent: Fragment, child: Fragment, name: str) -> wiring.PureInterface | None:
    ram = get_component(child)
    if not (isinstance(ram, OnePortRam) or (isinstance(ram, Ram) and ram.port_count == 2)):
        return None
    port = CollarSignature(ram.depth).create(path=(name, "collar"))
    test_values = {
        "write_enable": port.write.replicate(ram.lanes),
        "write_data": port.pattern.replicate(ram.width)[: ram.width],
    }
    if isinstance(ram, OnePortRam):
        test_values |= {"enable": port.read | port.write, "address": port.address}
    else:
        test_values["read_enable"] = port.read
        test_values |= dict.fromkeys(("read_address", "write_address"), port.address)
    inputs = {f"{name}_client_{pin}": getattr(ram, pin) for pin in test_values}
    for source, (pin, value) in zip(
        disconnect_inputs(parent, inputs), test_values.items(), strict=True
    ):
        parent.add_statements("comb", getattr(ram, pin).eq(Mux(port.active, 0, source) | value))
    # An AND tree and an OR tree are smaller than an XOR for each bit.
    mismatches = (
        Mux(port.expected[parity], ~ram.read_data[parity::2].all(), ram.read_data[parity::2].any())
        for parity in range(min(ram.width, 2))
    )
    parent.add_statements("comb", port.mismatch.eq(Cat(mismatches).any()))
    return port


class MemoryTest(wiring.Component):
    """Runs `MARCH_ELEMENTS` on all RAMs at once, and leaves them filled with zeros.

    It takes 16 cycles for each word of the deepest RAM, with that depth rounded up to a power of
    two. Set `collars` before elaboration. With `isolate`, the collars' outputs pass through
    isolation cells.

    Ports:
        start   : In(1)   Starts the test. Allowed only while `running` is low.
        running : Out(1)  The test owns the RAMs, whose clocks must run.
        passed  : Out(1)  The last test found no fault. Valid while `running` is low.
    """

    def __init__(self, isolate: Value | None = None) -> None:
        self.collars: list[wiring.PureInterface] = []
        self._isolate = isolate
        super().__init__({"start": In(1), "running": Out(1), "passed": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_write, element = Signal(), Signal(range(len(MARCH_ELEMENTS)))
        word_index = Signal(max(len(collar.address) for collar in self.collars))
        step = Cat(is_write, word_index, element)
        with m.If(self.running):
            m.d.sync += step.eq(step + 1)

        def look_up(name: str, width: int, values: list[int]) -> Signal:
            return add_wire(m, name, build_mux(element, [Const(each, width) for each in values]))

        patterns = [each.pattern for each in MARCH_ELEMENTS]
        pattern = look_up("pattern", 2, patterns)
        expected = look_up("expected", 2, [0, *patterns[:-1]])
        descending = look_up("descending", 1, [each.descending for each in MARCH_ELEMENTS])
        address = add_wire(m, "address", word_index ^ descending.replicate(len(word_index)))
        selected = {
            depth: add_wire(m, f"below_{depth}", self.running & (address < depth))
            for depth in sorted({collar.signature.depth for collar in self.collars})
        }
        for collar in self.collars:
            m.d.comb += [
                collar.active.eq(self.running),
                collar.read.eq(selected[collar.signature.depth] & ~is_write),
                collar.write.eq(selected[collar.signature.depth] & is_write),
                collar.address.eq(address),
                collar.pattern.eq(pattern),
                collar.expected.eq(expected),
            ]
        # A word is compared in the cycle of its write, which follows that of its read.
        faults = Cat(collar.write for collar in self.collars) & self._add_mismatches(m)
        with m.If(self.start):
            m.d.sync += [self.running.eq(1), self.passed.eq(1)]
        with m.Else():
            m.d.sync += self.running.eq(self.running & ~step.all())
            m.d.sync += self.passed.eq(self.passed & ~(element.any() & faults.any()))
        return m

    def _add_mismatches(self, m: Module) -> Signal:
        sources = [collar.mismatch for collar in self.collars]
        mismatches = Signal(len(sources))
        if self._isolate is None:
            m.d.comb += mismatches.eq(Cat(sources))
        else:
            m.submodules.isolation, statements = Isolation.create_between(
                self._isolate, sources, [mismatches]
            )
            m.d.comb += statements
        return mismatches
