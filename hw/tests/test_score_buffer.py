"""The score buffer and the ranker, against random scores and host reads in any cycle."""

import random
from dataclasses import replace

import pytest
from amaranth.sim import Simulator

from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.heads.score_buffer import ScoreBuffer
from tritwave_hw.rtl.heads.scores import ScoreRanker

CONFIG = replace(PRESETS["tiny"], classes=5, sum_bits=5)


def run_testbench(component, testbench):
    simulator = Simulator(component)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()


def draw_scores(rng, count):
    return [rng.randint(-16, 15) for _ in range(count)]


def iterate_score_cycles(rng, scores):
    """Yield the `score` port's value for each cycle, with random gaps."""
    for index, value in enumerate(scores):
        yield from [{"valid": 0}] * rng.choice((0, 0, 1))
        yield {"valid": 1, "last": index == len(scores) - 1, "index": index, "value": value}


@pytest.mark.parametrize("ram_ports", [1, 2])
def test_snapshot_is_never_torn(ram_ports):
    buffer, rng = ScoreBuffer(replace(CONFIG, ram_ports=ram_ports)), random.Random(ram_ports)

    def iterate_cycles():
        for _ in range(60):
            scores = draw_scores(rng, 4)
            yield from ((score, None) for score in iterate_score_cycles(rng, scores))
            yield {"valid": 0}, scores
            yield from [({"valid": 0}, None)] * rng.randrange(8)

    async def testbench(ctx):
        complete = expected = [0] * 5
        index, read_count = None, 0
        for score, committed in iterate_cycles():
            snapshot = index is None and rng.random() < 0.4
            if index is None and not snapshot:
                index = rng.randrange(5)
            ctx.set(buffer.score, score)
            ctx.set(buffer.commit, bool(committed))
            ctx.set(buffer.snapshot, snapshot)
            ctx.set(buffer.read_request, index is not None)
            ctx.set(buffer.read_index, index or 0)
            if index is not None and not ctx.get(buffer.read_wait):
                assert ctx.get(buffer.read_score) == expected[index]
                index, read_count = None, read_count + 1
            await ctx.tick()
            expected = complete if snapshot else expected
            complete = [*committed, 0] if committed else complete
        assert read_count > 100

    run_testbench(buffer, testbench)


def test_ranker_finds_best_score_and_low_margin():
    ranker, rng = ScoreRanker(CONFIG), random.Random(0)

    async def testbench(ctx):
        for _ in range(300):
            scores = draw_scores(rng, rng.randint(1, 5))
            margin = max(scores) - sorted(scores)[-2] if len(scores) > 1 else None
            min_margin = (margin or 0) + rng.choice((0, 1, 0, 1, 32))
            ctx.set(ranker.min_margin, min_margin)
            for score in iterate_score_cycles(rng, scores):
                ctx.set(ranker.score, score)
                await ctx.tick()
            assert ctx.get(ranker.done)
            assert ctx.get(ranker.best_index) == scores.index(max(scores))
            assert ctx.get(ranker.low_margin) == (margin is not None and margin < min_margin)

    run_testbench(ranker, testbench)
