"""Clock and reset generation, for use inside a cocotb test."""

from collections.abc import Mapping
from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Timer

from tritwave_hw.config import Config

from .interface import PORT_FEEDERS
from .pins import find_idle_values

# The paper's 17.6 and 50 MHz, and a bus clock that is unrelated to both.
PERIODS_PS = {"clk": 56_818, "sensor_clk": 20_000, "bus_clk": 37_106}
RESET_CYCLES = 8
_FEEDER_REQUESTS = [f"{name}_go" for name in ("host_words", *PORT_FEEDERS)]


def get_clock(dut: Any, config: Config, domain: str) -> Any:
    """Return the clock pin of `domain`, which is `sensor` or `bus`."""
    return dut[f"{domain}_clk"] if config.separate_clocks else dut.clk


async def power_up(
    dut: Any,
    config: Config,
    periods_ps: Mapping[str, int] = PERIODS_PS,
    idle_values: dict[str, int] | None = None,
) -> None:
    """Drive the inputs of a core or harness to their idle values, start the clocks, and reset."""
    idle_values = idle_values or find_idle_values(config)
    _drive_existing_pins(dut, idle_values | dict.fromkeys(_FEEDER_REQUESTS, 0) | {"rst": 0})
    clock_periods_ps = periods_ps if config.separate_clocks else {"clk": periods_ps["clk"]}
    await Timer(1, "ns")
    dut.rst.value = 1  # the harness needs a rising edge, whatever the initial value was
    await Timer(1, "ns")
    start_clocks(dut, clock_periods_ps)
    await apply_reset(dut, max(clock_periods_ps.values()))


def start_clocks(dut: Any, periods_ps: Mapping[str, int]) -> None:
    """Drive the pins that `periods_ps` names as clocks, low first, until the test ends."""
    for name, period_ps in periods_ps.items():
        Clock(dut[name], period_ps, "ps", impl="gpi").start(start_high=False)


async def apply_reset(dut: Any, slowest_period_ps: int) -> None:
    """Assert `rst` for `RESET_CYCLES` of the slowest clock, and wait as long after its release."""
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 1
    _drive_existing_pins(dut, dict.fromkeys(_FEEDER_REQUESTS, 0))
    await Timer(RESET_CYCLES * slowest_period_ps, "ps")
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 0
    await Timer(RESET_CYCLES * slowest_period_ps, "ps")


def _drive_existing_pins(dut: Any, values: Mapping[str, int]) -> None:
    for name, value in values.items():
        if hasattr(dut, name):
            dut[name].value = value
