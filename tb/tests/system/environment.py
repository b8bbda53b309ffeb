"""The test environment of the bare core: its configuration, stimulus, bus models and driver."""

import logging
import os
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cocotb
import numpy as np
from bus_models import ApbBus, AxiBus, ExportMemory, SpiHost, WishboneBus, generate_stalls
from cocotb.triggers import ClockCycles
from cocotbext import axi

from tritwave_hw.compiler import compile_network
from tritwave_hw.config_file import load_config
from tritwave_hw.driver import Driver, Mode
from tritwave_hw.host.register_map import registers
from tritwave_hw.host.spi_bus import SpiBus
from tritwave_sw.clip import open_clip
from tritwave_sw.events import read_recording
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import split_frames
from tritwave_sw.network_file import load_network
from tritwave_tb.bfm.stream import encode_stream_words
from tritwave_tb.simulators.clocks import PERIODS_PS, get_clock, power_up

CONFIG = load_config(Path("config.toml"))
NETWORK = load_network(Path("network.safetensors"))
ADDRESSES = {name: register.address for name, register in registers(CONFIG).items()}
EXPORT_BASE = 0x8000_FF80
IMAGE = compile_network(NETWORK, replace(CONFIG, engine=True)).image.tolist()

# The bus models are slow, so the stimulus is every twelfth event.
_recording = read_recording(os.environ["RECORDING"])
_events = Events.join(_recording.chunks())[:60_000:12]
CLIP = open_clip(replace(_recording, chunks=lambda: iter([_events]), size=(128, 128)), NETWORK)
EVENTS_BY_FRAME = [events for events, _ in split_frames(CLIP.recording, NETWORK.input.fps)]
FRAMES = list(CLIP.frames())
EXPECTED_SCORES = [scores.tolist() for scores in CLIP.golden_scores()]
assert (
    len(EVENTS_BY_FRAME) == len(FRAMES) + 1
    and len(set(map(tuple, EXPECTED_SCORES))) > len(EXPECTED_SCORES) / 2
)


def test(function):
    """Declare a cocotb test with a timeout in simulated time."""
    return cocotb.test(timeout_time=40 if CONFIG.bus == "spi" else 2, timeout_unit="ms")(function)


class Environment(Driver):
    @classmethod
    async def power_up(cls, dut, *, load=True, **periods_ps):
        logging.disable(logging.WARNING - 1)
        await power_up(dut, CONFIG, periods_ps := periods_ps or PERIODS_PS)
        env = cls(dut, periods_ps)
        if load:
            await env.load(IMAGE)
        return env

    def __init__(self, dut, periods_ps=PERIODS_PS):
        clock = get_clock(dut, CONFIG, "bus")
        self.dut = dut
        if CONFIG.bus == "spi":
            self.spi = SpiHost(dut, periods_ps["bus_clk"], periods_ps["clk"], CONFIG.total_classes)
            self.bus = SpiBus(self.spi.exchange)
        else:
            models = {"apb": ApbBus, "axi4lite": AxiBus, "wishbone": WishboneBus}
            self.bus = models[CONFIG.bus](dut, clock)
        self.memory = ExportMemory(dut, clock, CONFIG.bus) if CONFIG.export else None
        pins = axi.AxiStreamBus.from_prefix(dut, "stream")
        self.source = axi.AxiStreamSource(pins, get_clock(dut, CONFIG, "sensor"), byte_lanes=1)
        self.source.set_pause_generator(generate_stalls())
        super().__init__(self.bus, CONFIG)

    async def start_capture(self, **mode):
        await self.start(NETWORK.input, CLIP.view, Mode(**mode))

    async def send(self, events):
        """Send `events`, and return when the frame buffer has accepted all of them."""
        await self.source.send(encode_stream_words(events).tolist())
        await self.source.wait()
        await ClockCycles(self.dut.clk, 16)

    async def send_frames(self, start, end):
        for events in islice(EVENTS_BY_FRAME, start, end):
            await self.send(events)
            await self.tick()

    async def wait_until_done(self):
        """Poll `status` until the core is not busy and no tick is pending."""
        while (status := await self.read("status"))["busy"] or status["tick_waiting"]:
            pass

    async def read_scores(self):
        await self.wait_until_done()
        return (await self.result(len(NETWORK.classes))).scores

    async def wait_for_interrupt(self):
        if not self.dut.irq.value:
            await self.dut.irq.rising_edge

    def decode_exported_window(self, shape=NETWORK.input.shape, base=EXPORT_BASE):
        """Decode and clear the recorded writes, by the format in docs/integration.md."""
        frames, height, width = shape
        rows, columns = -(-height // 4), -(-width // 4)
        addresses, words = np.array(self.memory.writes).T
        self.memory.writes.clear()
        assert addresses.tolist() == list(range(base, base + 4 * frames * rows * columns, 4))
        frame, y, x = np.indices(shape)
        codes = words[(frame * rows + y // 4) * columns + x // 4] >> 2 * (y % 4 * 4 + x % 4) & 3
        return np.array([0, 1, -1])[codes]
