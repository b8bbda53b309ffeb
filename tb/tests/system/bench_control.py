"""Tests of error responses, flags, counters, results and the vote."""

import random
from dataclasses import replace

import cocotb
import pytest
from bus_models import raises_bus_error
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles
from environment import (
    ADDRESSES,
    CLIP,
    CONFIG,
    EVENTS_BY_FRAME,
    EXPECTED_SCORES,
    FRAMES,
    IMAGE,
    NETWORK,
    Environment,
    test,
)
from numpy.random import default_rng

from tritwave_hw.compiler import compile_network
from tritwave_hw.driver import Mode
from tritwave_sw.errors import InputError
from tritwave_sw.network import Classifier, Rejection
from tritwave_sw.reference.prototypes import EMPTY_SCORE
from tritwave_tb.simulators.clocks import PERIODS_PS

SPAN = NETWORK.span


def build_image_with_fields(layer, **fields):
    """Return an image with a valid CRC in which `fields` of one descriptor are replaced."""
    program = compile_network(NETWORK, CONFIG)
    program.descriptors[layer].update(fields)
    return program.image.tolist()


def replace_classifier(weights):
    layers = (*NETWORK.layers[:-1], Classifier(weights))
    return replace(NETWORK, layers=layers, classes=NETWORK.classes[: len(weights)])


def compute_decisions(network):
    return list(replace(CLIP, network=network).golden_decisions())


def find_networks_with_changing_vote():
    """Yield (network, gestures) where a vote of three changes, but differs from the winner."""
    for seed in range(50):
        weights = default_rng(seed).integers(-1, 2, NETWORK.layers[-1].weights.shape, "i1")
        network = replace_classifier(weights)
        decisions = compute_decisions(replace(network, rejection=Rejection(votes=3)))
        winners, gestures = zip(
            *((decision.winner, decision.gesture) for decision in decisions), strict=True
        )
        if len(set(gestures)) > 3 and gestures[2:] != winners[2:]:
            yield network, gestures


