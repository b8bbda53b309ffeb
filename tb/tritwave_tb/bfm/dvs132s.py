"""A pin-level model of the DVS132S."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from tritwave_hw.config import Config
from tritwave_hw.rtl.frontends.sensor.dvs132s import Dvs132sPort
from tritwave_hw.target.scan import get_code_tables
from tritwave_sw.events.stream import Events

from .scanning import X_GROUP_COUNT, get_scan_indices

# The protocol's constants are not imported from the RTL, so that a wrong one there fails a test.
CONTINUE_CODE, Y_END_CODE, X_END_CODE = 0x00, 0xB8, 0xB2
MAX_RESPONSE_DELAY_PS = 35_000  # the outputs may be invalid for this long after a clock rises

type Group = tuple[int, int, int]  # X code, ON mask, OFF mask
type Row = tuple[int, Iterable[Group]]  # Y code, groups


class Dvs132s:
    """Responds to read-outs, and asserts that the core follows the protocol's sequence.

    It uses the code tables of `config`, or the 4-of-8 simulation codes where those are unset.
    `delays` adds random response latency and continue codes.
    """

    def __init__(self, dut: Any, config: Config, delays: random.Random | None = None) -> None:
        self._pins = {name: dut[f"dvs132s_{name}"] for name in Dvs132sPort.PINS.members}
        self._config, self._delays = config, delays
        self._tables = get_code_tables(config, simulation=True)
        self.start_time_ps = self.restart_width_ps = 0.0  # of the latest read-out

    async def send(self, events: Events) -> None:
        """Send `events` in order. A new read-out starts wherever the scan index does not rise."""
        scan_indices = get_scan_indices(events, self._config)
        boundaries = np.flatnonzero(np.diff(scan_indices) <= 0) + 1
        for part in np.split(np.arange(len(scan_indices)), boundaries):
            rows = self._encode_rows(scan_indices[part].tolist(), events.on[part].tolist())
            await self.send_rows(rows)

    async def send_rows(self, rows: Iterable[Row]) -> None:
        """Respond to one complete read-out. The core does not scan a row with an unknown code."""
        await self.wait_for_read_out()
        for code, groups in rows:
            await self.send_code("y", code)
            if code in self._tables["y"]:
                await self.wait_for_clock("x", in_reset=True)
                for group in groups:
                    await self.send_code("x", *group)
                await self.send_code("x", X_END_CODE)
        await self.send_code("y", Y_END_CODE)

    async def wait_for_read_out(self) -> None:
        """Wait for SAMPLE, SENSEY, RESTART and the Y clock pulse during reset."""
        sample, sensey, restart = (self._pins[name] for name in ("sample", "sensey", "restart"))
        await sample.rising_edge
        self.start_time_ps = get_sim_time("ps")
        await sample.falling_edge
        assert not (sensey.value or restart.value), "SENSEY or RESTART is high when SAMPLE falls"
        await sensey.rising_edge
        await restart.rising_edge
        restart_time_ps = get_sim_time("ps")
        await restart.falling_edge
        self.restart_width_ps = get_sim_time("ps") - restart_time_ps
        await self.wait_for_clock("y", in_reset=True)

    async def wait_for_clock(self, axis: str, *, in_reset: bool = False) -> None:
        pins, reset_name = self._pins, f"{axis}rst_n"
        await pins[f"{axis}clk"].rising_edge
        assert pins["sxy"].value == (axis == "x"), f"{axis}clk rose with sxy = {pins['sxy'].value}"
        assert pins[reset_name].value != in_reset, f"expected {reset_name} = {int(not in_reset)}"

    async def send_code(self, axis: str, code: int, on_mask: int = 0, off_mask: int = 0) -> None:
        while self._delays and self._delays.random() < 0.2:
            await self.wait_for_clock(axis)
            self._drive_pins(CONTINUE_CODE, *self._delays.choices(range(16), k=2))
        await self.wait_for_clock(axis)
        if self._delays:
            self._drive_pins(code ^ 0xFF, on_mask ^ 0xF, off_mask ^ 0xF)
            await Timer(self._delays.randint(1, MAX_RESPONSE_DELAY_PS), "ps")
        self._drive_pins(code, on_mask, off_mask)

    def _drive_pins(self, code: int, on_mask: int, off_mask: int) -> None:
        pins = self._pins
        pins["xydata"].value, pins["on"].value, pins["off"].value = code, on_mask, off_mask

    def _encode_rows(self, scan_indices: list[int], polarities: list[bool]) -> Iterator[Row]:
        rows: dict[int, dict[int, list[int]]] = {}
        for scan_index, is_on in zip(scan_indices, polarities, strict=True):
            y, x = divmod(scan_index // 4, X_GROUP_COUNT)
            on_off_masks = rows.setdefault(y, {}).setdefault(x, [0, 0])
            on_off_masks[0 if is_on else 1] |= 1 << scan_index % 4
        for y, masks in rows.items():
            groups = [(self._tables["x"][x], on, off) for x, (on, off) in masks.items()]
            yield self._tables["y"][y], groups
