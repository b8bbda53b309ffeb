"""Monitors of the core's output pins. Each one runs until its task is cancelled."""

from collections.abc import Callable
from typing import Any

from cocotb.triggers import ReadOnly

TRACE_PINS = ("layer", "y", "x", "pair", "channel", "count", "pixels")


async def monitor_valid_cycles(clock: Any, valid: Any, callback: Callable[[], object]) -> None:
    """Call `callback` once in each cycle in which `valid` is high. Other cycles run no Python."""
    while True:
        await valid.rising_edge
        await clock.falling_edge
        while valid.value:
            callback()
            await clock.falling_edge


async def monitor_rising_edges(pin: Any, callback: Callable[[], object]) -> None:
    """Call `callback` in the read-only phase after each rising edge of `pin`."""
    while True:
        await pin.rising_edge
        await ReadOnly()
        callback()


async def monitor_scores(dut: Any, callback: Callable[[list[int]], object]) -> None:
    """Call `callback` with the scores of each inference, from the trace port."""
    scores: list[int] = []

    def sample_score() -> None:
        scores.append(dut.score_value.value.to_signed())
        if dut.score_last.value:
            callback(scores.copy())
            scores.clear()

    await monitor_valid_cycles(dut.clk, dut.score_valid, sample_score)


async def monitor_maps(dut: Any, callback: Callable[[list[list[int]]], object]) -> None:
    """Call `callback` with each output map, as the channel, y, x and value of each sample."""
    index_pins, samples = [dut.score_index, dut.score_y, dut.score_x], []

    def sample_value() -> None:
        samples.append([*(int(pin.value) for pin in index_pins), dut.score_value.value.to_signed()])
        if dut.score_last.value:
            callback(samples.copy())
            samples.clear()

    await monitor_valid_cycles(dut.clk, dut.score_valid, sample_value)


async def monitor_quantised_trace(
    dut: Any, unit_count: int, callback: Callable[[list[Any]], object]
) -> None:
    """Do as `monitor_trace`, with the list of the units' values in place of `pixels`."""
    pins, values_pin = [dut[f"trace_{name}"] for name in TRACE_PINS[:-1]], dut.trace_values
    width = len(values_pin) // unit_count
    mask, sign = (1 << width) - 1, 1 << width - 1

    def sample_values() -> None:
        word = int(values_pin.value)
        values = [(word >> unit * width & mask ^ sign) - sign for unit in range(unit_count)]
        callback([*(int(pin.value) for pin in pins), values])

    await monitor_valid_cycles(dut.clk, dut.trace_valid, sample_values)


async def monitor_trace(dut: Any, callback: Callable[[list[int]], object]) -> None:
    """Call `callback` with the values of `TRACE_PINS` for each output that a layer writes."""
    pins = [dut[f"trace_{name}"] for name in TRACE_PINS]
    await monitor_valid_cycles(
        dut.clk, dut.trace_valid, lambda: callback([int(pin.value) for pin in pins])
    )
