"""The C and Python drivers on an audio core: clocks, refusals, lost samples and restarts."""

from dataclasses import replace
from pathlib import Path

import cocotb
import pytest
from c_driver import INFER, OK, REFUSED, load_c_driver
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.clock import get_minimum_clock_hz
from tritwave_hw.config_file import load_config
from tritwave_hw.driver import AudioMode, BusError, Driver
from tritwave_hw.target.audio import BASE_CLOCK_HZ, round_up_clock_hz
from tritwave_sw.network_file import load_network
from tritwave_tb.bfm.harness_bus import BackoffBus
from tritwave_tb.build import get_idle_values
from tritwave_tb.simulators.clocks import PERIODS_PS, power_up

CONFIG = load_config(Path("config.toml"))
NETWORK = load_network(Path("network.safetensors"))
CYCLE_PS = PERIODS_PS["clk"]
I2S, PDM, SLOW_PDM, SPEAKER = 1, 2, 3, 8


async def power_up_core(dut):
    await power_up(dut, CONFIG, PERIODS_PS, get_idle_values(CONFIG))
    bus = BackoffBus(dut, CYCLE_PS)
    return bus, Driver(bus, CONFIG)


async def measure_level_cycles(pin):
    """Return the cycles of a high level and of the next low level."""
    times = []
    for edge in pin.rising_edge, pin.falling_edge, pin.rising_edge:
        await edge
        times.append(round(get_sim_time("ps") / CYCLE_PS))
    return times[1] - times[0], times[2] - times[1]


@cocotb.test(timeout_time=50, timeout_unit="ms")
async def c_driver_starts_each_microphone_clock(dut):
    bus, driver = await power_up_core(dut)
    call, network = load_c_driver(bus)
    assert await call("start_audio", network, INFER, I2S, 4) == REFUSED  # no network is loaded
    assert await call("load", network) == OK
    for mode, port, gain in (INFER, 16, 4), (INFER, I2S, 9), (INFER, I2S, 16), (0, I2S, 4):
        assert await call("start_audio", network, mode, port, gain) == REFUSED
    assert await call("start_audio", network, INFER, I2S, 4) == OK
    assert await measure_level_cycles(dut.i2s_sck) == (2, 2)
    assert await measure_level_cycles(dut.i2s_ws) == (128, 128)
    with pytest.raises(BusError):
        await driver.write("audio_input")
    assert await call("start_audio", network, INFER, PDM | SPEAKER, 8) == OK
    assert await measure_level_cycles(dut.pdm_clk) == (1, 1)
    assert await measure_level_cycles(dut.speaker_ws) == (128, 128)
    assert await call("stop") == OK
    assert not any(pin.value for pin in (dut.i2s_sck, dut.i2s_ws, dut.pdm_clk, dut.speaker_sck))

    # Without `pcm_tready`, the output fills, then the ring, and all later samples are lost.
    assert await call("start_audio", network, INFER, SLOW_PDM, 4) == OK
    initial_count = int(dut.event_count.value)
    for _ in range(200):
        await dut.pdm_clk.rising_edge
        await Timer(254 * CYCLE_PS, "ps")
    await Timer(20 * CYCLE_PS, "ps")
    assert await call("stop") == OK
    lost_count = await call("count_lost_samples")
    assert lost_count > 0 and lost_count + int(dut.event_count.value) - initial_count == 200
    assert "overrun" in await driver.acknowledge()
    assert not dut.pcm_tvalid.value


@cocotb.test(timeout_time=50, timeout_unit="ms")
async def the_compilers_clock_loses_no_sample_and_half_of_it_does(dut):
    _, driver = await power_up_core(dut)
    network = replace(NETWORK, input=replace(NETWORK.input, hop=1))
    program = compile_network(network, CONFIG)
    clock_hz = round_up_clock_hz(get_minimum_clock_hz(program), BASE_CLOCK_HZ)
    assert clock_hz > BASE_CLOCK_HZ
    await driver.load(program.image.tolist())
    for divisor, expected_flags in (1, set()), (clock_hz // BASE_CLOCK_HZ, {"overrun", "underrun"}):
        await driver.start_audio(AudioMode("i2s", clock_hz // divisor, speaker=True))
        await Timer(300 * clock_hz // divisor // 16_000 * CYCLE_PS, "ps")
        await driver.stop()
        assert await driver.acknowledge() & {"overrun", "underrun"} == expected_flags


@cocotb.test(timeout_time=50, timeout_unit="ms")
async def a_stop_ends_the_clock_after_a_whole_pulse(dut):
    _, driver = await power_up_core(dut)
    await driver.load(compile_network(NETWORK, CONFIG).image.tolist())
    await driver.start_audio(AudioMode("pdm", 200 * BASE_CLOCK_HZ))
    await dut.pdm_clk.rising_edge
    start_ps, stop = get_sim_time("ps"), cocotb.start_soon(driver.stop())
    await dut.pdm_clk.falling_edge
    assert round((get_sim_time("ps") - start_ps) / CYCLE_PS) == 100 and not stop.done()
    await stop
    await driver.write("audio_input", port=PDM, half_period=3)
    with pytest.raises(BusError):
        await driver.write("control", run=1)
