from fractions import Fraction
from math import ceil

import pytest

from tritwave_hw.config import Config
from tritwave_hw.rtl.frontends.framebuffer.timer import FractionalDivider


@pytest.mark.parametrize(
    "period", ["2", "8", "3", "9", "32", "33", "5/2", "176/3", "1000/7", "131071/65535"]
)
def test_ticks_do_not_drift(simulate, period):
    timer, period, ticks = FractionalDivider(Config()), Fraction(period), []

    async def count_steps(ctx):
        ctx.set(timer.period, int(period))
        ctx.set(timer.numerator, (period % 1).numerator)
        ctx.set(timer.denominator, period.denominator)
        ctx.set(timer.restart, 1)
        await ctx.tick()
        ctx.set(timer.restart, 0)
        ctx.set(timer.step, 1)
        for cycle in range(1, ceil(15 * period) + 1):
            if ctx.get(timer.tick):
                ticks.append(cycle)
            await ctx.tick()

    simulate(timer, count_steps)
    assert ticks == [ceil(k * period) for k in range(1, 16)]
