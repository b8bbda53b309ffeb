# amaranth: UnusedElaboratable=no
"""The event front end's register bindings and limits, the host's tiles, and the exporter."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Module, Signal

from tritwave_hw.config import PRESETS
from tritwave_hw.driver import Mode, setting_words
from tritwave_hw.host.register_file import RegisterFile
from tritwave_hw.host.register_map import registers
from tritwave_hw.rtl.frontends.events import EventFrontEnd
from tritwave_hw.rtl.frontends.framebuffer.exporter import Exporter
from tritwave_hw.rtl.frontends.framebuffer.host_tile import HostTilePort
from tritwave_hw.target.frame_settings import get_settings_layout
from tritwave_sw.errors import InputError
from tritwave_sw.frames.builder import View
from tritwave_sw.network import FrameInput

CONFIG = PRESETS["tiny"]
SETTINGS = get_settings_layout(CONFIG)


def test_each_settings_register_is_bound_and_write_protected(simulate):
    """Only the bindings are simulated, so the test can set each register's value directly."""
    m, write_protect = Module(), Signal()
    register_file, frontend = RegisterFile(CONFIG), EventFrontEnd(CONFIG)
    frontend.bind_registers(m, register_file, write_protect)
    ports = {
        name: getattr(register_file, name)
        for name in registers(CONFIG)
        if name.startswith("settings_")
    }
    bound_fields = []

    async def set_each_field(ctx):
        for name, port in ports.items():
            for field, _ in port.value.shape():
                if field in SETTINGS.members:
                    all_ones = (1 << len(port.value[field])) - 1
                    ctx.set(port.value[field], all_ones)
                    assert ctx.get(frontend.settings) == SETTINGS.const({field: all_ones}), field
                    ctx.set(port.value[field], 0)
                    bound_fields.append(field)
            if name != "settings_mode":  # the top level protects it
                for level in (1, 0):
                    ctx.set(write_protect, level)
                    assert ctx.get(port.write_protect) == level, name

    simulate(m, set_each_field)
    assert sorted(bound_fields) == sorted(SETTINGS.members)


@pytest.mark.parametrize(
    ("y", "x", "pixels", "expected_pixels"),
    [
        (0, 0, 0x9999_6666, 0x9999_6666),
        (0, 1, 0x5555_5555, 0x0505_0505),
        (1, 0, 0xAAAA_AAAA, 0x00AA_AAAA),
        (1, 1, 0x5555_5555, 0x0005_0505),
        (2, 0, 1, None),
        (0, 2, 1, None),
        (0, 0, 0xC000_0000, None),
    ],
)
def test_host_tile_is_masked_or_rejected(simulate, y, x, pixels, expected_pixels):
    """The frame has 7 rows and 6 columns. An `expected_pixels` of None means a rejected tile."""
    port = HostTilePort(CONFIG)

    async def check_tile(ctx):
        ctx.set(port.settings, {"grid_height": 7, "grid_width": 6})
        ctx.set(port.tile, {"y": y, "x": x, "pixels": pixels})
        ctx.set(port.enable, 1)
        actual_pixels = ctx.get(port.update.pixels) if ctx.get(port.allowed) else None
        assert actual_pixels == expected_pixels

    simulate(port, check_tile)


@pytest.mark.parametrize(
    ("view", "mode", "message"),
    [
        (View(128, 128), Mode(255 * 30), None),
        (View(128, 128), Mode(sensor=False), "host_tiles = false"),
        (View(128, 128, left=1), Mode(), "x = 128 and y = 127 needs sensor_bits = 8"),
        (View(1, 1, top=128), Mode(), "needs sensor_bits = 8"),
        (View(128, 128), Mode(256 * 30), "256 cycles needs period_bits = 9"),
        (View(128, 128), Mode(3002), None),
        (View(128, 128), Mode(3001), "3001/30 cycles needs fraction_bits = 5"),
    ],
)
def test_settings_must_fit_narrow_registers(view, mode, message):
    config = replace(CONFIG, host_tiles=False, sensor_bits=7, period_bits=8, fraction_bits=4)
    with pytest.raises(InputError, match=message) if message else nullcontext():
        setting_words(config, FrameInput(fps=30, width=32, height=32), view, mode)


def test_exporter_assembles_tiles_from_single_pixels(simulate):
    config = replace(PRESETS["nano"], export=True)
    exporter, writes = Exporter(config), []
    codes = np.random.default_rng(0).integers(3, size=(config.frames, 4, 8))
    request, memory = exporter.frames.request, exporter.memory

    async def serve_exporter(ctx):
        ctx.set(exporter.settings, {"frames": 2, "grid_height": 4, "grid_width": 8})
        ctx.set(exporter.base_address, 100)
        for signal in (exporter.start, exporter.grant, memory.done):
            ctx.set(signal, 1)
        while not writes or not ctx.get(exporter.done):
            y, x, is_read = map(ctx.get, (request.y, request.x, request.rows))
            await ctx.tick()
            if is_read:
                ctx.set(exporter.frames.pixels, [[[code]] for code in codes[:, y, x].tolist()])
            if ctx.get(memory.valid):
                writes.append((ctx.get(memory.address), ctx.get(memory.data)))

    simulate(exporter, serve_exporter)
    tiles = (codes[frame, :, x : x + 4].ravel() for frame in range(2) for x in (0, 4))
    assert writes == list(enumerate((tile @ 4 ** np.arange(16) for tile in tiles), 100))
