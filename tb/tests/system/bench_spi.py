"""Tests of the SPI port, with frames that are written out as docs/integration.md gives them."""

import ctypes

from bus_models import raises_bus_error
from cocotb.task import bridge, resume
from cocotb.triggers import Timer
from environment import ADDRESSES, EXPECTED_SCORES, NETWORK, Environment, test

MASK = ADDRESSES["mask"]
WRITE_MASK = (0x8000 | MASK).to_bytes(2)
ACCEPTED, REFUSED = 1, 2


def encode_slots(*words):
    return b"".join(word.to_bytes(4) + b"\0" for word in words)


@test
async def each_word_of_a_burst_has_its_own_status(dut):
    env = await Environment.power_up(dut, load=False)
    command = (0x8000 | ADDRESSES["command"]).to_bytes(2)
    load, tick = 0b10, 0b01  # a tick is refused while the core is stopped
    reply = await env.spi.exchange(command + encode_slots(load, tick, load))
    assert [status & 3 for status in reply[6::5]] == [ACCEPTED, REFUSED, ACCEPTED]
    reply = await env.spi.exchange(bytes(2 + 2 * 5))
    assert [reply[2] & 3, reply[7] & 3] == [ACCEPTED] * 2 and reply[3:7] == reply[8:] == b"TRIT"
    assert (await env.spi.exchange(b"\0\1" + bytes(5)))[2] & 3 == REFUSED


@test
async def write_takes_effect_only_with_its_status_byte(dut):
    env = await Environment.power_up(dut, load=False)
    frame = WRITE_MASK + encode_slots(0x55)
    await env.spi.exchange(frame, is_selected=False)
    for bit_count in (1, 15, 16, 17, 47, 48):
        await env.spi.exchange(frame, bit_count=bit_count)
        assert await env.bus.read(MASK) == 0
    await env.spi.exchange(frame, bit_count=49)
    await Timer(1, "us")
    assert await env.bus.read(MASK) == 0x55


@test
async def late_response_ends_the_frame_without_corrupting_the_write(dut):
    env = await Environment.power_up(dut, load=False, clk=900_000, bus_clk=8_000, sensor_clk=50_000)
    slow_level_ps, env.spi.level_ps = env.spi.level_ps, 16_002
    reply = await env.spi.exchange(WRITE_MASK + encode_slots(0x0F, 0x30))
    assert [status & 3 for status in reply[6::5]] == [0, 0]
    assert await raises_bus_error(env.bus.write(MASK, [0xC0]))  # the first is still pending
    await Timer(10, "us")
    env.spi.level_ps = slow_level_ps
    assert await env.bus.read(MASK) == 0x0F


@test
async def c_driver_loads_starts_and_reads_golden_scores(dut):
    env, firmware = await Environment.power_up(dut, load=False), ctypes.CDLL("./firmware.so")
    core_device, no_core_status = 3, 1

    @ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)
    def exchange(device, pointer, count):
        frame = ctypes.string_at(pointer, count)
        reply = resume(env.spi.exchange)(frame, is_selected=device == core_device)
        ctypes.memmove(pointer, reply, count)

    start_core = bridge(lambda device: firmware.start_core(exchange, device))
    assert await start_core(0) == no_core_status
    assert await start_core(core_device) == 0
    await env.send_frames(0, NETWORK.span)
    await env.wait_until_done()
    read_score = bridge(lambda index: firmware.read_score(core_device, index))
    assert [await read_score(k) for k in range(len(NETWORK.classes))] == EXPECTED_SCORES[0]
