"""The feature-map memory, against NumPy arrays of what was written."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tritwave_hw.config import Config
from tritwave_hw.rtl.engine.feature_map_memory import FeatureMapMemory

SIZE, LANES = 6, 2
CONFIG = Config(
    **{"units": 2, "slices": 2, "slice_channels": 1, "channels": 4, "layers": 2, "steps": 2},
    **{"frames": 2, "width": 2 * SIZE, "height": 2 * SIZE, "map_words": 13},
)
# `base` makes the addresses wrap at `map_words`.
UNPACKED = {"packing": 0, "base": 10, "row_words": 2, "plane_words": 4}
PACKED = {"packing": 1, "base": 12, "row_words": 1, "plane_words": 2}


def pack_bits(bits):
    return sum(1 << int(index) for index in np.flatnonzero(bits))


async def pulse(ctx, signal):
    ctx.set(signal, 1)
    await ctx.tick()
    ctx.set(signal, 0)


async def write_map(ctx, memory, image, layer, sparse=False):
    """Write `image`, shaped (group, y, x, channel). With `sparse`, omit its empty pixels."""
    ctx.set(memory.layer, layer)
    for group, y, x in np.ndindex(image.shape[:3]):
        pixel = image[group, y, x]
        if sparse and not pixel.any():
            continue
        lane = x * len(pixel) % LANES
        word = {"plus": pack_bits(pixel > 0) << lane, "minus": pack_bits(pixel < 0) << lane}
        write = {"valid": 1, "y": y, "x": x, "group": group, "nonzero": int(pixel.any())}
        ctx.set(memory.write, write | {"word": word, "grain_mask": (1 << len(pixel)) - 1 << lane})
        await ctx.tick()
    ctx.set(memory.write.valid, 0)
    await pulse(ctx, memory.layer_done)


async def check_patches(ctx, memory, image, layer, origins):
    """Read a patch at each of `origins` in each group, and compare it with `image`."""
    ctx.set(memory.layer, layer)
    group_count, height, width, channel_count = image.shape
    for group, (y, x) in product(range(group_count), origins):
        rows = [0 <= y + r < height for r in range(4)]
        columns = [0 <= x + c < width for c in range(3 if channel_count == LANES else 4)]
        masks = {"rows": pack_bits(rows), "columns": pack_bits(columns)}
        ctx.set(memory.request, {"y": y, "x": x, **masks})
        ctx.set(memory.read_group, group)
        await ctx.tick()
        for r in np.flatnonzero(rows).tolist():
            row, valid = ctx.get(memory.rows[r]), ctx.get(memory.pixel_valid[r])
            trits = [(row.plus >> k & 1) - (row.minus >> k & 1) for k in range(3 * LANES)]
            pixels = np.reshape(trits, (-1, channel_count)).tolist()
            for c in np.flatnonzero(columns).tolist():
                actual = pixels[c] if valid >> c & 1 else [0] * channel_count
                assert actual == image[group, y + r, x + c].tolist(), (group, y + r, x + c)
    ctx.set(memory.request.rows, 0)


@pytest.mark.parametrize(
    ("addresses", "group_count", "channel_count", "port_count"),
    [(UNPACKED, 2, 2, 2), (PACKED, 1, 1, 1)],
)
def test_every_patch_reads_back(simulate, addresses, group_count, channel_count, port_count):
    memory = FeatureMapMemory(replace(CONFIG, skip=False, ram_ports=port_count))
    rng = np.random.default_rng(0)
    origins = list(product(range(-1, SIZE), repeat=2))

    async def bench(ctx):
        # The second image is read first at the addresses that the RAMs' outputs still hold.
        for reads in (origins, origins[:-8:-1]):
            image = rng.integers(-1, 2, (group_count, SIZE, SIZE, channel_count))
            await write_map(ctx, memory, image, {"output": addresses})
            await check_patches(ctx, memory, image, {"input": addresses}, reads)

    simulate(memory, bench)


def test_occupancy_bitmap_masks_stale_pixels(simulate):
    memory, rng = FeatureMapMemory(CONFIG), np.random.default_rng(0)
    shape = 1, SIZE, SIZE, LANES
    image = np.where(rng.random((SIZE, SIZE, 1)) < 0.2, rng.integers(-1, 2, shape), 0)
    occupied = image.any(axis=(0, 3))

    async def bench(ctx):
        await write_map(ctx, memory, np.ones(shape, int), {"output": UNPACKED})
        await write_map(ctx, memory, image, {"output": UNPACKED}, sparse=True)
        origins = list(product((-1, 2, 4), repeat=2))
        await check_patches(ctx, memory, image, {"input": UNPACKED, "has_occupancy": 1}, origins)
        assert ctx.get(memory.occupancy.rows) == pack_bits(occupied.any(axis=1))
        for y in range(SIZE - 1):
            ctx.set(memory.occupancy.band, 0b11 << y)
            assert ctx.get(memory.occupancy.columns) == pack_bits(occupied[y : y + 2].any(axis=0))

    simulate(memory, bench)


def test_ring_buffer_returns_past_maps_with_zeros_for_skipped_windows(simulate):
    memory, rng = FeatureMapMemory(replace(CONFIG, taps=3, skip=False)), np.random.default_rng(0)
    addresses = {"base": 10, "row_words": 1, "plane_words": 1}
    producer = {"output": addresses, "ring_step": 2, "ring_planes": 6}
    consumer = {"input": addresses, "last_group": 5}

    async def bench(ctx):
        images = []
        for window in range(9):
            await pulse(ctx, memory.window_start)
            if window in (3, 6):
                images.append(np.zeros((2, 1, 2, LANES), int))
                ctx.set(memory.layer, producer)
                await pulse(ctx, memory.window_skipped)
                await pulse(ctx, memory.layer_skipped)
                continue
            images.append(rng.choice([-1, 1], (2, 1, 2, LANES)))
            await write_map(ctx, memory, images[-1], producer)
            if len(images) >= 3:
                await check_patches(ctx, memory, np.concatenate(images[-3:]), consumer, [(0, 0)])

    simulate(memory, bench)
