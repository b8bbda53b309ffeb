"""A wake-up synchroniser: a two-flop synchroniser whose clock may be gated."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class WakeUpSynchroniser(wiring.Component):
    """Synchronises an asynchronous input, and requests its own clock while the input changes.

    `wake` is asynchronous, so the first clock pulse that it enables may be truncated. That is safe
    only if no other register on that clock changes on that pulse: see `Core`.

    Ports:
        pin   : In(1)   The asynchronous input.
        level : Out(1)  `pin`, two clock edges later.
        wake  : Out(1)  The domain `sync` must run while this is high.
    """

    def __init__(self, init: int = 0) -> None:
        super().__init__({"pin": In(1, init=init), "level": Out(1, init=init), "wake": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage0, stage1 = (
            Signal(init=self.pin.init, reset_less=True, name=f"stage{k}") for k in range(2)
        )
        m.d.sync += [stage0.eq(self.pin), stage1.eq(stage0)]
        m.d.comb += [self.level.eq(stage1), self.wake.eq((self.pin != stage0) | (stage0 != stage1))]
        return m
