"""The prototype head's configuration, its demands on the compiler, and its RAM arbitration."""

import random
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from tritwave_hw.compiler import DoesNotFit, choose_config, compile_network
from tritwave_hw.compiler.clock import get_minimum_clock_hz
from tritwave_hw.config import PRESETS
from tritwave_hw.config_file import load_config
from tritwave_hw.host.register_map import registers
from tritwave_hw.rtl.heads.prototypes.datapath import PrototypeDatapath
from tritwave_hw.rtl.heads.prototypes.store import PrototypeStore
from tritwave_hw.target.prototypes import count_merge_cycles, count_scoring_cycles
from tritwave_sw.errors import InputError
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Learning, Network
from tritwave_sw.reference.prototypes import merge_window, score_prototype

TINY = PRESETS["tiny"]


def build_network(learned_count):
    """Return a plain CNN whose embedding sums 3 channels over 64 pixels."""
    lo = np.zeros(3, np.int32)
    layers = (
        Conv2d(np.ones((3, 1, 1, 1), np.int8), lo, lo + 1),
        Classifier(np.ones((2, 3, 8, 8), np.int8)),
    )
    prototypes, counts = np.zeros((learned_count, 3), np.int32), np.ones(learned_count, np.int32)
    encoder = FrameInput(frames=1, stride=1, width=8, height=8, downsample=False)
    classes = tuple(map(str, range(2 + learned_count)))
    return Network(encoder, layers, classes, stored_learning=Learning(9, 7, prototypes, counts))


def test_core_without_head_has_no_learning_registers():
    assert not [name for name in registers(TINY) if name.startswith("learning")]
    assert "learned" not in dict(registers(TINY)["pending"].layout)


def test_errors_name_the_field_and_fit_sets_it():
    network = build_network(3)
    with pytest.raises(DoesNotFit, match=r"learned_classes = 3 .*\+learn"):
        compile_network(network, TINY)
    with pytest.raises(DoesNotFit, match="embedding_bits = 8"):
        compile_network(network, load_config("tiny+learn"))
    config = choose_config("fit:tiny", network)
    assert (config.classes, config.learned_classes, config.embedding_bits) == (2, 3, 8)


def test_cycle_bound_and_clock_include_a_full_table_and_a_merge():
    head = replace(TINY, learned_classes=8, embedding_bits=8)
    without, with_head = (compile_network(build_network(0), config) for config in (TINY, head))
    assert with_head.worst_cycles - without.worst_cycles == (head_cycles := 8 * (3 + 3) + 2 * 3)
    assert get_minimum_clock_hz(with_head) - get_minimum_clock_hz(without) == 30 * head_cycles


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"engine": False, "export": True}, "needs engine = true"),
        ({"classes": 250}, "exceed 256"),
        ({"channels": 1024, "learned_classes": 64}, "image rows"),
        ({"channels": 1024, "embedding_bits": 18}, "scores of 36 bits"),
    ],
)
def test_invalid_head_is_rejected(fields, message):
    with pytest.raises(InputError, match=message):
        replace(load_config("tiny+learn"), **fields)


@pytest.mark.parametrize("read_probability", [0, 0.7])
def test_host_reads_delay_but_do_not_change_scores_and_merges(read_probability):
    config = replace(TINY, channels=5, learned_classes=1, embedding_bits=3, ram_ports=1)
    m, rng = Module(), random.Random(0)
    m.submodules.store = store = PrototypeStore(config)
    m.submodules.datapath = datapath = PrototypeDatapath(config)
    wiring.connect(m, datapath.store, store.datapath)
    m.d.comb += [datapath.used.eq(store.used), datapath.merge_count.eq(store.count)]

    async def run_window(ctx, embedding):
        """Return the score, and the cycles that the datapath was busy."""
        ctx.set(datapath.start, 1)
        await ctx.tick()
        ctx.set(datapath.start, 0)
        cycle_count = 0
        while ctx.get(datapath.busy):
            is_waiting = ctx.get(store.host.read_request) and ctx.get(store.host.read_wait)
            ctx.set(store.host.read_request, is_waiting or rng.random() < read_probability)
            ctx.set(datapath.embedding, int(embedding[ctx.get(datapath.store.channel)]))
            if ctx.get(datapath.score_valid):
                score = ctx.get(datapath.score)
            await ctx.tick()
            cycle_count += 1
        return score, cycle_count

    async def testbench(ctx):
        for port, value in ((datapath.last_channel, 4), (datapath.offset, 5), (datapath.merge, 1)):
            ctx.set(port, value)
        prototype, count = np.zeros(5, np.int32), 0
        for window in range(24):
            embedding = np.array([rng.randint(-3, 3) for _ in range(5)])
            ctx.set(datapath.shift, window % 8)
            score, cycle_count = await run_window(ctx, embedding)
            if count:
                assert score == score_prototype(embedding, prototype, 5, window % 8)
                bound = count_scoring_cycles(config, 5, 1) + count_merge_cycles(5)
                assert cycle_count > bound if read_probability else cycle_count == bound
            prototype, count = merge_window(embedding, prototype, count)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()
