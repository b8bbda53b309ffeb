"""The detection head and the map exporter, against the golden decoder and a memory model."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.heads.detection.head import DetectionHead
from tritwave_hw.rtl.heads.output_map import MapHead
from tritwave_hw.target.detection import count_detection_cycles
from tritwave_sw.errors import InputError
from tritwave_sw.ir.detection import Detection
from tritwave_sw.reference.detection import Box, BoxList, decode_map

CONFIG = replace(
    PRESETS["nano"], activation_bits=4, output_bits=16, width=6, height=6, steps=1, classes=15
)


def draw_map(rng, class_count, row_count, column_count):
    """Return a map with many equal logits, and with values beyond each range."""
    shape = class_count, 5, row_count, column_count
    values = rng.integers(-300, 9000, shape) >> rng.integers(0, 7, shape)
    values[:, 3:] -= 200
    logits = rng.choice([-3000, -2048, -5, -4, 0, 1, 7, 2047, 2500], rng.integers(2, 9))
    values[:, 0] = rng.choice(logits, values[:, 0].shape)
    return values.reshape(-1, row_count, column_count)


def iterate_scores(rng, output_map):
    """Yield the `score` port's value for each cycle, with random gaps."""
    pixels, gap_rate = output_map.transpose(1, 2, 0), rng.choice([0, 0.2])
    for count, ((y, x, index), value) in enumerate(np.ndenumerate(pixels), 1):
        while rng.random() < gap_rate:
            yield {"valid": 0}
        position = {"y": y, "x": x, "index": index, "last": count == pixels.size}
        yield {"valid": 1, "value": int(value), **position}


async def start_window(ctx, head, activity=1):
    ctx.set(head.tensor_valid, 1)
    await ctx.tick()
    ctx.set(head.tensor_valid, 0)
    ctx.set(head.activity, activity)
    ctx.set(head.skipped, ctx.get(head.skip))
    await ctx.tick()
    ctx.set(head.skipped, 0)


async def send_map(ctx, head, rng, output_map):
    for score in iterate_scores(rng, output_map):
        ctx.set(head.score, score)
        await ctx.tick()
    ctx.set(head.score, {"valid": 0})


async def wait_for_result(ctx, head):
    """Return the cycles for which the result is later than that of a classifier."""
    for cycle_count in range(200):
        assert ctx.get(head.busy)
        is_done = ctx.get(head.result_valid)
        await ctx.tick()
        if is_done:
            return cycle_count
    raise TimeoutError


async def take_snapshot(ctx, head):
    ctx.set(head.snapshot, 1)
    summary = ctx.get(head.sequence), ctx.get(head.count), bool(ctx.get(head.overflow))
    await ctx.tick()
    ctx.set(head.snapshot, 0)
    return summary


async def read_box(ctx, head, rank):
    ctx.set(head.read_index, rank)
    ctx.set(head.read_request, 1)
    while ctx.get(head.read_wait):
        await ctx.tick()
    fields = ctx.get(head.read_box)
    await ctx.tick()
    ctx.set(head.read_request, 0)
    return Box(*(fields[name] for name in Box._fields))


async def read_list(ctx, head):
    _, count, overflow = await take_snapshot(ctx, head)
    return BoxList(tuple([await read_box(ctx, head, rank) for rank in range(count)]), overflow)


