"""The iCEBreaker's pins, driven in real time by the example's host code through a UART model."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import cocotb
import numpy as np
import pytest
from board_bench_uart import UartModel
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from tritwave_hw.compiler import compile_network
from tritwave_hw.driver import BusError
from tritwave_sw.events import Events, Recording
from tritwave_sw.frames import View
from tritwave_sw.network_file import load_network
from tritwave_tb.simulators.clocks import start_clocks
from tritwave_tb.simulators.launch import PROGRESS_FD_VARIABLE

sys.path.insert(0, str(Path(__file__).parents[3] / "examples/icebreaker"))
from link import Link
from player import Player
from top import CONFIG

CLOCK_PERIOD_PS = 83_334  # 12 MHz
BIT_PS = 249_000  # 4 Mbaud and 0.4% more, so that the bits have every phase against the clock
USB_LATENCY_PS = 16 * 10**9  # the default of the FT2232H's latency timer
PROGRAM = compile_network(load_network(Path("network.safetensors")), CONFIG)
EVENTS = Events(**np.load("events.npz"))


async def power_up(dut):
    dut.rst.value, dut.rx.value = 1, 1  # the button is released
    start_clocks(dut, {"clk": CLOCK_PERIOD_PS})
    await Timer(5, "us")
    return UartModel(dut, BIT_PS)


@cocotb.test()
async def play_recording(dut):
    uart, records = await power_up(dut), []
    await (player := Player(uart, PROGRAM)).start(View(**json.loads(Path("view.json").read_text())))
    uart.latency_ps, start_ps = USB_LATENCY_PS, int(get_sim_time("ps"))
    frame_end_times_ps, lags_ps, leds = [], [], []

    async def wait_until(seconds):
        frame_end_times_ps.append(start_ps + round(seconds * 1e12))
        if (delay_ps := frame_end_times_ps[-1] - int(get_sim_time("ps"))) > 0:
            await Timer(delay_ps, "ps")
        os.write(int(os.environ[PROGRESS_FD_VARIABLE]), b"frame\n")

    async for result in player.play(Recording("", lambda: iter([EVENTS])), wait_until):
        # The next tick has just been queued, so the LEDs still show this result.
        leds.append(None if dut.led_green_n.value else int(dut.led.value))
        lags_ps.append(uart.idle_time_ps - frame_end_times_ps[-1])
        records.append(asdict(result))
    assert dut.led_red_n.value == 1
    log = {"results": records, "leds": leds, "max_lag_ms": max(lags_ps[:-1]) / 1e9}
    Path("log.json").write_text(json.dumps(log))


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def errors_are_reported_and_break_resets_board(dut):
    uart = await power_up(dut)
    uart.send_break()
    with pytest.raises(BusError, match="refused a transfer at 0x0"):
        await Link(uart).write(0, [1])
    Link(uart).send_events(EVENTS[:300])  # the stopped core takes none
    await Timer(2, "ms")
    assert dut.led_red_n.value == 0
    uart.send_break()
    assert await Link(uart).read(0) == int.from_bytes(b"TRIT") and dut.led_red_n.value == 1
