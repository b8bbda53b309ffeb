"""Tests of the register bus, for every protocol."""

import random

import cocotb
from bus_models import raises_bus_error
from cocotb.triggers import Timer
from environment import (
    ADDRESSES,
    CONFIG,
    EVENTS_BY_FRAME,
    EXPECTED_SCORES,
    FRAMES,
    NETWORK,
    Environment,
    test,
)

from tritwave_hw.core import signature
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_tb.simulators.clocks import PERIODS_PS, apply_reset, get_clock, power_up

COUNTERS_ADDRESS, LAYERS_ADDRESS = 0x80, 0x200


@cocotb.skipif(not CONFIG.engine)
@test
async def stream_events_produce_golden_scores(dut):
    env = await Environment.power_up(dut)
    await env.write("mask", result=1)
    await env.start_capture()
    await env.send_frames(0, NETWORK.span - 2)
    for index in range(2):
        start = NETWORK.span - 2 + 2 * index
        await env.send_frames(start, start + 2)
        await env.wait_for_interrupt()
        assert await env.acknowledge() == {"window", "result"}
        assert await env.read_scores() == EXPECTED_SCORES[index] and not dut.irq.value
    if CONFIG.counters:
        counts = await env.counters()
        assert counts["events"] == sum(map(len, EVENTS_BY_FRAME[: counts["frames"]]))
        assert counts["unread"] == 0


@cocotb.skipif(not CONFIG.engine or CONFIG.bus == "spi")  # the regression does this over SPI
@test
async def host_frames_produce_golden_scores(dut):
    env = await Environment.power_up(dut)
    await env.start_capture(sensor=False)
    for frame in FRAMES[: NETWORK.span]:
        await env.write_frame(frame)
        await env.tick()
    assert await env.read_scores() == EXPECTED_SCORES[0]


@test
async def invalid_transfers_return_errors_without_side_effects(dut):
    env = await Environment.power_up(dut, load=False)
    bus, end_address = env.bus, ADDRESSES[f"score_{CONFIG.total_classes - 1}"] + 4
    await env.write("mask", bad_access=1)
    transfers = [
        bus.read(0x3C),
        bus.read(end_address),
        bus.write(0xFFC, [1]),
        bus.write(ADDRESSES["id"], [1]),
        bus.write(COUNTERS_ADDRESS, [1]),
    ]
    if CONFIG.bus != "spi":  # which has no byte strobes
        transfers.append(bus.write_byte(ADDRESSES["mask"], 0))
    if not CONFIG.counters:
        transfers += [bus.read(COUNTERS_ADDRESS), bus.read(LAYERS_ADDRESS)]
    for transfer in transfers:
        assert await raises_bus_error(transfer)
        await env.wait_for_interrupt()
        assert await env.acknowledge() == {"bad_access"}
    assert await bus.read(ADDRESSES["id"]) == int.from_bytes(b"TRIT")
    assert not any((await env.counters()).values()) and not dut.irq.value


async def check_read_back(env, name):
    for word in random.sample(range(2**32), 12):
        await env.bus.write(ADDRESSES[name], [word])
        assert await env.bus.read(ADDRESSES[name]) == word


@test
@cocotb.parametrize(periods_ps=[(7_002, 61_006), (61_006, 7_002), (20_000, 20_002)])
async def transfers_cross_unrelated_clocks(dut, periods_ps):
    core_ps, bus_ps = periods_ps
    env = await Environment.power_up(
        dut, load=False, clk=core_ps, bus_clk=bus_ps, sensor_clk=50_000
    )
    names = ["settings_frame_time", "settings_frame_fraction"]
    # AXI's reads and writes may overlap.
    concurrent_names = names if hasattr(dut, "bus_arvalid") else names[:1]
    for task in [cocotb.start_soon(check_read_back(env, name)) for name in concurrent_names]:
        await task


@test
async def outputs_are_stable_during_reset(dut):
    pins = iterate_ports(signature(CONFIG).create())
    names = [name for name, is_input, _ in pins if not (is_input or name.startswith("dvs132s"))]
    await power_up(dut, CONFIG)
    reset_task = cocotb.start_soon(apply_reset(dut, max(PERIODS_PS.values())))
    samples = {name: [] for name in names if not name.endswith("_tready")}
    while not reset_task.done():
        await Timer(5, "ns")
        for name, values in samples.items():
            values.append(int(dut[name].value))
    assert not [name for name, values in samples.items() if len(set(values)) != 1]


@cocotb.skipif(CONFIG.bus != "axi4lite")
@test
async def pending_reads_and_writes_alternate(dut):
    await power_up(dut, CONFIG)
    clock, grants = get_clock(dut, CONFIG, "bus"), ""
    await clock.falling_edge
    for pin in ("awvalid", "wvalid", "arvalid", "bready", "rready"):
        dut[f"bus_{pin}"].value = 1
    while len(grants) < 6:
        await clock.falling_edge
        if dut.bus_arready.value:
            grants += "r"
        if dut.bus_awready.value:
            grants += "w"
    assert grants in ("rwrwrw", "wrwrwr")
