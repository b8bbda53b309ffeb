"""The arbiter between the exporters of windows and of maps."""

import random
from functools import partial

from amaranth import Module

from tritwave_hw.rtl.memory_port import MemoryPortSignature, add_arbiter


def test_arbiter_completes_each_write_once_and_holds_its_request(simulate):
    m, rng, writes = Module(), random.Random(0), []
    ports = [MemoryPortSignature().create(path=(name,)) for name in "ab"]
    merged = add_arbiter(m, "sync", *ports)

    async def run_initiator(index, ctx):
        port = ports[index]
        for address in range(index, 60, 2):
            for signal, value in (
                (port.valid, 1),
                (port.address, address),
                (port.data, 7 * address),
            ):
                ctx.set(signal, value)
            (error,) = await ctx.tick().sample(port.error).until(port.done)
            assert error == (address % 3 == 0)
            ctx.set(port.valid, 0)
            for _ in range(rng.randrange(3)):
                await ctx.tick()

    async def run_memory(ctx):
        while len(writes) < 60:
            request = await ctx.tick().sample(merged.address, merged.data).until(merged.valid)
            for _ in range(rng.randrange(3)):
                await ctx.tick()
            ctx.set(merged.done, 1)
            ctx.set(merged.error, request[0] % 3 == 0)
            assert (ctx.get(merged.address), ctx.get(merged.data)) == tuple(request)
            writes.append(tuple(request))
            await ctx.tick()
            ctx.set(merged.done, 0)

    simulate(m, partial(run_initiator, 0), partial(run_initiator, 1), run_memory)
    assert sorted(writes) == [(address, 7 * address) for address in range(60)]
    assert {address % 2 for address, _ in writes[:4]} == {0, 1}
