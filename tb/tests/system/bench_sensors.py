"""The pin-level ports' timing, and protocol violations by the sensor."""

from dataclasses import replace

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from environment import CONFIG, EVENTS_BY_FRAME, EXPORT_BASE, NETWORK, Environment, test

from tritwave_hw.driver import Mode
from tritwave_hw.rtl.frontends.sensor.dvs128 import REQUEST_TIMEOUT_CYCLES
from tritwave_sw.frames.builder import View
from tritwave_tb.bfm.dvs128 import Dvs128
from tritwave_tb.bfm.dvs132s import X_END_CODE, Y_END_CODE, Dvs132s

SMALL_INPUT = replace(NETWORK.input, frames=1, stride=1, width=4, height=4, downsample=False)
Y_CODES, X_CODES = CONFIG.scan_y_codes, CONFIG.scan_x_codes


async def start_small_capture(dut, left=0, top=0):
    env = await Environment.power_up(dut, load=False)
    await env.start(
        SMALL_INPUT, View(4, 4, left, top), Mode(infer=False, export_address=EXPORT_BASE)
    )
    return env


async def read_event_counts(env):
    await ClockCycles(env.dut.clk, 16)
    counters = await env.counters()
    return counters["events"], counters["ignored"], counters["lost"]


async def capture_frame(env, encoder=SMALL_INPUT):
    await env.tick()
    await env.wait_until_done()
    return env.decode_exported_window(encoder.shape)[0]


def create_dvs128(dut):
    return Dvs128(dut.dvs128_req_n, dut.dvs128_ack_n, dut.dvs128_address)


@test
async def dvs132s_uses_configured_timing_and_tables(dut):
    env, sensor, start_times = await start_small_capture(dut, 128, 100), Dvs132s(dut, CONFIG), []
    for rows in (
        [],
        [(Y_CODES[64], [(X_CODES[51], 0b0001, 0b1000)]), (Y_CODES[65], [(X_CODES[50], 0b0110, 0)])],
    ):
        await sensor.send_rows(rows)
        start_times.append(sensor.start_time_ps)
    assert (start_times[1] - start_times[0], sensor.restart_width_ps) == (14e6, 2e6)
    assert await read_event_counts(env) == (4, 0, 0)
    assert CONFIG.scan_pixels == (2, 0, 3, 1)
    assert np.array_equal(
        await capture_frame(env), [[0, 0, 1, 0], [0, 0, 0, 1], [0, -1, 0, 0], [1, 0, 0, 0]]
    )


@test
async def dvs132s_decodes_every_code(dut):
    env, sensor = await Environment.power_up(dut, load=False), Dvs132s(dut, CONFIG)
    encoder = replace(SMALL_INPUT, width=16, height=16)
    for left in range(0, len(Y_CODES), 8):
        top, expected = left % len(X_CODES), np.zeros((16, 16))
        view = View(16, 16, 2 * left, 2 * top)
        await env.start(encoder, view, Mode(infer=False, export_address=EXPORT_BASE))
        pairs = list(zip(Y_CODES[left : left + 8], X_CODES[top:], strict=False))
        pairs += [(code, X_CODES[top]) for code in Y_CODES[left + len(pairs) : left + 8]]
        await sensor.send_rows([(y, [(x, 0b0010, 0)]) for y, x in pairs])
        for y, x in pairs:
            expected[2 * (X_CODES.index(x) - top), 2 * (Y_CODES.index(y) - left)] = 1
        await ClockCycles(dut.clk, 16)
        assert np.array_equal(await capture_frame(env, encoder), expected)
    unknown_codes = [
        set(range(1, 256)) - {*codes, end}
        for codes, end in ((Y_CODES, Y_END_CODE), (X_CODES, X_END_CODE))
    ]
    await sensor.send_rows(
        [*((y, []) for y in unknown_codes[0]), (Y_CODES[0], [(x, 1, 0) for x in unknown_codes[1]])]
    )
    assert (await read_event_counts(env))[2] == sum(map(len, unknown_codes))


@test
async def dvs132s_reports_protocol_errors_and_recovers(dut):
    env, sensor, unknown_code = await start_small_capture(dut), Dvs132s(dut, CONFIG), 0xFF
    on_and_off_group, valid_group = (X_CODES[1], 0b0011, 0b0001), (X_CODES[0], 0, 0b0010)
    await sensor.send_rows(
        [(unknown_code, []), (Y_CODES[0], [(unknown_code, 0b0101, 0), on_and_off_group])]
    )
    assert await read_event_counts(env) == (5, 0, 4)
    assert await env.acknowledge() == {"lost_event"}
    for rows in ([], [Y_CODES[0]]):  # a Y scan, then an X scan, without an end code
        await sensor.wait_for_read_out()
        for code in rows:
            await sensor.send_code("y", code)
            await sensor.wait_for_clock("x", in_reset=True)
        await sensor.send_code("x" if rows else "y", 0)
    await sensor.send_rows([(Y_CODES[0], [valid_group])])
    assert await read_event_counts(env) == (8, 0, 6)
    assert np.array_equal(await capture_frame(env), [[-1, 0, 0, 0], [0] * 4, [1, 0, 0, 0], [0] * 4])


@test
async def dvs128_reports_request_timeout_and_recovers(dut):
    env, sensor = await start_small_capture(dut), create_dvs128(dut)
    await sensor.assert_request(0x7FFE)
    await ClockCycles(dut.sensor_clk, REQUEST_TIMEOUT_CYCLES + 8)
    assert await read_event_counts(env) == (2, 0, 1) and await env.acknowledge() == {"lost_event"}
    await sensor.release_request()
    await sensor.assert_request(0x7EFF)
    assert await read_event_counts(env) == (3, 0, 1)
    assert np.array_equal(await capture_frame(env), [[1, 0, 0, 0], [-1, 0, 0, 0], [0] * 4, [0] * 4])


@test
async def concurrent_ports_lose_no_events(dut):
    env, events = await start_small_capture(dut), EVENTS_BY_FRAME[0][EVENTS_BY_FRAME[0].y < 104]
    scanned = events[np.lexsort([events.y, events.x // 2])]
    sends = env.send(events), create_dvs128(dut).send(events), Dvs132s(dut, CONFIG).send(scanned)
    for task in list(map(cocotb.start_soon, sends)):
        await task
    event_count, _, lost = await read_event_counts(env)
    assert (event_count, lost) == (3 * len(events), 0)
