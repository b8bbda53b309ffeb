"""The compiler, the loader and the engine with quantised operators."""

from dataclasses import replace
from math import ceil

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring

from tritwave_hw.compiler import DoesNotFit, choose_config, compile_network, fit, lowered
from tritwave_hw.compiler.records import build_descriptor_record
from tritwave_hw.compiler.schedule import SERIAL_TILE_OVERHEAD_CYCLES
from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.engine.descriptor_memory import DescriptorMemory
from tritwave_hw.rtl.engine.loader import Loader
from tritwave_hw.rtl.engine.quantised.engine import QuantisedEngine
from tritwave_hw.rtl.frontends.tensor_buffer import TensorBuffer
from tritwave_hw.target.descriptor import Source, count_descriptor_parts
from tritwave_hw.target.image import build_image
from tritwave_hw.target.records import Record
from tritwave_sw.errors import InputError
from tritwave_sw.ir.cost import count_macs, count_storage
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.ir.quantised import (
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from tritwave_sw.network import Network
from tritwave_sw.reference.quantised import Executor

BASE = replace(PRESETS["nano"], units=3, slice_channels=3, frames=1, counters=True)


def create_layer(rng, operator, shape, low, high, shift, *, limit=1, quiet=False, **fields):
    """Return a layer with weights from `-limit` to `limit`."""
    weights = rng.integers(-limit, limit + 1, shape).astype(np.int8)
    multiplier = rng.integers(3, 8, shape[0]).astype(np.int32)
    bias = (rng.integers(0, 3 << shift, shape[0]) * (not quiet)).astype(np.int32)
    return operator(weights, multiplier, bias, shift, low, high, **fields)


def create_network(shape, layers, offset=0):
    table = tuple(range(offset, offset + 256))
    classes = tuple(map(str, range(len(layers[-1].weights))))
    return Network(ImageInput(*shape, tables=(table,)), tuple(layers), classes)


def create_audio_network(rng):
    skip = {"residual": 0, "residual_multiplier": 5}
    layers = [
        create_layer(rng, QuantisedConv2d, (5, 4, 1, 1), -7, 13, 7, limit=4),
        create_layer(rng, StreamingConv, (5, 1, 2), -4, 4, 4, dilation=2, depthwise=True),
        create_layer(rng, StateSpace, (5, 2), 0, 13, 6, limit=30, decays=(1, 5)),
        create_layer(rng, StreamingConv, (5, 5, 2), -13, 13, 4, **skip),
        create_layer(rng, QuantisedClassifier, (4, 5, 1, 1), -(2**23), 2**23 - 1, 0, limit=127),
    ]
    return create_network((4, 1, 1), layers, offset=-128)


def create_detection_network(rng):
    upsampled = {"upsample": 2, "residual": 0, "residual_multiplier": 9, "quiet": True}
    layers = [
        create_layer(rng, QuantisedConv2d, (4, 1, 2, 1), 0, 13, 8, limit=4, quiet=True),
        create_layer(rng, QuantisedConv2d, (4, 1, 2, 2), -4, 4, 4, depthwise=True, pool=(2, 2)),
        create_layer(rng, QuantisedConv2d, (4, 4, 1, 1), 0, 13, 4, **upsampled),
        create_layer(
            rng, QuantisedConv2d, (2, 4, 1, 1), -99, 99, 2, pool=(1, 2), pooling="average"
        ),
    ]
    return create_network((1, 2, 4), layers)


def create_small_classifier():
    return create_layer(np.random.default_rng(0), QuantisedClassifier, (2, 1, 1, 1), -99, 99, 0)


async def load_image(ctx, loader, image):
    for word in image.tolist():
        ctx.set(loader.word, word)
        ctx.set(loader.valid, 1)
        await ctx.tick()
        ctx.set(loader.valid, 0)
        await ctx.tick().repeat(2)
    return ctx.get(loader.loaded)


def is_loaded(simulate, config, image):
    m, loader, descriptors, results = Module(), Loader(config), DescriptorMemory(config), []
    m.submodules += loader, descriptors
    wiring.connect(m, loader.store, descriptors.store)

    async def bench(ctx):
        results.append(await load_image(ctx, loader, image))

    simulate(m, bench)
    return results[0]


class Harness(wiring.Component):
    def __init__(self, config):
        self.loader, self.engine = Loader(config), QuantisedEngine(config)
        self.buffer = TensorBuffer(config)
        super().__init__({})

    def elaborate(self, platform):
        m = Module()
        m.submodules += self.loader, self.engine, self.buffer
        wiring.connect(m, self.loader.store, self.engine.store)
        wiring.connect(m, self.engine.frames, self.buffer.frames)
        return m

    async def run_window(self, ctx, graph, tensor, is_skipped):
        """Return each layer's output as a map, and its cycles."""
        engine, trace = self.engine, self.engine.trace
        for (channel, y, x), value in np.ndenumerate(tensor):
            bits = int(value) % (1 << len(self.buffer.write.value))
            ctx.set(
                self.buffer.write, {"valid": 1, "channel": channel, "y": y, "x": x, "value": bits}
            )
            await ctx.tick()
        ctx.set(self.buffer.write.valid, 0)
        for signal, value in ((engine.start, 1), (engine.skip, is_skipped)):
            ctx.set(signal, value)
            await ctx.tick()
            ctx.set(signal, 0)
        outputs = [np.full((*node.output.shape, 1, 1)[:3], 1 << 30) for node in graph.nodes]
        scores = []
        while ctx.get(engine.busy):
            if ctx.get(trace.valid):
                ports = trace.layer, trace.channel, trace.count, trace.y, trace.x
                layer, first, count, y, x = map(ctx.get, ports)
                outputs[layer][first : first + count, y, x] = list(ctx.get(trace.values))[:count]
            if (score := ctx.get(engine.score)).valid:
                outputs[-1][score.index, score.y, score.x] = score.value
                scores.append((score.y, score.x, score.index, score.last))
            await ctx.tick()
        assert scores == sorted(scores)
        assert [last for *_, last in scores] == (
            [] if is_skipped else [0] * (len(scores) - 1) + [1]
        )
        return outputs, [counts.cycles for counts in ctx.get(engine.counts)]


def check_windows(simulate, network, config, inputs, skipped):
    """Compare every layer's output with the golden model, and return each window's cycles."""
    program, harness, cycles = compile_network(network, config), Harness(config), []
    graph = program.network.graph
    expected = Executor(graph).run_windows(inputs[None], skipped[None])

    async def bench(ctx):
        assert await load_image(ctx, harness.loader, program.image)
        for window, (tensor, is_skipped) in enumerate(zip(inputs, skipped.tolist(), strict=True)):
            outputs, layer_cycles = await harness.run_window(ctx, graph, tensor, is_skipped)
            if not is_skipped:
                for index, actual in enumerate(outputs):
                    values = expected[index][0, window].reshape(actual.shape)
                    np.testing.assert_array_equal(actual, values, f"window {window}, layer {index}")
                cycles.append(layer_cycles)

    simulate(harness, bench)
    return np.array(cycles), np.array(program.layer_cycles)


@pytest.mark.parametrize(("ram_ports", "skip_empty"), [(1, False), (2, True)])
def test_history_and_state_restart_after_skipped_window(simulate, ram_ports, skip_empty):
    rng = np.random.default_rng(0)
    network = create_audio_network(rng)
    config = fit(network, replace(BASE, ram_ports=ram_ports, skip_empty=skip_empty))
    inputs, skipped = rng.integers(-128, 128, (7, 4, 1, 1)), np.arange(7) == 4
    cycles, worst_cycles = check_windows(simulate, network, config, inputs, skipped)
    assert (cycles.max(0) == worst_cycles).all()
    assert (cycles == worst_cycles).all() != skip_empty


def test_empty_input_takes_fewer_cycles_than_exact_worst_case(simulate):
    rng = np.random.default_rng(1)
    network = create_detection_network(rng)
    inputs = rng.integers(1, 256, (3, 1, 2, 4))
    inputs[1, :, :, 1:], inputs[2] = 0, 0
    config = fit(network, BASE)
    cycles, worst_cycles = check_windows(simulate, network, config, inputs, np.zeros(3, bool))
    assert (cycles <= worst_cycles).all()
    assert worst_cycles[0] == cycles[0, 0] > cycles[1, 0] > cycles[2, 0]
    # Each of 2 x 8 blocks takes 2 taps, 1 tap of the second weight digit, and 2 more cycles. Each
    # padding tap of the 2 x 4 blocks in the last row takes all 6 digits.
    overhead = count_descriptor_parts(config) + 1 + 2 * SERIAL_TILE_OVERHEAD_CYCLES
    assert cycles[2, 0] == overhead + 16 * 5 + 8 * 5


@pytest.mark.parametrize(
    "fields",
    [
        {"source": Source.FEATURE_FIFO},
        {"pool_first": 1},
        {"quiet": 1},
        {"words_per_channel": 0},
        {"x": {"inputs": 1, "outputs": 1, "pitch": 1, "pool_step": 1, "tap_step": 0}},
    ],
)
def test_loader_rejects_illegal_last_descriptor(simulate, fields):
    network = create_network((1, 1, 1), [create_small_classifier()])
    config = replace(fit(network, BASE), depthwise=True)
    program = compile_network(network, config)
    illegal = replace(program, descriptors=[program.descriptors[0] | fields])
    assert is_loaded(simulate, config, program.image)
    assert not is_loaded(simulate, config, illegal.image)


@pytest.mark.parametrize(
    ("table", "row_count", "expected"), [(0, 3, True), (0, 4, False), (1, 5, True), (2, 1, False)]
)
def test_loader_checks_depth_of_each_channel_table(simulate, table, row_count, expected):
    network = create_network((1, 1, 1), [create_small_classifier()])
    config = replace(fit(network, BASE), scale_words=3, states=1, state_channels=5)
    records = [
        build_descriptor_record(compile_network(network, config).descriptors, config),
        (Record.THRESHOLDS, table, np.ones((row_count, 1), bool)),
    ]
    assert is_loaded(simulate, config, build_image(records, config)) == expected


@pytest.mark.parametrize(
    ("create", "parameters"),
    [
        (create_audio_network, "weight_digits history states state_bits state_words map_words"),
        (create_audio_network, "state_channels state_weight_bits output_bits bias_bits depthwise"),
        (create_detection_network, "activation_bits input_bits multiplier_bits residual_bits"),
        (create_detection_network, "sum_bits scale_words weight_words pooling upsampling"),
    ],
)
def test_fit_is_minimal_and_error_names_field(create, parameters):
    network = create(np.random.default_rng(0))
    config = choose_config("fit", network)
    compile_network(network, config)
    for name in parameters.split():
        value = getattr(config, name)
        with pytest.raises(DoesNotFit, match=f"set {name} = {value}".lower()):
            compile_network(network, replace(config, **{name: type(value)(value - 1)}))


@pytest.mark.parametrize(
    ("config", "message"),
    [(BASE, "activation_bits = 0"), (replace(BASE, activation_bits=8), 'frontend = "image"')],
)
def test_error_names_missing_part_of_core(config, message):
    with pytest.raises(InputError, match=message):
        compile_network(create_audio_network(np.random.default_rng(0)), config)


def test_fit_adds_units_until_network_runs_in_real_time():
    """A 3 x 3 kernel of 6 digits on 64 x 64 pixels takes 229 k cycles for each channel tile."""
    rng = np.random.default_rng(0)
    first = create_layer(rng, QuantisedConv2d, (64, 1, 3, 3), 0, 1, 8)
    last = create_layer(rng, QuantisedClassifier, (2, 64, 1, 1), -99, 99, 0)
    assert choose_config("fit", create_network((1, 64, 64), [first, last])).units == 16


def test_depthwise_weights_share_words_across_channel_tiles():
    layer = create_layer(
        np.random.default_rng(0), QuantisedConv2d, (64, 1, 3, 3), 0, 1, 8, depthwise=True
    )
    network = create_network((64, 3, 3), [replace(layer, padding="valid")])
    config = choose_config("fit", network)
    assert config.weight_depth * config.units * config.slice_trits == 64 * 9


def test_input_with_history_or_second_reader_is_copied():
    rng = np.random.default_rng(0)
    skip = {"residual": -1, "residual_multiplier": 1}
    layers = [
        create_layer(rng, StreamingConv, (2, 2, 3), -13, 13, 6),
        create_layer(rng, QuantisedConv2d, (2, 2, 1, 1), -999, 999, 0, **skip),
    ]
    network, inputs = create_network((2, 1, 1), layers), rng.integers(256, size=(1, 5, 2, 1, 1))
    copy, *actual = Executor(lowered(network).graph).run_windows(inputs)
    np.testing.assert_array_equal(copy, inputs)
    np.testing.assert_array_equal(actual, Executor(network.graph).run_windows(inputs))
    assert [node.source for node in lowered(network).graph.nodes] == [-1, 0, 1]
    assert lowered(network).graph.nodes[-1].residual_source == 0


def test_storage_counts_digits_scales_and_state():
    graph = create_audio_network(np.random.default_rng(0)).graph
    trit_count, state_weight_bits = 20 * 2 + 10 + 50 + 20 * 5, 10 * 6
    # Two past maps of 5 bits, two states of 4 + 7 bits, and one past map of 4 bits.
    state_bits = 5 * (2 * 5 + 2 * 11 + 4)
    expected = (
        trit_count // 5 + ceil(state_weight_bits / 8),
        24 * (3 + 10) // 8,
        ceil(state_bits / 8),
    )
    assert count_storage(graph) == expected
    assert sum(map(count_macs, graph.nodes)) == 110
