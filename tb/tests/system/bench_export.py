"""Tests of the frame buffer's export of windows to memory."""

from dataclasses import replace

import numpy as np
from bus_models import raises_bus_error
from environment import (
    CLIP,
    CONFIG,
    EXPECTED_SCORES,
    EXPORT_BASE,
    FRAMES,
    NETWORK,
    Environment,
    test,
)

from tritwave_hw.driver import Mode


@test
async def window_is_in_memory_before_interrupt(dut):
    env = await Environment.power_up(dut, load=CONFIG.engine)
    await env.write("mask", window=1)
    await env.start_capture(infer=CONFIG.engine, export_address=EXPORT_BASE)
    await env.send_frames(0, 2)
    for end in (4, 6, 8):
        await env.send_frames(end - 2, end)
        await env.wait_for_interrupt()
        assert np.array_equal(env.decode_exported_window(), FRAMES[end - 4 : end])
        await env.wait_until_done()
        assert await env.acknowledge() - {"result"} == {"window"}
    if CONFIG.engine:
        assert await env.read_scores() == EXPECTED_SCORES[0]


@test
async def window_with_partial_tiles_exports_without_network(dut):
    env = await Environment.power_up(dut, load=False)
    assert await raises_bus_error(env.start_capture())
    encoder = replace(NETWORK.input, frames=2, width=9, height=6, downsample=False)
    frames = np.random.default_rng(0).integers(-1, 2, encoder.shape, np.int8)
    await env.start(encoder, CLIP.view, Mode(sensor=False, infer=False, export_address=EXPORT_BASE))
    for frame in frames:
        await env.write_frame(frame)
        await env.tick()
    await env.wait_until_done()
    assert np.array_equal(env.decode_exported_window(encoder.shape), frames)


@test
async def full_frames_are_exported_from_every_slot(dut):
    env = await Environment.power_up(dut, load=False)
    encoder = replace(NETWORK.input, frames=1, stride=1, width=16, height=4, downsample=False)
    await env.start(encoder, CLIP.view, Mode(sensor=False, infer=False, export_address=EXPORT_BASE))
    frame = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), encoder.shape)
    for sign in (1, -1):
        for _ in range(CONFIG.frames + 1):
            await env.write_frame(sign * frame[0])
            await env.tick()
            await env.wait_until_done()
            assert np.array_equal(env.decode_exported_window(encoder.shape), sign * frame)


@test
async def address_carry_reaches_every_bit(dut):
    env = await Environment.power_up(dut, load=False)
    encoder = replace(NETWORK.input, frames=1, width=8, height=1, downsample=False)
    for base in (2**bit - 4 for bit in range(2, 32)):
        await env.start(encoder, CLIP.view, Mode(infer=False, export_address=base))
        await env.tick()
        await env.wait_until_done()
        assert not env.decode_exported_window(encoder.shape, base).any()


@test
async def export_error_and_overwrite_set_flags(dut):
    env = await Environment.power_up(dut, load=False)
    encoder = replace(NETWORK.input, frames=1, stride=1)
    await env.start(encoder, CLIP.view, Mode(infer=False, export_address=EXPORT_BASE))
    env.memory.error_addresses = {EXPORT_BASE + 8}
    await env.send_frames(0, 1)
    await env.wait_until_done()
    assert await env.acknowledge() == {"export_error"} and len(env.memory.writes) == 2
    env.memory.error_addresses = set()
    for index in (1, 2):
        env.memory.writes.clear()
        await env.send_frames(index, index + 1)
        await env.wait_until_done()
        assert np.array_equal(env.decode_exported_window(encoder.shape), FRAMES[index : index + 1])
        assert (await env.counters())["overwritten"] == index - 1
    assert await env.acknowledge() == {"window", "overwritten"}