@pytest.mark.parametrize(("boxes", "classes", "ram_ports"), [(5, 15, 1), (1, 5, 2)])
def test_list_equals_the_golden_decoder(simulate, boxes, classes, ram_ports):
    head = DetectionHead(replace(CONFIG, boxes=boxes, classes=classes, ram_ports=ram_ports))
    rng = np.random.default_rng(boxes)

    async def bench(ctx):
        overflows = set()
        for size in [(1, 1), (1, 6), (6, 1), (6, 6), *rng.integers(1, 6, (16, 2))]:
            class_count = int(rng.integers(classes // 5)) + 1
            output_map = draw_map(rng, class_count, *size)
            threshold, max_boxes = int(rng.choice([-2048, -4, 1])), int(rng.integers(1, 8))
            ctx.set(head.threshold, threshold)
            ctx.set(head.max_boxes, max_boxes)
            await start_window(ctx, head)
            ctx.set(head.threshold, 2047)  # it applies only from the next window
            await send_map(ctx, head, rng, output_map)
            assert await wait_for_result(ctx, head) == count_detection_cycles(class_count, size[1])
            expected = decode_map(output_map, Detection(1, threshold, min(max_boxes, boxes)))
            assert await read_list(ctx, head) == expected
            overflows.add(expected.overflow)
        assert overflows == {False, True}

    simulate(head, bench)


def test_later_windows_cannot_tear_the_snapshot(simulate):
    head, rng = DetectionHead(replace(CONFIG, boxes=4)), np.random.default_rng(0)
    maps = [draw_map(rng, 2, 3, 4) for _ in range(10)]
    lists = [BoxList(), *(decode_map(each, Detection(1, -4, 4)) for each in maps)]

    async def run_engine(ctx):
        ctx.set(head.threshold, -4)
        ctx.set(head.max_boxes, 4)
        for output_map in maps:
            await start_window(ctx, head)
            await send_map(ctx, head, rng, output_map)
            await wait_for_result(ctx, head)

    async def run_host(ctx):
        delays, sequence = random.Random(0), 0
        while sequence < len(maps):
            sequence, count, _ = await take_snapshot(ctx, head)
            padded = [*lists[sequence].boxes, *[Box(0, 0, 0, 0, 0, 0)] * (4 - count)]
            for rank in delays.choices(range(4), k=delays.choice([1, 10, 200])):
                assert await read_box(ctx, head, rank) == padded[rank]

    simulate(head, run_engine, run_host)


@pytest.mark.parametrize("skip_idle", [False, True])
def test_idle_window_empties_the_list(simulate, skip_idle):
    head, rng = DetectionHead(replace(CONFIG, boxes=2)), np.random.default_rng(0)
    output_map, wakeups = np.ones((5, 1, 1), int), []

    async def run_engine(ctx):
        for port, value in ((head.max_boxes, 2), (head.min_activity, 3)):
            ctx.set(port, value)
        ctx.set(head.skip_idle, skip_idle)
        for activity in (2, 3, 2, 0):
            await start_window(ctx, head, activity)
            assert ctx.get(head.was_skipped) == (skip_idle and activity < 3)
            if not ctx.get(head.was_skipped):
                await send_map(ctx, head, rng, output_map)
                await wait_for_result(ctx, head)
            assert len((await read_list(ctx, head)).boxes) == (activity >= 3)

    async def record_wakeups(ctx):
        for _ in range(100):
            *_, wakeup, sequence = await ctx.tick().sample(head.wakeup, head.sequence)
            wakeups.extend([sequence] * wakeup)

    simulate(head, run_engine, record_wakeups)
    assert wakeups == [1, 2]


def test_exporter_writes_each_value_and_aborts_on_an_error(simulate):
    head = MapHead(replace(CONFIG, output_words=24, export=True))
    rng = np.random.default_rng(0)

    async def serve_writes(ctx, failing_index):
        words, events = {}, []
        while ctx.get(head.busy):
            is_done = ctx.get(head.memory.valid) and rng.random() < 0.5
            ctx.set(head.memory.done, is_done)
            ctx.set(head.memory.error, len(words) == failing_index)
            if is_done:
                words[ctx.get(head.memory.address)] = ctx.get(head.memory.data.as_signed())
            events += ["done"] * ctx.get(head.export_done) + ["error"] * ctx.get(head.export_error)
            await ctx.tick()
        return words, events

    async def bench(ctx):
        ctx.set(head.export_base, 1000)
        for enable, failing_index, count, expected_events in [
            (1, None, 24, ["done"]),
            (1, 4, 5, ["error"]),
            (0, None, 0, []),
            (1, None, 24, ["done"]),
        ]:
            output_map = rng.integers(-(2**15), 2**15, (2, 3, 4))
            ctx.set(head.export_enable, enable)
            await send_map(ctx, head, rng, output_map)
            expected = dict(enumerate(output_map.transpose(1, 2, 0).ravel()[:count], 1000))
            assert await serve_writes(ctx, failing_index) == (expected, expected_events)

    simulate(head, bench)


def test_detection_head_needs_channels_for_one_class():
    with pytest.raises(InputError, match="boxes = 4 needs classes of at least 5"):
        replace(CONFIG, boxes=4, classes=4)
