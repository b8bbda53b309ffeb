"""The memory port: the interface through which a block writes to system memory."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

DATA_BITS = 32
BYTE_ADDRESS_BITS = 32
WORD_ADDRESS_BITS = 30


class MemoryPortSignature(wiring.Signature):
    """Single-word writes, as the initiator sees them. It is independent of the bus protocol.

    The initiator holds `valid`, `address` and `data` until `done`. One write is outstanding at a
    time, and its latency is unbounded.

    valid   : Out(1)   Write request.
    address : Out(30)  Word address.
    data    : Out(32)  Write data.
    done    : In(1)    High for one cycle when the write completes.
    error   : In(1)    The memory rejected the write. Valid with `done`.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "address": Out(WORD_ADDRESS_BITS),
                "data": Out(DATA_BITS),
                "done": In(1),
                "error": In(1),
            }
        )


def add_arbiter(
    m: Module, domain: str, first: wiring.PureInterface, second: wiring.PureInterface
) -> wiring.PureInterface:
    """Return one initiator for the writes of two, which alternate while both have requests."""
    merged, grant = MemoryPortSignature().create(path=("merged",)), Signal(name="memory_grant")
    for index, port in enumerate((first, second)):
        with m.If(grant == index):
            wiring.connect(m, port, wiring.flipped(merged))
    with m.If(Mux(grant, first.valid, second.valid) & (merged.done | ~merged.valid)):
        m.d[domain] += grant.eq(~grant)
    return merged


def connect_memory_port(
    m: Module, port: wiring.PureInterface, access: wiring.PureInterface
) -> None:
    """Drive the bus transfer `access` from the initiator `port`, with zero latency."""
    m.d.comb += [
        access.valid.eq(port.valid),
        access.write.eq(1),
        access.address.eq(port.address << BYTE_ADDRESS_BITS - WORD_ADDRESS_BITS),
        access.data.eq(port.data),
        port.done.eq(access.done),
        port.error.eq(access.error),
    ]
