"""The words of a real EVT 2.0 file at the pins of the port `evt2`."""

import os
from pathlib import Path

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from tritwave_hw.compiler import compile_network
from tritwave_hw.config_file import load_config
from tritwave_hw.driver import Driver, Mode
from tritwave_sw.clip import open_clip
from tritwave_sw.events import read_recording
from tritwave_sw.events.formats.common import read_header
from tritwave_sw.frames.builder import split_frames
from tritwave_sw.network_file import load_network
from tritwave_tb.bfm.evt2 import TYPE_SHIFT, Evt2Source
from tritwave_tb.bfm.harness_bus import HarnessBus
from tritwave_tb.cosim.binning import count_ignored_events
from tritwave_tb.simulators.clocks import power_up


@cocotb.test(timeout_time=1, timeout_unit="sec")
async def file_words_give_golden_scores(dut):
    config, network = load_config(Path("config.toml")), load_network(Path("network.safetensors"))
    path = Path(os.environ["RECORDING"])
    clip = open_clip(read_recording(path), network)
    words = np.fromfile(path, "<u4", offset=read_header(path, b"%", b"% end")[1])
    # A tick precedes the word of each frame's first event, as the software reader counts them.
    event_indices, tick_indices = np.flatnonzero(words >> TYPE_SHIFT < 2), []
    event_count = 0
    for events, ended_count in split_frames(clip.recording, network.input.fps):
        tick_indices += [event_indices[event_count]] * ended_count
        event_count += len(events)
    *frame_words, last_words = np.split(words, tick_indices)

    await power_up(dut, config, dict.fromkeys(("clk", "sensor_clk", "bus_clk"), 20_000))
    driver, source, scores = Driver(HarnessBus(dut), config), Evt2Source(dut), []
    await driver.load(compile_network(network, config).image.tolist())
    await driver.start(network.input, clip.view, Mode())
    for block in frame_words:
        await source.send_words(block)
        await ClockCycles(dut.clk, 32)
        await driver.tick()
        await driver.wait_until_idle()
        if "result" in await driver.acknowledge():
            scores.append((await driver.result(len(network.classes))).scores)
    await source.send_words(last_words)
    await ClockCycles(dut.clk, 32)

    assert scores == [expected.tolist() for expected in clip.golden_scores()]
    assert len(set(map(tuple, scores))) > len(scores) / 2
    counters = await driver.counters()
    assert (counters["events"], counters["lost"]) == (539_481, 0) and len(words) > 539_481
    assert counters["ignored"] == count_ignored_events(clip)
