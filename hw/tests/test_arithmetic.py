"""The population count, and the encoding of weights."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from amaranth import Module, Signal

from tritwave_hw.config import PRESETS, Config
from tritwave_hw.rtl.engine.adder import count_ones
from tritwave_hw.rtl.engine.packing import unpack_weight_word
from tritwave_hw.target.weight_packing import pack_weight_words, word_bits


def pack_bits(bits):
    return sum(int(bit) << index for index, bit in enumerate(bits))


@pytest.mark.parametrize("tree_count", [1, 8])
@pytest.mark.parametrize("width", [1, 2, 9, 11, 45, 108])
def test_adder_tree_counts_ones(simulate, width, tree_count):
    m, rng = Module(), np.random.default_rng(width)
    vectors = [Signal(width * tree_count), Signal(width * tree_count)]
    totals = count_ones(m, "tree", vectors, tree_count)

    async def bench(ctx):
        for density in np.linspace(0, 1, 40):
            bits = rng.random((2, width, tree_count)) < density
            for vector, row in zip(vectors, bits, strict=True):
                ctx.set(vector, pack_bits(row.ravel()))
            assert [ctx.get(total) for total in totals] == bits.sum((0, 1)).tolist()

    simulate(m, bench)


@pytest.mark.parametrize(
    ("config", "bit_count"),
    [
        (Config(units=8, slice_channels=1, weights=1000), 8 + 2 * 4),
        (Config(units=8, slice_channels=1, weights=1000, pack_weights=False), 2 * 9),
        (replace(PRESETS["nano"], units=9, slice_channels=9), 8 + 5 + 2),
    ],
)
def test_unpack_inverts_pack_for_every_code(simulate, config, bit_count):
    m, word = Module(), Signal(word_bits(config))
    plus, minus = unpack_weight_word(m, word, config)
    combinations = np.array(list(product([-1, 0, 1], repeat=5)), np.int8)
    words = np.hstack([combinations, combinations[::-1, :4]])

    async def bench(ctx):
        for trits, bits in zip(words, pack_weight_words(words, config), strict=True):
            ctx.set(word, pack_bits(bits))
            assert (ctx.get(plus), ctx.get(minus)) == (pack_bits(trits > 0), pack_bits(trits < 0))

    simulate(m, bench)
    assert len(word) == bit_count
