"""The bank selection of a triple buffer, in which later results cannot tear the host's read."""

from typing import NamedTuple

from amaranth import Module, Mux, Signal, Value

from ..lib.bits import add_wire


class Banks(NamedTuple):
    write: Value  # holds the result in progress
    read: Value  # holds the host's snapshot
    has_snapshot: Value


def add_triple_buffer(m: Module, commit: Value, snapshot: Value, unread: Signal) -> Banks:
    """Return the banks, and drive `unread`: there has been no `snapshot` since the last `commit`.

    `commit` completes the result in progress. `snapshot` makes the last complete one readable.
    """
    write_bank, read_bank, has_snapshot = Signal(2), Signal(2, init=1), Signal()
    # The three banks are a permutation of 0, 1 and 2.
    spare_bank = add_wire(m, "spare_bank", ~(write_bank ^ read_bank))
    take_spare = add_wire(m, "take_spare", snapshot & unread)
    m.d.sync += unread.eq(commit | unread & ~snapshot)
    with m.If(take_spare):
        m.d.sync += [read_bank.eq(spare_bank), has_snapshot.eq(1)]
    with m.If(commit):
        m.d.sync += write_bank.eq(Mux(take_spare, read_bank, spare_bank))
    return Banks(write_bank, read_bank, has_snapshot)
