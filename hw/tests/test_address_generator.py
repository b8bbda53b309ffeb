"""The address generator, against nested loops in Python."""

from dataclasses import replace
from itertools import groupby, product

import pytest

from tritwave_hw.config import PRESETS, Config
from tritwave_hw.rtl.engine.address_generator import AddressGenerator

CONFIG = Config(units=2, slices=4, slice_channels=1, channels=12, frames=2, width=16, height=16)
SERIAL = replace(PRESETS["nano"], accumulators=2)
BLOCKS = [(0, 0), (0, 2), (3, 1)]
AXIS = {"pitch": 2, "pad": 1, "pool_step": 1, "pool_last": 0, "tap_step": 1, "tap_last": 0}
POOLED = AXIS | {"pool_last": 1}
DEFAULTS = {
    **dict.fromkeys(("last_group", "gather", "reload", "pool_first"), 0),
    "max_pool": 1,
    **{"y": AXIS, "x": AXIS, "taps": 0x1FF, "slices": 0b1111, "tile_word_mask": 0b111},
}
LAYERS = {
    "one weight tile": {},
    "pooling": {"y": POOLED, "x": AXIS | {"pitch": 4, "pad": 0, "pool_step": 2, "pool_last": 2}},
    "groups": {"y": POOLED, "last_group": 2, "reload": 1},
    "pool first": {"y": POOLED, "x": POOLED, "last_group": 1, "reload": 1, "pool_first": 1},
    "average": {"y": POOLED, "last_group": 1, "reload": 1, "pool_first": 1, "max_pool": 0},
    "gathered kernel": {
        "y": POOLED | {"tap_last": 1},
        "x": AXIS | {"tap_step": 2, "tap_last": 4},
        **{"last_group": 1, "gather": 1, "taps": 0b11111, "reload": 1},
    },
}


def get_offsets(layer, loop):
    axes = layer["y"], layer["x"]
    return list(product(*(range(0, a[f"{loop}_last"] + 1, a[f"{loop}_step"]) for a in axes)))


def get_expected_micro_ops(layer, threshold_count=0, accumulator_count=4):
    """Yield each micro-op's fields, and the index of the weight tile that it needs."""
    pools = get_offsets(layer, "pool")
    kernel = list(product(get_offsets(layer, "tap"), range(layer["last_group"] + 1)))
    partials = list(enumerate(kernel + kernel[:1] * threshold_count))
    keeps_sums = layer["pool_first"] and layer["max_pool"]
    if not layer["pool_first"]:
        groups = [[pool] for pool in pools]
    elif accumulator_count == 2:
        groups = [list(row) for _, row in groupby(pools, lambda pool: pool[0])]
    else:
        groups = [pools]
    steps = [(pool, partial) for group in groups for partial in partials for pool in group]
    partials_per_tile = layer["taps"].bit_count() if layer["gather"] else 1
    for (row, column), (pool, (index, (tap, group))) in product(BLOCKS, steps):
        fields = {
            "y": row * layer["y"]["pitch"] - layer["y"]["pad"] + pool[0] + tap[0],
            "x": column * layer["x"]["pitch"] - layer["x"]["pad"] + pool[1] + tap[1],
            "group": group,
            "tap_mask": 1 << index % partials_per_tile if layer["gather"] else layer["taps"],
            "accumulator_index": (2 * pool[0] + pool[1]) % accumulator_count * keeps_sums,
            "threshold": max(index + 1 - len(kernel), 0),
            "first_partial": index == 0 and (layer["max_pool"] or pool == pools[0]),
            "last_partial": index == len(partials) - 1,
            "last_interleaved": pool in [each[-1] for each in groups],
            "first_pool": pool == pools[0] or not layer["max_pool"],
            "last_pool": pool == pools[-1],
            "includes_zero": 0,
            "block": {"y": row, "x": column},
        }
        yield fields, index // partials_per_tile


def read_micro_op(ctx, generator):
    """Return the fields of `step`, `micro_op` and `block`. `valid` is that of `micro_op`."""
    step, micro_op, block = map(ctx.get, (generator.step, generator.micro_op, generator.block))
    fields = {name: each[name] for each in (step, micro_op) for name, _ in each.shape()}
    assert (fields.pop("age"), fields.pop("next_weight_digit")) == (
        0,
        0,
    )  # quantised layers' fields
    return fields | {"block": {"y": block.y, "x": block.x}}


@pytest.mark.parametrize("name", LAYERS)
def test_micro_ops_and_weight_loads_match_model(simulate, name):
    generator, layer = AddressGenerator(CONFIG), DEFAULTS | LAYERS[name]
    expected, word_count = list(get_expected_micro_ops(layer)), layer["tile_word_mask"].bit_count()
    load_count = len(list(groupby(tile for _, tile in expected)))

    async def bench(ctx):
        ctx.set(generator.layer, layer)
        ctx.set(generator.start, 1)
        await ctx.tick()
        ctx.set(generator.start, 0)
        blocks, slice_words = list(BLOCKS), {}
        # Each load delays its first micro-op until the last word. Nothing else stalls.
        for _ in range(len(expected) + load_count * (word_count - 1)):
            ctx.set(generator.blocks.valid, bool(blocks))
            ctx.set(generator.blocks_pending, bool(blocks))
            if blocks:
                ctx.set(generator.blocks.payload, dict(zip("yx", blocks[0], strict=True)))
                if ctx.get(generator.blocks.ready):
                    blocks.pop(0)
            if slice_mask := ctx.get(generator.weight_load):
                slice_words[slice_mask] = ctx.get(generator.weight_offset)
            if ctx.get(generator.step.valid):
                fields, tile = expected.pop(0)
                assert read_micro_op(ctx, generator) == fields | {"valid": 1}
                assert slice_words == {1 << k: tile * word_count + k for k in range(word_count)}
            await ctx.tick()
        assert expected == []
        assert not ctx.get(generator.busy)
        assert not ctx.get(generator.weight_load)

    simulate(generator, bench)


@pytest.mark.parametrize("name", LAYERS)
def test_serial_block_ends_with_thresholds_and_follows_an_idle_cycle(simulate, name):
    generator, layer = AddressGenerator(SERIAL), DEFAULTS | LAYERS[name] | {"taps": 1, "gather": 0}
    expected = [fields for fields, _ in get_expected_micro_ops(layer, 2, SERIAL.accumulators)]

    async def bench(ctx):
        ctx.set(generator.layer, layer)
        ctx.set(generator.blocks.valid, 1)
        for _, micro_ops in groupby(expected, lambda fields: fields["block"]):
            micro_ops = list(micro_ops)
            ctx.set(generator.blocks.payload, micro_ops[0]["block"])
            assert not ctx.get(generator.step.valid)
            await ctx.tick()
            for fields in micro_ops:
                assert ctx.get(generator.step.valid)
                assert read_micro_op(ctx, generator) == fields | {"valid": not fields["threshold"]}
                assert ctx.get(generator.blocks.ready) == (fields is micro_ops[-1])
                await ctx.tick()

    simulate(generator, bench)
