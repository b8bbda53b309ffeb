"""The blocks that only a serial core has, against loops in Python."""

from itertools import product

import numpy as np
import pytest

from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.engine.descriptor_memory import DescriptorMemory
from tritwave_hw.rtl.engine.raster_scanner import RasterScanner
from tritwave_hw.rtl.engine.serial_control import SerialControl
from tritwave_hw.target.descriptor import PART_BITS, count_descriptor_parts, descriptor_layout

NANO = PRESETS["nano"]


def test_raster_scanner_emits_every_block_under_back_pressure(simulate):
    scanner, rng = RasterScanner(NANO), np.random.default_rng(0)

    async def bench(ctx):
        for height, width in ((3, 2), (1, 32), (1, 1)):
            ctx.set(scanner.layer, {"y": {"outputs": height}, "x": {"outputs": width}})
            ctx.set(scanner.start, 1)
            await ctx.tick()
            ctx.set(scanner.start, 0)
            actual = []
            while ctx.get(scanner.busy):
                ctx.set(scanner.blocks.ready, is_ready := bool(rng.integers(2)))
                if is_ready and ctx.get(scanner.blocks.valid):
                    block = ctx.get(scanner.blocks.payload)
                    actual.append((block.y, block.x))
                await ctx.tick()
            assert actual == list(product(range(height), range(width)))

    simulate(scanner, bench)


def test_descriptors_read_back_from_parts(simulate):
    memory, rng = DescriptorMemory(NANO), np.random.default_rng(0)
    size, part_count = descriptor_layout(NANO).size, count_descriptor_parts(NANO)
    descriptors = [int.from_bytes(rng.bytes(size)) % (1 << size) for _ in range(NANO.layers)]

    async def bench(ctx):
        ctx.set(memory.store.descriptor, 1)
        for row, descriptor in enumerate(descriptors):
            ctx.set(memory.store.row, row)
            for part in range(part_count + part_count % 2):
                ctx.set(memory.store.part, part)
                ctx.set(memory.store.part_data, descriptor >> part * PART_BITS & 0xFFFF)
                await ctx.tick()
            assert ctx.get(memory.store.layer.as_value()) == descriptor
        ctx.set(memory.store.descriptor, 0)
        ctx.set(memory.running, 1)
        for index, descriptor in enumerate(descriptors):
            ctx.set(memory.read, 1)
            await ctx.tick()
            ctx.set(memory.read, 0)
            ctx.set(memory.layer_index, index)
            await ctx.tick().repeat(part_count + 1)
            assert not ctx.get(memory.pending)
            assert ctx.get(memory.layer.as_value()) == descriptor

    simulate(memory, bench)


@pytest.mark.parametrize("quiet", [False, True])
def test_only_useful_micro_ops_execute_and_read_weights(simulate, quiet):
    """Run blocks of 3 weight words and 2 thresholds, each shared by 2 sums."""
    control, rng = SerialControl(NANO), np.random.default_rng(0)
    has_operands = rng.random((20, 3, 2)) < 0.2
    has_thresholds = has_operands.any(1, keepdims=True) | (not quiet)
    executes = np.concatenate([has_operands, has_thresholds, has_thresholds], 1)
    assert has_operands.any((1, 2)).sum() < 20 and has_operands.sum(2).max() > 1

    async def bench(ctx):
        ctx.set(control.layer, {"quiet": quiet})
        ctx.set(control.running, 1)
        reads, multiplies = [], []
        for block, word, index in np.ndindex(executes.shape):
            step = {"valid": 1, "accumulator_index": index, "threshold": max(word - 2, 0)}
            step |= {
                "first_partial": word == 0,
                "last_partial": word == 4,
                "last_interleaved": index == 1,
            }
            ctx.set(control.step, step)
            ctx.set(control.operands_valid, word < 3 and bool(has_operands[block, word, index]))
            if ctx.get(control.control.read_weights):
                reads.append([block, ctx.get(control.control.weight_offset)])
            await ctx.tick()
            multiplies.append(ctx.get(control.control.multiply))
        assert reads == np.argwhere(executes.any(2)).tolist()
        assert multiplies == executes.ravel().tolist()

    simulate(control, bench)
