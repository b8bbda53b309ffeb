"""Boots the firmware, sends a recording, and logs the words that the firmware outputs."""

import json
import os
from pathlib import Path

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from tritwave_hw.config_file import load_config
from tritwave_sw.events import read_recording
from tritwave_sw.frames.builder import split_frames
from tritwave_sw.network_file import load_network
from tritwave_tb.bfm.feeder import FeederDriver
from tritwave_tb.bfm.stream import StreamSource
from tritwave_tb.cosim.monitors import monitor_valid_cycles
from tritwave_tb.simulators.clocks import power_up


@cocotb.test(timeout_time=200, timeout_unit="ms")
async def firmware_processes_recording(dut):
    network, output_words = load_network(Path("network.safetensors")), []
    dut.boot.value = 0
    await power_up(dut, load_config(Path("config.toml")))
    firmware = np.frombuffer(Path("firmware.bin").read_bytes() + bytes(3), "u1")
    words = firmware[: len(firmware) // 4 * 4].view("<u4")
    await FeederDriver(dut, "host_words").send_words(words)

    def sample_output():
        output_words.append(dut.output_word.value.to_signed())

    cocotb.start_soon(monitor_valid_cycles(dut.clk, dut.output_valid, sample_output))
    dut.boot.value = 1

    # The port applies back-pressure to the first frame until the firmware starts the sensor.
    camera = StreamSource(dut)
    for events, ended_frame_count in split_frames(
        read_recording(os.environ["RECORDING"]), network.input.fps
    ):
        for _ in range(ended_frame_count):
            await dut.frame_tick.rising_edge
        await camera.send(events)
    await ClockCycles(dut.clk, 3000)
    Path("output_words.json").write_text(json.dumps(output_words))
