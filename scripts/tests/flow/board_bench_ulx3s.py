"""The ULX3S's serial pins, driven by a UART model."""

import json
from pathlib import Path

import cocotb
from board_bench_uart import UartModel
from cocotb.triggers import Timer, with_timeout

from tritwave_tb.simulators.clocks import start_clocks

PERIOD_NS = 40


@cocotb.test()
async def send_frames(dut):
    plan = json.loads(Path("plan.json").read_text())
    bit_ns, responses = plan["bit_cycles"] * PERIOD_NS, []
    dut.rst.value = 0  # the reset button is released
    start_clocks(dut, {"clk": 1000 * PERIOD_NS})
    uart = UartModel(dut, 1000 * bit_ns)
    await Timer(plan["boot_cycles"] * PERIOD_NS + 7, "ns")
    for frame in map(bytes.fromhex, plan["frames"]):
        uart.send(frame)
        timeout_ns = 10 * len(frame) * bit_ns + plan["timeout_cycles"] * PERIOD_NS
        responses += await with_timeout(uart.receive(1), timeout_ns, "ns")
        assert dut.led.value == responses[-1]
    Path("responses.json").write_text(json.dumps(responses))