@test
async def invalid_image_is_rejected_and_valid_image_then_runs(dut):
    env, corrupted_image = await Environment.power_up(dut), list(IMAGE)
    corrupted_image[len(IMAGE) // 2] ^= 1
    other_core_image = compile_network(NETWORK, replace(CONFIG, sum_bits=13)).image.tolist()
    with pytest.raises(InputError, match="another configuration"):
        await env.load(other_core_image)
    assert (await env.read("status"))["loaded"]
    invalid_images = build_image_with_fields(1, taps=0), build_image_with_fields(3, sink=0)
    for image in (other_core_image, corrupted_image, [*IMAGE, 0], *invalid_images, IMAGE[:-1]):
        await env.write("command", load=1)
        await env.bus.write(ADDRESSES["image"], image)
        assert not (await env.read("status"))["loaded"]
        assert await env.acknowledge() == (set() if image == IMAGE[:-1] else {"bad_image"})
        assert await raises_bus_error(env.start_capture())
        assert await env.acknowledge() == {"bad_access"}
    await env.load(IMAGE)
    await env.start_capture()
    await env.send_frames(0, SPAN)
    assert await env.read_scores() == EXPECTED_SCORES[0]


@test
async def invalid_settings_prevent_start(dut):
    env = await Environment.power_up(dut)
    invalid_settings = [
        ("window", {"frames": 3}),
        ("window", {"stride": 0}),
        ("grid", {"grid_width": 30}),
        ("grid", {"grid_height": 33}),
        ("block", {"on_sum": 0}),
        ("block", {"off_sum": 5}),
        ("frame_time", {"period": 1}),
        ("frame_fraction", {"numerator": 9, "denominator": 9}),
    ]
    if not CONFIG.export:
        invalid_settings.append(("mode", {"export": 1}))
    for name, fields in invalid_settings:
        await env.start_capture(clock_hz=10**6)
        await env.stop()
        await env.write(f"settings_{name}", **await env.read(f"settings_{name}") | fields)
        assert await raises_bus_error(env.write("control", run=1)), fields
        assert not (await env.read("control"))["run"]


@test
async def writes_during_inference_are_rejected(dut):
    env = await Environment.power_up(dut)
    await env.start_capture()
    await env.send_frames(0, SPAN)
    for run in (1, 0):
        await env.write("control", run=run)
        assert await raises_bus_error(env.write("image", word=0))
        assert await raises_bus_error(env.write("command", load=1))
        assert await raises_bus_error(env.write("settings_window", frames=1, stride=1))
    assert await raises_bus_error(env.write("control", run=1))
    assert await env.read_scores() == EXPECTED_SCORES[0]


@test
async def ticks_and_tiles_are_rejected_in_wrong_state(dut):
    env = await Environment.power_up(dut)
    assert await raises_bus_error(env.tick())
    assert await raises_bus_error(env.write("tile", pixels=1))
    await env.start_capture(clock_hz=10**6)
    assert await raises_bus_error(env.tick())
    assert await raises_bus_error(env.write("tile", pixels=1))
    await env.start_capture(sensor=False)
    assert await raises_bus_error(env.write("tile", pixels=0b1100))
    assert not await raises_bus_error(env.write("tile", pixels=0b1001))
    for invalid_tile in ({"x": 4}, {"y": 4}):
        await env.write("tile_at", **invalid_tile)
        assert await raises_bus_error(env.write("tile", pixels=1))
    for frame in FRAMES[: NETWORK.input.frames]:
        await env.write_frame(frame)
        await env.tick()
    await env.tick()  # stays pending until the engine is idle
    assert await raises_bus_error(env.write("tile", pixels=1))
    await env.settle()
    assert not await raises_bus_error(env.write("tile", pixels=1))


@test
async def second_pending_tick_is_an_overrun(dut):
    env = await Environment.power_up(dut)
    await env.write("mask", overrun=1)
    await env.start_capture()
    await env.send_frames(0, SPAN)
    await env.write("command", tick=1)
    assert (await env.read("status"))["tick_waiting"] and not dut.irq.value
    await env.write("command", tick=1)
    assert await env.read_scores() == EXPECTED_SCORES[0] and dut.irq.value
    counts = await env.counters()
    assert (counts["frames"], counts["overruns"]) == (SPAN + 1, 1)
    assert await env.acknowledge() == {"window", "result", "overrun"}


@test
async def unread_result_is_counted_and_read_result_is_latched(dut):
    env = await Environment.power_up(dut)
    await env.start_capture()
    await env.send_frames(0, SPAN)
    await env.wait_until_done()
    assert (await env.read("result"))["sequence"] == 1
    for extra_window, flags in ((0, set()), (1, {"unread"})):
        await env.send_frames(SPAN + 2 * extra_window, SPAN + 2 * extra_window + 2)
        await env.wait_until_done()
        assert await env.acknowledge() == {"window", "result", *flags}
    latched_scores = [
        await env.bus.read(ADDRESSES[f"score_{index}"]) for index in range(CONFIG.classes)
    ]
    assert latched_scores == [score % 2**32 for score in EXPECTED_SCORES[0]]
    assert await env.read_scores() == EXPECTED_SCORES[2] != EXPECTED_SCORES[0]
    assert (await env.counters())["unread"] == 1


@test
@cocotb.parametrize((("clock_hz", "rtc_cycles"), [(20_011, None), (4_513, 4.4), (311, 63.3)]))
async def timer_does_not_drift_and_result_reads_are_atomic(dut, clock_hz, rtc_cycles):
    env, ticks = await Environment.power_up(dut), []
    period = 2 * round((rtc_cycles or 7) * PERIODS_PS["clk"] / 2)
    Clock(dut.rtc, period, "ps").start()
    timer_period_ps = period if rtc_cycles else PERIODS_PS["clk"]

    async def send_events_between_ticks():
        for events in EVENTS_BY_FRAME[:20]:
            await env.send(events)
            await dut.frame_tick.rising_edge
            ticks.append(get_sim_time("ps") / timer_period_ps)

    await env.start_capture(clock_hz=clock_hz, rtc=bool(rtc_cycles))
    send_task, sequence_numbers = cocotb.start_soon(send_events_between_ticks()), set()
    while not send_task.done():
        if (result := await env.result(CONFIG.classes)).sequence:
            assert result.scores == EXPECTED_SCORES[result.sequence - 1]
            assert result.winner == result.scores.index(max(result.scores))
            sequence_numbers.add(result.sequence)
    assert sequence_numbers == set(range(1, 7))
    tolerance = 1 + (1 / rtc_cycles if rtc_cycles else 0)  # an edge is sampled within one clk cycle
    assert all(abs(time - ticks[0] - k * clock_hz / 30) < tolerance for k, time in enumerate(ticks))


@test
async def vote_interrupts_only_on_gesture_change(dut):
    env, (network, gestures) = (
        await Environment.power_up(dut, load=False),
        next(find_networks_with_changing_vote()),
    )
    await env.load(compile_network(network, CONFIG).image.tolist())
    await env.write("mask", gesture=1)
    await env.start_capture(votes=3)
    await env.send_frames(0, SPAN - 2)
    for index, (previous, gesture) in enumerate(zip([None, *gestures], gestures, strict=False)):
        await env.send_frames(SPAN - 2 + 2 * index, SPAN + 2 * index)
        await env.wait_until_done()
        await ClockCycles(dut.clk, 2)
        assert dut.irq.value == (gesture != previous)
        assert (int(dut.gesture.value) if dut.gesture_valid.value else None) == gesture
        assert await env.read_gesture() == gesture
        await env.acknowledge()


@test
async def image_sets_rejection_and_host_overrides_it_while_running(dut):
    env, (first, second, *_) = (
        await Environment.power_up(dut, load=False),
        compute_decisions(NETWORK),
    )
    rejection = Rejection(background=NETWORK.classes[first.winner])
    await env.load(compile_network(replace(NETWORK, rejection=rejection), CONFIG).image.tolist())
    await env.start_capture(votes=1)
    await env.send_frames(0, SPAN)
    await env.wait_until_idle()
    result = await env.result(CONFIG.classes)
    assert (result.scores, result.winner, result.rejected) == (
        EXPECTED_SCORES[0],
        first.winner,
        True,
    )
    assert await env.read_gesture() is None and await env.acknowledge() == {"window", "result"}

    await env.set_rejection(min_activity=second.activity + 1, skip_idle=True)
    await env.send_frames(SPAN, SPAN + 2)
    await env.wait_until_idle()
    assert await env.read("activity") == {"count": second.activity, "skipped": 1}
    assert await env.acknowledge() == {"window"} and (await env.counters())["skipped"] == 1

    # Loading restores the network's settings.
    await env.load(IMAGE)
    for wake_classes, flags in ((None, {"gesture"}), ([], set())):
        await env.set_rejection(wake_classes=wake_classes)
        await env.start_capture(votes=1)
        await env.send_frames(0, SPAN)
        await env.wait_until_idle()
        assert await env.read_gesture() == first.winner
        assert await env.acknowledge() == {"window", "result", *flags}


@test
async def activity_ignores_replaced_pixels_and_pixels_outside_the_frame(dut):
    env, encoder = (
        await Environment.power_up(dut),
        replace(NETWORK.input, frames=1, width=10, height=12),
    )
    await env.start(encoder, CLIP.view, Mode(sensor=False, infer=False))
    # The frame has 5 columns and 6 rows, so tile (1, 1) has two pixels inside it.
    for index, pixels in ((0, 0x5555_5555), (1, 0xAAAA_AAAA), (0, 0b10_01_00_01)):
        await env.write("tile_at", x=index, y=index)
        await env.write("tile", pixels=pixels)
    await env.tick()
    await env.wait_until_idle()
    assert await env.read("activity") == {"count": 3 + 2, "skipped": 0}


@test
async def core_reloads_and_restarts_at_any_time(dut):
    env, other_network = (
        await Environment.power_up(dut),
        replace_classifier(-NETWORK.layers[-1].weights[:3, :, 1:]),
    )
    padding = [EMPTY_SCORE] * CONFIG.learned_classes + [0, 0]
    for network in (other_network, NETWORK, other_network):
        await env.start_capture(votes=1)
        await env.send_frames(10, 10 + SPAN + random.randrange(2))
        await env.load(compile_network(network, CONFIG).image.tolist())
        await env.start_capture()
        assert await env.read("gesture") == {"winner": 0, "valid": 0}
        await env.send_frames(0, network.span)
        await env.wait_until_done()
        result = await env.result(CONFIG.classes)
        scores = next(replace(CLIP, network=network).golden_scores()).tolist()
        assert (result.sequence, result.scores) == (1, (scores + padding)[: CONFIG.classes])


@test
async def stopped_core_applies_back_pressure(dut):
    env = await Environment.power_up(dut)
    send_task = cocotb.start_soon(env.send(EVENTS_BY_FRAME[0]))
    await ClockCycles(dut.clk, 50)
    assert not (await env.counters())["events"]
    await env.start(NETWORK.input, replace(CLIP.view, width=64), Mode())
    await send_task
    counts = await env.counters()
    assert (counts["events"], counts["ignored"]) == (
        len(EVENTS_BY_FRAME[0]),
        sum(EVENTS_BY_FRAME[0].x >= 64),
    )
