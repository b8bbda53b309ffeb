"""The occupancy of a window's cells, against the pixels that were written in its frames."""

import numpy as np
import pytest

from tritwave_hw.config import Config
from tritwave_hw.rtl.frontends.framebuffer.cell_occupancy import CellOccupancy

HEIGHT, WIDTH = 8, 12
CONFIG = Config(units=2, slices=2, slice_channels=1, frames=2, steps=2, width=WIDTH, height=HEIGHT)


def pack_bits(bits):
    return sum(1 << int(index) for index in np.flatnonzero(bits))


def expand_to_cells(mask):
    cells = np.pad(mask, 1).reshape(HEIGHT // 2 + 1, 2, -1, 2).any((1, 3))
    return cells.repeat(2, 0).repeat(2, 1)[1:-1, 1:-1]


def draw_update(rng, frame):
    """Return a write of a few pixels of one tile, and add those to `frame` if it is valid."""
    y, x, valid = int(rng.integers(HEIGHT // 4)), int(rng.integers(WIDTH // 4)), rng.random() < 0.7
    codes = rng.choice(3, (4, 4), p=[0.9, 0.05, 0.05])
    frame[4 * y : 4 * y + 4, 4 * x : 4 * x + 4] |= (codes > 0) & valid
    return {"valid": valid, "y": y, "x": x, "pixels": int(codes.ravel() @ 4 ** np.arange(16))}


@pytest.mark.parametrize(("frame_count", "stride"), [(8, 3), (2, 1), (1, 1), (2, 5), (3, 1)])
def test_occupancy_is_that_of_the_last_complete_window(simulate, frame_count, stride):
    cells, rng = CellOccupancy(CONFIG), np.random.default_rng(0)
    frames = np.zeros((frame_count + 7 * stride + 1, HEIGHT, WIDTH), bool)

    async def check_window(ctx, window):
        expected = expand_to_cells(window.any(0)) | (frame_count >= 3 * stride)
        assert ctx.get(cells.occupancy.rows) & (1 << HEIGHT) - 1 == pack_bits(expected.any(1))
        for y in range(HEIGHT):
            ctx.set(cells.occupancy.band, 1 << y)
            assert ctx.get(cells.occupancy.columns) == pack_bits(expected[y])

    async def bench(ctx):
        ctx.set(cells.frame_count, frame_count)
        ctx.set(cells.stride, stride)
        ctx.set(cells.tiles.rows, -1)
        ctx.set(cells.tiles.columns, -1)
        window = None
        for count, frame in enumerate(frames, 1):
            ends_window = count >= frame_count and (count - frame_count) % stride == 0
            for is_last in (False, True):
                if window is not None:  # also after a write to the next frame
                    await check_window(ctx, window)
                ctx.set(cells.update, draw_update(rng, frame))
                ctx.set(cells.close_frame, is_last)
                ctx.set(cells.close_window, is_last and ends_window)
                await ctx.tick()
            window = frames[count - frame_count : count] if ends_window else None

    simulate(cells, bench)
