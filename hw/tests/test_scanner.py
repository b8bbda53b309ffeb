"""The scanner, against a model that inspects each block's receptive field."""

from itertools import product

import numpy as np
import pytest

from tritwave_hw.config import Config
from tritwave_hw.rtl.engine.scanner import Scanner

SIZE = 9
CONFIG = Config(units=2, slices=2, slice_channels=1, frames=2, steps=2, width=SIZE, height=SIZE)


def get_expected_blocks(image, layer):
    def get_field(axis, index):
        start = index * axis["pitch"] - axis["pad"]
        return slice(max(start, 0), start + axis["field"])

    y_axis, x_axis = layer["y"], layer["x"]
    column_count = len(range(0, x_axis["outputs"], 2 if layer["dual_output"] else 1))
    return [
        (y, x)
        for y, x in product(range(y_axis["outputs"]), range(column_count))
        if not layer["skip"] or image[get_field(y_axis, y), get_field(x_axis, x)].any()
    ]


def draw_axis(rng):
    pitch, pad = int(rng.choice([1, 2, 4])), int(rng.integers(2))
    field, outputs = int(rng.integers(1 + pad, 7)), int(rng.integers(1, SIZE // pitch + 1))
    return {"pitch": pitch, "pad": pad, "field": field, "outputs": outputs}


def pack_bits(bits):
    return sum(1 << int(index) for index in np.flatnonzero(bits))


async def run_scan(ctx, scanner, image, layer, get_ready, extra_ports=()):
    """Return the blocks and their cycles, counted from `start`."""
    ctx.set(scanner.layer, layer)
    ctx.set(scanner.occupancy.rows, pack_bits(image.any(axis=1)))
    ctx.set(scanner.start, 1)
    await ctx.tick()
    ctx.set(scanner.start, 0)
    blocks, cycles = [], []
    for cycle in range(1, 500):
        if not ctx.get(scanner.busy):
            return blocks, cycles
        for query in (scanner.occupancy, scanner.lower_occupancy):
            rows = [y for y in range(SIZE) if ctx.get(query.band) >> y & 1]
            ctx.set(query.columns, pack_bits(image[rows].any(axis=0)))
        ctx.set(scanner.blocks.ready, ready := get_ready())
        if ready and ctx.get(scanner.blocks.valid):
            block = ctx.get(scanner.blocks.payload)
            blocks.append((block.y, block.x, *(ctx.get(port) for port in extra_ports)))
            cycles.append(cycle)
        await ctx.tick()
    pytest.fail("the scanner is still busy after 500 cycles")


def test_scanner_emits_expected_blocks_under_back_pressure(simulate):
    scanner, rng = Scanner(CONFIG), np.random.default_rng(0)

    async def bench(ctx):
        for density, skip, dual_output, _ in product((0, 0.03, 0.2), (0, 1), (0, 1), range(4)):
            image = rng.random((SIZE, SIZE)) < density
            layer = {
                "y": draw_axis(rng),
                "x": draw_axis(rng),
                "skip": skip,
                "dual_output": dual_output,
            }
            blocks, _ = await run_scan(ctx, scanner, image, layer, lambda: rng.random() < 0.6)
            assert blocks == get_expected_blocks(image, layer)

    simulate(scanner, bench)


def test_skipped_blocks_take_no_cycle(simulate):
    scanner, image = Scanner(CONFIG), np.zeros((SIZE, SIZE), bool)
    image[[0, 0, 5, 8], [1, 8, 4, 0]] = True
    axis = {"pitch": 1, "pad": 0, "field": 1, "outputs": SIZE}

    async def bench(ctx):
        layer = {"y": axis, "x": axis, "skip": 1}
        blocks, cycles = await run_scan(ctx, scanner, image, layer, lambda: True)
        assert blocks == [(0, 1), (0, 8), (5, 4), (8, 0)]
        assert cycles == [3, 4, 5, 6]

    simulate(scanner, bench)


def get_expected_sums(image, layer):
    """Return each block with the position of each of its sums that has a non-empty field."""
    y_axis, x_axis = layer["y"], layer["x"]
    offsets = list(product(range(1 + y_axis["pool_last"]), range(1 + x_axis["pool_last"])))
    padded, expected = np.pad(image, (1, 8)), []
    for y, x in product(range(y_axis["outputs"]), range(x_axis["outputs"])):
        fields = (
            padded[2 * y + dy :, 2 * x + dx :][: 4 - y_axis["pool_last"], : 4 - x_axis["pool_last"]]
            for dy, dx in offsets
        )
        sums = [offset for offset, field in zip(offsets, fields, strict=True) if field.any()]
        for index, (dy, dx) in enumerate(sums):
            position = {
                "y": dy,
                "x": dx,
                "continues": index > 0,
                "incomplete": index + 1 < len(sums),
            }
            expected.append((y, x, position | {"includes_zero": index == 0 and sums != offsets}))
    return expected


@pytest.mark.parametrize(("scan_y", "scan_x"), [(1, 1), (1, 0), (0, 1)])
def test_empty_sums_of_a_pooling_window_are_omitted(simulate, scan_y, scan_x):
    scanner, rng = Scanner(CONFIG), np.random.default_rng(0)
    axis = {"pitch": 2, "pad": 1, "field": 4, "outputs": SIZE // 2}
    layer = {"y": axis | {"pool_last": scan_y}, "x": axis | {"pool_last": scan_x}}
    layer |= {"skip": 1, "has_occupancy": 1}

    async def bench(ctx):
        for density, ready_share in product((0.03, 0.06, 0.15, 1), (0.6, 1)):
            image = rng.random((SIZE, SIZE)) < density
            image[:, -1] = False  # a row with only this pixel would take a cycle
            ports, is_ready = [scanner.pool_position], lambda p=ready_share: rng.random() < p
            sums, cycles = await run_scan(ctx, scanner, image, layer, is_ready, ports)
            assert sums == get_expected_sums(image, layer)
            assert ready_share < 1 or cycles == list(range(3, 3 + len(sums)))

    simulate(scanner, bench)
