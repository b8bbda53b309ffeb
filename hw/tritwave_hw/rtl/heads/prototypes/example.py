"""The progress of an example."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....target.prototypes import MAX_EXAMPLE_WINDOWS
from ...lib.bits import add_wire


class ExampleCounter(wiring.Component):
    """Counts an example's windows, and selects those to merge.

    write        : In(1)      Starts an example of `window_count` windows. 0 ends the current one.
    window_count : In(range)  Must be 0 while `active`.
    window_done  : In(1)      Pulse: a window has been scored or skipped.
    has_activity : In(1)      With `window_done`: it has scores and enough activity.
    merging      : In(1)      A merge is in progress.
    merge        : Out(1)     With `window_done`: merge that window.
    remaining    : Out(range) The windows that the example still needs.
    active       : Out(1)     An example is in progress.
    has_merged   : Out(1)     The current or last example has merged a window.
    done         : Out(1)     Pulse: the example ends, after its last merge.
    """

    def __init__(self) -> None:
        windows = range(MAX_EXAMPLE_WINDOWS + 1)
        super().__init__(
            {
                **dict.fromkeys(("write", "window_done", "has_activity", "merging"), In(1)),
                "window_count": In(windows),
                "remaining": Out(windows),
                **dict.fromkeys(("merge", "active", "has_merged", "done"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        needs_window = add_wire(m, "needs_window", self.remaining.any())
        m.d.comb += [
            self.merge.eq(self.window_done & needs_window & self.has_activity),
            self.done.eq(self.active & ~needs_window & ~self.merging),
        ]
        with m.If(self.write):
            m.d.sync += self.remaining.eq(self.window_count)
        with m.Elif(self.window_done & needs_window):
            m.d.sync += self.remaining.eq(self.remaining - 1)
        with m.If(self.write & self.window_count.any()):
            m.d.sync += [self.active.eq(1), self.has_merged.eq(0)]
        with m.If(self.merge):
            m.d.sync += self.has_merged.eq(1)
        with m.If(self.done):
            m.d.sync += self.active.eq(0)
        return m
