"""Logs a denoiser's output samples, from the stream `pcm` or the I2S pins `speaker`."""

import random
from collections.abc import Coroutine
from functools import partial
from typing import Any

from cocotb.triggers import ClockCycles, Event

from tritwave_sw.ir.denoising import PROCESSING_SAMPLES

from ...bfm.i2s_receiver import monitor_i2s_slots
from ..monitors import monitor_maps
from ..vector_run import VectorRun
from .interface import Monitor

_MAX_STALL_CYCLES = 100  # less than a sample period, so that a microphone loses no sample


class DenoisingMonitor(Monitor):
    def __init__(self, run: VectorRun, settings: dict[str, Any]) -> None:
        super().__init__(run, settings)
        self._samples: list[int] = []
        self._remaining_hop_count = run.header.driver_settings["frame_count"]
        self._is_complete = Event()
        self._unread_count = 0

    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        run, dut = self.run, self.run.dut
        monitors = [self._receive_speaker() if run.options.speaker else self._receive_stream()]
        if run.config.trace:
            monitors.append(monitor_maps(dut, partial(run.log_value, "map")))
        return monitors

    async def read_window(self, window: int) -> None:
        run, driver = self.run, self.run.driver
        if not run.dut.irq.value:
            await run.dut.irq.rising_edge
        await run.log_layer_counters()
        self._unread_count += (await driver.read("pending"))["unread"]
        await driver.read("result")
        await driver.write("pending", result=1)

    async def finish_output(self) -> None:
        """Stop the core after the clip's last sample, and clear the flags of what follows it."""
        driver = self.run.driver
        await self.run.read_last_window()
        await self._is_complete.wait()
        await driver.stop()
        await driver.write("pending", result=1, unread=1, underrun=1)

    async def read_final_state(self) -> dict[str, Any]:
        return {"unread": self._unread_count}

    async def _receive_stream(self) -> None:
        """`tvalid` is low between samples. With `stall_seed`, `tready` follows it late."""
        dut, seed = self.run.dut, self.run.options.stall_seed
        delays = None if seed is None else random.Random(seed)
        dut.pcm_tready.value = delays is None
        while True:
            await dut.pcm_tvalid.rising_edge
            await dut.clk.falling_edge
            if delays:
                stall_cycles = delays.choice([0, 0, 1, 2, _MAX_STALL_CYCLES])
                await ClockCycles(dut.clk, stall_cycles, rising=False)
                dut.pcm_tready.value = 1
            self._add_sample(dut.pcm_tdata.value.to_signed())
            if delays:
                await dut.clk.falling_edge
                dut.pcm_tready.value = 0

    async def _receive_speaker(self) -> None:
        """Skip the frames that precede the first sample, and require equal slots of 16 bits."""
        dut, slots = self.run.dut, list[int]()
        await self._wait_for_playback()

        def handle_slot(word: int) -> None:
            slots.append(word)
            if len(slots) == 2:
                assert slots[0] == slots[1] and not word % (1 << 16), f"a frame is {slots}"
                self._add_sample(word >> 16)
                slots.clear()

        await monitor_i2s_slots(dut.speaker_sck, dut.speaker_ws, dut.speaker_sd, handle_slot)

    async def _wait_for_playback(self) -> None:
        """Return at the start of the frame that is specified to carry the first sample."""
        dut = self.run.dut
        initial_count = int(dut.event_count.value)
        while (int(dut.event_count.value) - initial_count) % 2**32 < self.settings["hop"]:
            await dut.event_count.value_change
        for _ in range(PROCESSING_SAMPLES + 1):
            await dut.speaker_ws.falling_edge
        await dut.speaker_sck.rising_edge  # the last bit of the previous frame

    def _add_sample(self, sample: int) -> None:
        self._samples.append(sample)
        if len(self._samples) == self.settings["hop"] and self._remaining_hop_count:
            self.run.log_value("pcm", self._samples)
            self._samples = []
            self._remaining_hop_count -= 1
            if not self._remaining_hop_count:
                self._is_complete.set()
