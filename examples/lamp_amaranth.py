"""The lamp in Amaranth's own simulator. The host writes one inference's frames over APB."""

from amaranth.sim import Simulator
from lamp import CONFIG, NETWORK, Lamp

import tritwave


class Apb:
    """A `tritwave.Bus`."""

    def __init__(self, ctx, bus):
        self.ctx, self.bus = ctx, bus

    async def read(self, address):
        return await self.transfer(paddr=address, pwrite=0)

    async def write(self, address, words):
        for word in words:
            await self.transfer(paddr=address, pwrite=1, pwdata=word, pstrb=0b1111)

    async def transfer(self, **pins):
        ctx, bus = self.ctx, self.bus
        for name, value in {**pins, "psel": 1, "penable": 0}.items():
            ctx.set(getattr(bus, name), value)
        await ctx.tick()
        ctx.set(bus.penable, 1)
        (data,) = await ctx.tick().sample(bus.prdata).until(bus.pready)
        ctx.set(bus.psel, 0)
        return data


async def run_host(ctx):
    clip = tritwave.open_clip(tritwave.simulate_gesture("left_hand_wave", seconds=0.29), NETWORK)
    driver = tritwave.Driver(Apb(ctx, lamp.bus), CONFIG)
    await driver.load(tritwave.compile_network(NETWORK, CONFIG).image.tolist())
    await driver.write("mask", result=1)
    await driver.start(NETWORK.input, clip.view, tritwave.Mode(sensor=False, votes=1))
    for frame in clip.frames():
        await driver.write_frame(frame)
        await driver.tick()
    await ctx.tick().until(lamp.irq)
    result = await driver.result(len(NETWORK.classes))
    assert not list(tritwave.compare_scores(clip, [result.scores]))
    print(f"scores {result.scores}, as in the golden model; light {ctx.get(lamp.light)}")


lamp = Lamp()
simulator = Simulator(lamp)
simulator.add_clock(1 / 50e6)
simulator.add_testbench(run_host)
simulator.run()
