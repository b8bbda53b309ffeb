"""Fault injection at the harness's pins. After each fault, an inference must be correct."""

import os
import random
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import ceil
from pathlib import Path

import cocotb
import numpy as np
from amaranth import Const, Shape
from amaranth.lib import data
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, First

from tritwave_hw.compiler import compile_network
from tritwave_hw.config_file import load_config
from tritwave_hw.driver import BusError, Driver, Mode
from tritwave_hw.host.register_map import registers
from tritwave_hw.target.descriptor import descriptor_layout
from tritwave_hw.target.image import build_image, to_bits
from tritwave_hw.target.records import Record, row_bits
from tritwave_sw.errors import InputError
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import get_frame_start_us, split_frames
from tritwave_sw.network_file import load_network
from tritwave_tb.bfm.dvs128 import Dvs128
from tritwave_tb.bfm.harness_bus import HarnessBus
from tritwave_tb.bfm.stream import StreamSource
from tritwave_tb.cosim.binning import rebin_clip
from tritwave_tb.cosim.monitors import monitor_rising_edges, monitor_scores, monitor_valid_cycles
from tritwave_tb.simulators.clocks import PERIODS_PS, apply_reset, get_clock, power_up
from tritwave_tb.stimulus.random_cases import create_clip

CONFIG, NETWORK = load_config(Path("config.toml")), load_network(Path("network.safetensors"))
PROGRAM, REGISTERS = compile_network(NETWORK, CONFIG), registers(CONFIG)
REQUEST_TIMEOUT_CYCLES = 4096  # of the DVS128 port, as docs/integration.md specifies
RESET_STRIDE = int(os.environ["RESET_STRIDE"])  # the cycles between the tested reset times
test = cocotb.test(timeout_time=5 + 300 // RESET_STRIDE, timeout_unit="ms")


def generate_clip(frame_count, events_per_frame):
    """Return random events, of which about 30% repeat the previous event's pixel."""
    encoder, rng = NETWORK.input, np.random.default_rng(frame_count)
    frame = np.arange(frame_count * events_per_frame + 1) // events_per_frame
    indices = np.maximum.accumulate(np.arange(len(frame)) * (rng.random(len(frame)) < 0.7))
    x, y = (
        rng.integers(size, size=len(frame), dtype="u2")[indices]
        for size in (encoder.width, encoder.height)
    )
    events = Events(get_frame_start_us(frame, encoder.fps), x, y, rng.random(len(frame)) < 0.5)
    return create_clip(events, NETWORK, frame_count)


CLIP = generate_clip(NETWORK.span, 40)
EVENTS_BY_FRAME = [events for events, _ in split_frames(CLIP.recording, NETWORK.input.fps)][:-1]
EXPECTED_SCORES = next(CLIP.golden_scores()).tolist()
assert len(set(EXPECTED_SCORES)) > 2


class Host(Driver):
    @classmethod
    async def power_up(cls, dut):
        await power_up(dut, CONFIG)
        return cls(dut)

    def __init__(self, dut):
        self.dut, self.bus, self.sensor = dut, HarnessBus(dut), StreamSource(dut)
        super().__init__(self.bus, CONFIG)

    async def run_inference(self, image=None):
        await self.load(image or PROGRAM.image.tolist())
        await self.start(NETWORK.input, CLIP.view, Mode())
        for events in EVENTS_BY_FRAME:
            await self.settle()
            await self.send(events)
            await self.tick()
        await self.stop()

    async def send(self, events):
        expected_count = int(self.dut.event_count.value) + len(events)
        await self.sensor.send(events)
        while int(self.dut.event_count.value) < expected_count:
            await ClockCycles(self.dut.clk, 1)

    async def check_inference(self):
        await self.acknowledge()
        await self.run_inference()
        assert (await self.result(len(EXPECTED_SCORES))).scores == EXPECTED_SCORES
        assert await self.acknowledge() == {"window", "result"}

    async def read_words(self, names=REGISTERS):
        return {name: await self.bus.read(REGISTERS[name].address) for name in names}


def count_cycles_since(start_ps):
    return round((get_sim_time("ps") - start_ps) / PERIODS_PS["clk"])


def get_reset_value(register):
    return sum((f.get_property("reset") or 0) << f.low for f in register.node.fields())


@test
async def reset_at_any_cycle_restores_initial_state(dut):
    host, start = await Host.power_up(dut), get_sim_time("ps")
    await host.run_inference()
    for cycle in range(1, count_cycles_since(start), RESET_STRIDE):
        inference = cocotb.start_soon(host.run_inference())
        await ClockCycles(dut.clk, cycle)
        inference.cancel()
        await apply_reset(dut, max(PERIODS_PS.values()))
        assert not dut.irq.value and not dut.gesture_valid.value
        names = (
            REGISTERS
            if cycle // RESET_STRIDE % 8 == 0
            else ("status", "pending", "control", "result")
        )
        assert await host.read_words(names) == {
            name: get_reset_value(REGISTERS[name]) for name in names
        }
        await host.check_inference()


@test
async def stuck_request_sets_flag_and_blocks_no_other_port(dut):
    host = await Host.power_up(dut)
    sensor = Dvs128(dut.dvs128_req_n, dut.dvs128_ack_n, dut.dvs128_address)
    await host.start(NETWORK.input, CLIP.view, Mode(infer=False))
    await sensor.assert_request(0x7FFF)
    await ClockCycles(get_clock(dut, CONFIG, "sensor"), REQUEST_TIMEOUT_CYCLES - 200)
    assert await host.acknowledge() == set()
    await ClockCycles(get_clock(dut, CONFIG, "sensor"), 300)
    assert await host.acknowledge() == {"lost_event"}
    await host.check_inference()
    await sensor.release_request()
    await host.check_inference()
    assert (await host.counters())["lost"] == 1


@test
async def event_overload_sets_flags_and_keeps_results_correct(dut):
    host, clip, period = await Host.power_up(dut), generate_clip(30, 100), 23
    ticks, scores, event_on_tick = [], [], []
    for monitor in (
        monitor_rising_edges(dut.frame_tick, lambda: ticks.append(int(dut.event_count.value))),
        monitor_valid_cycles(
            dut.clk, dut.frame_tick, lambda: event_on_tick.append(bool(dut.event_taken.value))
        ),
        monitor_scores(dut, scores.append),
    ):
        cocotb.start_soon(monitor)
    events = Events.join(clip.recording.chunks())
    await host.load(PROGRAM.image.tolist())
    await host.start(NETWORK.input, clip.view, Mode(period * NETWORK.input.fps, votes=0))
    start = get_sim_time("ps")
    await host.send(events)
    await host.write("control", run=0)
    expected_ticks = count_cycles_since(start) // period
    await host.stop()
    counts = await host.counters()
    assert any(event_on_tick) and len(scores) > 10 and counts["overruns"]
    assert scores == [row.tolist() for row in rebin_clip(clip, ticks).golden_scores()]
    assert (counts["events"], counts["frames"]) == (len(events), len(ticks))
    # The tolerance covers the start-up and one pending tick.
    assert abs(counts["frames"] + counts["overruns"] - expected_ticks) <= 2
    assert counts["unread"] == len(scores) - 1
    assert await host.acknowledge() == {"window", "result", "overrun", "unread"}
    await host.check_inference()


def build_corrupted_image(bit_count):
    """Return an image with a valid CRC and `bit_count` flipped bits in one descriptor."""
    program, layout = compile_network(NETWORK, CONFIG), descriptor_layout(CONFIG)
    layer = random.randrange(len(program.descriptors))
    descriptor_bits = layout.const(program.descriptors[layer]).as_bits()
    descriptor_bits ^= sum(1 << bit for bit in random.sample(range(layout.size), bit_count))
    program.descriptors[layer] = layout.from_bits(descriptor_bits)
    return program.image.tolist()


@test
async def corrupted_descriptor_is_rejected_or_terminates(dut):
    host, rejections = await Host.power_up(dut), []
    for bit_count in [1, 2, 4, 60] * (3 + 100 // RESET_STRIDE):
        try:
            await host.run_inference(build_corrupted_image(bit_count))
            rejections.append(False)
        except InputError:
            assert await host.acknowledge() == {"bad_image"}
            rejections.append(True)
        except BusError as error:  # the flipped bits changed the input shape
            assert "on a write" in str(error) and await host.acknowledge() == {"bad_access"}
        await host.check_inference()
    assert any(rejections) and not all(rejections)


def generate_invalid_images():
    """Yield (violation, image) for each format rule, with a valid CRC, and last a valid image."""
    layer, extent = PROGRAM.descriptors[1], CONFIG.extent
    changes = [
        *({name: 0} for name in ("taps", "tile_word_mask", "words_per_channel")),
        *({name: 3} for name in ("source", "sink")),
        {"first_unit": CONFIG.units},
        {"last_group": CONFIG.planes},
        {"words_per_channel": CONFIG.weight_depth + 1},
        {"source": 2, "x": layer["x"] | {"inputs": CONFIG.steps + 1}},
        *({"output": layer["output"] | {"channels": n}} for n in (0, CONFIG.channels + 1)),
        {"sink": 2, "output": layer["output"] | {"channels": CONFIG.classes + 1}},
        *({side: layer[side] | {"base": CONFIG.map_depth}} for side in ("input", "output")),
        *(
            {axis: layer[axis] | {name: value}}
            for axis in "yx"
            for name in ("inputs", "outputs", "pitch", "pool_step", "tap_step")
            for value in (0, extent + 1)
        ),
    ]
    if CONFIG.units.bit_count() > 1:  # for a power of two, the field cannot hold `units`
        changes.append({"last_split": CONFIG.units})
    if CONFIG.accumulator_count > 1:
        changes.append({"pool_first": 1, "gather": 1})
    layout = descriptor_layout(CONFIG)
    for change in changes:
        fields = {
            name: layout[name].shape.const(value) if isinstance(value, dict) else value
            for name, value in (layer | change).items()
        }
        flat_layout = data.StructLayout({name: Shape.cast(field.shape) for name, field in layout})
        bits = flat_layout.const({name: Const.cast(value).value for name, value in fields.items()})
        last = layout.const(PROGRAM.descriptors[-1])
        rows = to_bits([bits.as_bits(), last.as_bits()], layout.size)
        yield change, build_image([(Record.DESCRIPTORS, 0, rows)], CONFIG)
    valid_record = Record.DESCRIPTORS, 0, rows[1:]
    depths = CONFIG.layers, CONFIG.weight_depth, CONFIG.threshold_depth, bool(CONFIG.bins)
    for record, depth, width in zip(Record, depths, row_bits(CONFIG), strict=False):
        for unit, count in ((0, 0), (0, depth + 1), (CONFIG.units, 1), (4096, 1)):
            rows = np.resize(valid_record[2], (count, width))
            yield (record, unit, count), build_image([valid_record, (record, unit, rows)], CONFIG)
    yield None, build_image([valid_record], CONFIG)


@test
async def invalid_image_sets_bad_image_flag(dut):
    host = await Host.power_up(dut)
    for violation, image in generate_invalid_images():
        await host.write("command", load=1)
        await host.bus.write(REGISTERS["image"].address, image.tolist())
        assert (await host.read("status"))["loaded"] == (not violation), violation
        assert await host.acknowledge() == ({"bad_image"} if violation else set()), violation


@test
async def timer_uses_every_fraction_bit(dut):
    host = await Host.power_up(dut)
    for bits in range(2, 17):
        denominator = random.getrandbits(bits) | 1 << bits - 1 | 1
        period = 5 + Fraction(random.randrange(denominator), denominator)
        encoder, times = replace(NETWORK.input, fps=denominator), []
        monitor = cocotb.start_soon(
            monitor_rising_edges(dut.frame_tick, partial(record_time, times))
        )
        await host.start(encoder, CLIP.view, Mode(int(period * denominator), infer=False))
        await ClockCycles(dut.clk, 60)
        await host.stop()
        monitor.cancel()
        expected = [ceil(k * period) - ceil(period) for k in range(1, 9)]
        assert [round((time - times[0]) / PERIODS_PS["clk"]) for time in times[:8]] == expected


def record_time(times):
    times.append(get_sim_time("ps"))


@test
async def setting_registers_store_every_bit(dut):
    host = await Host.power_up(dut)
    names = [name for name in REGISTERS if name.startswith(("settings_", "mask", "tile_at"))]
    names = [name for name in names if REGISTERS[name].node.has_sw_readable]
    for _ in range(3):
        words = {name: random.getrandbits(32) for name in names}
        for xor_mask in (0, 2**32 - 1):
            for name in names:
                await host.bus.write(REGISTERS[name].address, [words[name] ^ xor_mask])
            assert await host.read_words(names) == {
                name: REGISTERS[name].pack(REGISTERS[name].unpack(words[name] ^ xor_mask))
                for name in names
            }
    await host.check_inference()


@test
async def timer_uses_every_period_bit(dut):
    host = await Host.power_up(dut)
    await host.start(NETWORK.input, CLIP.view, Mode(10**6, infer=False))
    for bit in range(2, CONFIG.period_bits):
        await host.stop()
        await host.write("settings_frame_time", period=2**bit + 40)
        await host.write("settings_frame_fraction", denominator=1)
        await host.write("control", run=1)
        tick, times = dut.frame_tick.rising_edge, []
        for _ in range(2):
            if await First(tick, ClockCycles(dut.clk, 300)) is not tick:
                break
            times.append(get_sim_time("ps"))
        if bit < 9:
            assert count_cycles_since(times[0]) == 2**bit + 40
        else:
            assert times == []


@test
async def counters_wrap(dut):
    """Each counter is preset to one below each power of two, and then incremented."""
    host, control = await Host.power_up(dut), dut.core.control
    counts, incremented_names = await host.counters(), ("events", "ignored", "frames", "unread")
    await host.load(PROGRAM.image.tolist())
    await host.start(NETWORK.input, replace(CLIP.view, left=1), Mode())
    ignored_event = replace(EVENTS_BY_FRAME[0][:1], x=np.zeros(1, "u2"))

    async def run_window():
        await host.send(ignored_event)
        await host.tick()
        await host.settle()
        while (await host.read("status"))["busy"]:
            pass

    for _ in range(NETWORK.span):
        await run_window()
    for bits in range(1, 33):
        for name in counts:
            control.registers[f"counters_{name}_value"].value = 2**bits - 1
        control.head["sequence"].value = (2**bits - 1) % 2**16
        await run_window()
        expected = dict.fromkeys(counts, 2**bits - 1) | dict.fromkeys(
            incremented_names, 2**bits % 2**32
        )
        assert await host.counters() == expected
        assert (await host.read("result"))["sequence"] == 2**bits % 2**16
        await run_window()
    await host.check_inference()
