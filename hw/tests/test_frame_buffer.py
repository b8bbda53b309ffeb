"""The frame buffer alone, compared with the software frame builder."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.frontends.framebuffer.buffer import FrameBuffer
from tritwave_hw.target.frame_settings import count_sweep_cycles, get_settings_layout
from tritwave_sw.events.stream import Events, Recording
from tritwave_sw.frames.builder import View, build_frames
from tritwave_sw.network import FrameInput

_SIZES = {"width": 12, "height": 8, "frames": 3}
CONFIGS = {
    "two_ports": replace(PRESETS["tiny"], **_SIZES),
    "fpga": replace(PRESETS["tiny"], **_SIZES, clock_gating=False),
    "one_port": replace(PRESETS["tiny"], **_SIZES, ram_ports=1),
    "nano": replace(PRESETS["nano"], **_SIZES, sensor_bits=4, host_tiles=True),
}
DOWNSAMPLED = FrameInput(fps=1, frames=2, stride=1, width=16, height=12)


def configure_buffer(ctx, buffer, config, encoder, view, sensor=1):
    grid = {"grid_width": encoder.width, "grid_height": encoder.height, "off_sum": -encoder.off_sum}
    fields = asdict(encoder) | asdict(view) | grid | {"sensor": sensor}
    ctx.set(buffer.settings, {name: fields[name] for name, _ in get_settings_layout(config)})
    ctx.set(buffer.running, 1)
    ctx.set(buffer.ready, 1)


async def read_window(ctx, buffer, shape):
    """Read all patches of the window. A patch of several pixels starts outside the frame."""
    _, height, width = shape
    request = buffer.frames.request
    row_count, column_count = len(request.rows), len(request.columns)
    margin = int(row_count > 1)
    window = np.zeros((len(buffer.frames.pixels), height + 8, width + 8), np.int8)
    for y in range(0, height + margin, row_count):
        for x in range(0, width + margin, column_count):
            ctx.set(request, {"y": y - margin, "x": x - margin, "rows": -1, "columns": -1})
            await ctx.tick()
            pixels = np.array([list(map(list, frame)) for frame in ctx.get(buffer.frames.pixels)])
            window[:, y:, x:][:, :row_count, :column_count] = (pixels & 1) - (pixels >> 1)
    ctx.set(request, {})
    return window[: shape[0], margin:, margin:][:, :height, :width]


@pytest.mark.parametrize("config_name", CONFIGS)
@pytest.mark.parametrize(
    ("encoder", "view"),
    [
        (DOWNSAMPLED, View(16, 12)),
        (
            replace(DOWNSAMPLED, frames=3, stride=2, on_sum=1, off_sum=-3),
            View(12, 9, 3, 2, True, False, 0, 2, 1),
        ),
        (
            replace(DOWNSAMPLED, width=7, height=5, downsample=False),
            View(16, 12, 0, 1, False, True, 1),
        ),
    ],
)
def test_frames_match_model_at_one_event_per_cycle(simulate, config_name, encoder, view):
    """Each frame's first event is offered with the tick, and consecutive events share pixels.

    Only a sweep stalls events. One frame is empty, and one has events in a single tile.
    """
    config, rng = CONFIGS[config_name], np.random.default_rng(0)
    buffer, events_per_frame, frame_count = FrameBuffer(config), 150, 9
    indices = np.arange(events_per_frame * frame_count)
    frame_indices = indices // events_per_frame
    pixel_indices = np.maximum.accumulate(np.where(rng.random(len(indices)) < 0.7, indices, 0))
    x, y = rng.integers(17, size=(2, len(indices)), dtype=np.uint16)[:, pixel_indices]
    x[frame_indices == 3], y[frame_indices == 4] = 16 + x[frame_indices == 3], 3
    events = Events(frame_indices * 10**6, x, y, rng.random(len(x)) < 0.5)
    expected = np.array(list(build_frames(Recording("", lambda: iter([events])), encoder, view)))
    window_ends = []

    async def drive_buffer(ctx):
        configure_buffer(ctx, buffer, config, encoder, view)
        window_pending = False
        for index, (x, y, on) in enumerate(np.stack([events.x, events.y, events.on], 1).tolist()):
            frame_index, offset = divmod(index, events_per_frame)
            ctx.set(buffer.events.payload, {"x": x, "y": y, "on": on})
            ctx.set(buffer.events.valid, 1)
            ctx.set(buffer.tick, index > 0 and offset == 0)
            for _ in range(count_sweep_cycles(config) if offset == 0 else 0):
                assert not ctx.get(buffer.events.ready)
                await ctx.tick()
                ctx.set(buffer.tick, 0)
            assert ctx.get(buffer.events.ready)
            window_pending |= ctx.get(buffer.window_valid)
            await ctx.tick()
            if window_pending and offset == events_per_frame // 2:
                window_pending = False
                expected_window = expected[frame_index - encoder.frames : frame_index]
                window = await read_window(ctx, buffer, encoder.shape)
                np.testing.assert_array_equal(window, expected_window)
                assert ctx.get(buffer.activity) == np.count_nonzero(expected_window)
                window_ends.append(frame_index)

    simulate(buffer, drive_buffer)
    assert window_ends == list(range(encoder.frames, frame_count, encoder.stride))
    assert len(np.unique(expected)) == 3 and not expected[3].any()


@pytest.mark.parametrize("config_name", CONFIGS)
def test_host_tiles_replace_each_other_at_bus_speed(simulate, config_name):
    """A tile is rewritten after two cycles, and the next tile or the tick follows immediately."""
    config, rng = CONFIGS[config_name], np.random.default_rng(1)
    buffer, encoder = FrameBuffer(config), replace(DOWNSAMPLED, height=16, on_sum=4, off_sum=-1)
    replaced, expected = rng.integers(-1, 2, (2, *encoder.shape))

    async def write_frames(ctx):
        configure_buffer(ctx, buffer, config, encoder, View(16, 16), sensor=0)
        await ctx.tick().until(~buffer.tick_waiting)
        for frame_index in range(encoder.frames):
            for y, x in np.ndindex(2, 2):
                await ctx.tick().repeat(2)  # the write of `tile_at`
                for frames in (replaced, expected):
                    codes = frames[frame_index, 4 * y :, 4 * x :][:4, :4].ravel() % 3
                    pixels = int(codes @ 4 ** np.arange(16))
                    ctx.set(
                        buffer.tile,
                        {"valid": 1, "y": y, "x": x, "rows": -1, "columns": -1, "pixels": pixels},
                    )
                    await ctx.tick()
                    ctx.set(buffer.tile, {})
                    await ctx.tick()
            ctx.set(buffer.tick, 1)
            await ctx.tick()
            ctx.set(buffer.tick, 0)
            await ctx.tick().until(buffer.frame_closed)
        np.testing.assert_array_equal(await read_window(ctx, buffer, encoder.shape), expected)
        assert ctx.get(buffer.activity) == np.count_nonzero(expected)

    simulate(buffer, write_frames)


@pytest.mark.parametrize("config_name", CONFIGS)
def test_locked_frames_delay_tick_and_stall_events(simulate, config_name):
    config = CONFIGS[config_name]
    buffer, sweep_cycles = FrameBuffer(config), count_sweep_cycles(config)
    # locked, tick -> ready, overrun, frame_closed
    steps = [
        *[(0, 0, 0, 0, 0)] * sweep_cycles,
        (1, 0, 1, 0, 0),
        (1, 1, 0, 0, 0),
        (1, 0, 0, 0, 0),
        (1, 1, 0, 1, 0),
        *[(0, 0, 0, 0, 0)] * (sweep_cycles - 1),
        (0, 0, 1, 0, 0),
        (0, 0, 1, 0, 1),
        (0, 0, 1, 0, 0),
    ]

    async def drive_buffer(ctx):
        configure_buffer(ctx, buffer, config, DOWNSAMPLED, View(16, 12))
        for locked, tick, *expected in steps:
            ctx.set(buffer.locked, locked)
            ctx.set(buffer.tick, tick)
            outputs = buffer.events.ready, buffer.overrun, buffer.frame_closed
            assert list(map(ctx.get, outputs)) == expected
            await ctx.tick()

    simulate(buffer, drive_buffer)
