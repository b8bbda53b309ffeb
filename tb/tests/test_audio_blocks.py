"""The audio front end and the synthesis head, in Amaranth's simulator and without an engine."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import ClockDomain, DomainRenamer, Module
from amaranth.lib import stream, wiring
from amaranth.sim import Simulator

from tritwave_hw.compiler.audio import build_audio_records, list_audio_requirements
from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.frontends.audio.front_end import AudioFrontEnd
from tritwave_hw.rtl.frontends.audio.inputs import AudioInputs
from tritwave_hw.rtl.heads.synthesis.head import SynthesisHead
from tritwave_hw.target.audio import (
    AUDIO_PORTS,
    SETTINGS_ROW_COUNT,
    SLOW_PDM_CODE,
    count_pass_cycles,
)
from tritwave_sw.ir.audio import AudioInput, design_mel_bands
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.reference.filter_bank import compute_frames
from tritwave_sw.reference.pdm import PdmDecimator, apply_gain
from tritwave_sw.reference.synthesis import Synthesiser
from tritwave_tb.bfm import microphones
from tritwave_tb.bfm.microphone_words import RIGHT_BIT, encode_pdm_words
from tritwave_tb.bfm.sigma_delta import modulate_signal

BASE = replace(
    PRESETS["nano"], activation_bits=4, frontend="audio", ports=AUDIO_PORTS, width=1, height=1
)
ENCODER = AudioInput(design_mel_bands(3, 2, 1000, 5000, 1.5), hop=8, offset=60, low=-9, high=90)
STREAM_CODE = AUDIO_PORTS.index("stream")
DOMAINS = (*AudioFrontEnd.DOMAINS, "mixer", "playback")


def run_testbench(m, testbench, *background):
    top = Module()
    top.domains.sync = ClockDomain()
    top.submodules.block = DomainRenamer(dict.fromkeys(DOMAINS, "sync"))(m)
    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    for each in background:
        simulator.add_testbench(each, background=True)
    simulator.run()


def make_sender(interface, payloads):
    async def send_payloads(ctx):
        ctx.set(interface.valid, 1)
        for payload in payloads:
            ctx.set(interface.payload, payload)
            await ctx.tick().until(interface.ready)
        ctx.set(interface.valid, 0)

    return send_payloads


def receive_microphone(port, words, sample_count, code=None, **settings):
    """Return the samples that `AudioInputs` receives from a microphone model."""
    m, source, samples = Module(), stream.Signature(32).create(), []
    m.submodules.inputs = inputs = AudioInputs(replace(BASE, ports=(port,)))
    getattr(microphones, f"connect_{port}")(m, "sync", source, getattr(inputs, port))

    async def receive_samples(ctx):
        ctx.set(inputs.settings, {"port": code or AUDIO_PORTS.index(port), **settings})
        await ctx.tick().repeat(3)
        ctx.set(inputs.enable, 1)
        while len(samples) < sample_count:
            (value,) = await ctx.tick().sample(inputs.samples.payload).until(inputs.samples.valid)
            samples.append(value)

    run_testbench(m, receive_samples, make_sender(source, words))
    return samples


@pytest.mark.parametrize(("right", "half_period", "gain"), [(0, 1, 0), (1, 1, 8), (0, 3, 4)])
def test_i2s_port_amplifies_and_saturates(right, half_period, gain):
    words = np.array([0x7FFFFF, -0x800000, 0x012345, -1, 0x7FFF, -0x8001])
    payloads = (words % (1 << 24) | right << RIGHT_BIT).tolist()
    samples = receive_microphone(
        "i2s", payloads, 6, right=right, half_period=half_period, gain=gain
    )
    assert samples == np.clip(words * 2**gain // 256, -32768, 32767).tolist()


@pytest.mark.parametrize(
    ("right", "half_period", "gain", "decimation"),
    [(0, 1, 0, 64), (1, 2, 8, 64), (1, 2, 0, 128), (0, 4, 8, 128)],
)
def test_pdm_port_matches_the_golden_decimator(right, half_period, gain, decimation):
    """The cases without gain have the full-scale steps that give the widest values."""
    steps = np.repeat([1, 1, 1, 0, 0, 1, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0] * 2, decimation // 2).astype(
        bool
    )
    bits = (
        modulate_signal(0.002 * np.sin(np.arange(16 * decimation) / decimation)) if gain else steps
    )
    expected = apply_gain(PdmDecimator(decimation).decimate_bits(bits), gain).tolist()
    payloads = encode_pdm_words(bits, right).tolist()
    settings = {"right": right, "half_period": half_period, "gain": gain}
    code = SLOW_PDM_CODE if decimation == 64 else None
    samples = receive_microphone("pdm", payloads, len(expected), code, **settings)
    assert samples == expected
    assert len(set(samples)) > 8


def measure_pdm_gain_db(frequency_hz, decimation, offset=0.0):
    """Return the decimator's gain for a tone, and the power of the rest relative to full scale."""
    seconds = np.arange(3200 * decimation) / (16_000 * decimation)
    signal = offset + 0.1 * np.sin(2 * np.pi * frequency_hz * seconds)
    words = PdmDecimator(decimation).decimate_bits(modulate_signal(signal))[1600:] / 2**23
    power = np.abs(np.fft.rfft(words) / 800) ** 2
    tone = power[min(frequency_hz, 16_000 - frequency_hz) // 10]
    return 10 * np.log10(tone / 0.01), 10 * np.log10(power.sum() - tone)


@pytest.mark.parametrize("decimation", [64, 128])
def test_pdm_decimator_is_flat_and_rejects_aliases_and_offset(decimation):
    for frequency_hz in 100, 1000, 3000, 5000, 6500:
        gain_db, noise_db = measure_pdm_gain_db(frequency_hz, decimation, offset=0.03)
        assert abs(gain_db) < 0.8
        assert noise_db < -90
    for frequency_hz in 11_000, 13_000, 15_000:
        assert measure_pdm_gain_db(frequency_hz, decimation)[0] < -35


def create_front_end(task=None, **changes):
    """Return a front end that fits `ENCODER`, and a coroutine that loads and starts it."""
    network = SimpleNamespace(input=ENCODER, task=task)
    sizes = {each.parameter: each.minimum for each in list_audio_requirements(network)}
    config = replace(BASE, **sizes | changes, synthesis=task is not None)
    frontend = AudioFrontEnd(config)
    ((_, _, bits),) = build_audio_records(network, config)
    rows = [int(row @ (1 << np.arange(32))) for row in bits]

    async def start_front_end(ctx, port_code):
        settings = sum(row << 32 * index for index, row in enumerate(rows[:SETTINGS_ROW_COUNT]))
        ctx.set(frontend.settings.as_value(), settings)
        for index, row in enumerate(rows):
            ctx.set(frontend.row, {"valid": 1, "index": index, "data": row % (1 << 20)})
            await ctx.tick()
        ctx.set(frontend.row.valid, 0)
        ctx.set(frontend.input_settings, {"port": port_code, "half_period": 1})
        ctx.set(frontend.running, 1)

    return config, frontend, start_front_end


def draw_samples(count):
    noise = np.random.default_rng(1).integers(-32768, 32768, count)
    return (noise >> np.arange(count) // 16 % 3 * 6).astype(np.int16)


@pytest.mark.parametrize("changes", [{}, {"sections": 3, "hop": 11, "bands": 5, "ram_ports": 2}])
def test_levels_and_activity_match_the_golden_bank(changes):
    config, frontend, start_front_end = create_front_end(**changes)
    samples = np.concatenate([np.zeros(8, np.int16), draw_samples(48)])
    frames = compute_frames(ENCODER, samples)

    async def check_frames(ctx):
        await start_front_end(ctx, STREAM_CODE)
        ctx.set(frontend.tensor.ready, 1)
        for frame in frames:
            await ctx.tick().until(frontend.synthesis.hop_start)
            levels, cycle_count = [], 1
            while not ctx.get(frontend.tensor.valid):
                cycle_count += 1 - ctx.get(frontend.event_taken)
                if ctx.get(frontend.level.valid):
                    levels.append(ctx.get(frontend.level.value))
                await ctx.tick()
            assert levels == frame.ravel().tolist()
            assert ctx.get(frontend.tensor.activity) == ENCODER.measure_activity(frame)
            assert cycle_count <= count_pass_cycles(config, 3, ENCODER.hop, is_synthesis=False)

    payloads = [{"value": value} for value in samples.tolist()]
    run_testbench(frontend, check_frames, make_sender(frontend.events, payloads))


def test_a_full_ring_loses_microphone_samples_and_reports_each():
    config, frontend, start_front_end = create_front_end(ports=("pdm",))

    async def count_samples(ctx):
        await start_front_end(ctx, SLOW_PDM_CODE)  # `tensor.ready` stays low
        taken_count = lost_count = 0
        for _ in range(128 * (config.sample_words + 3) + 8):
            *_, taken, lost = await ctx.tick().sample(frontend.event_taken, frontend.sample_lost)
            taken_count, lost_count = taken_count + taken, lost_count + lost
        assert (taken_count, lost_count) == (config.sample_words, 3)

    run_testbench(frontend, count_samples)


@pytest.mark.parametrize("changes", [{}, {"sections": 3, "hop": 20, "ram_ports": 2}])
def test_synthesis_matches_the_golden_model(changes):
    task = Denoising(delay=11, taps=(0, 11, 5), weights=(127, -128, 120))
    config, frontend, start_front_end = create_front_end(task, **changes)
    m, samples = Module(), draw_samples(48)
    m.submodules.frontend, m.submodules.head = frontend, head = frontend, SynthesisHead(config)
    wiring.connect(m, frontend.synthesis, head.link)
    m.d.comb += head.audio_settings.eq(frontend.settings)
    codes = np.random.default_rng(2).integers(0, 256, (6, 3))
    codes[:3] = 255  # the loudest hops, which saturate
    expected = Synthesiser(ENCODER, task).apply_codes(samples, codes).tolist()
    assert 32767 in expected or -32768 in expected

    async def send_codes(ctx):
        ctx.set(frontend.tensor.ready, 1)
        for frame_codes in codes.tolist():
            await ctx.tick().until(frontend.tensor.valid)
            for index, code in enumerate(frame_codes):
                ctx.set(head.score, {"valid": 1, "last": index == 2, "index": index, "value": code})
                await ctx.tick()
            ctx.set(head.score.valid, 0)

    async def check_output(ctx):
        await start_front_end(ctx, STREAM_CODE)
        ctx.set(head.pcm.tready, 1)
        for value in expected:
            (word,) = await ctx.tick().sample(head.pcm.tdata).until(head.pcm.tvalid)
            assert word == value % 65536

    payloads = [{"value": value} for value in samples.tolist()]
    run_testbench(m, check_output, send_codes, make_sender(frontend.events, payloads))
