"""The image front end, against the golden encoder."""

from dataclasses import replace

import numpy as np
import pytest
from amaranth import DomainRenamer

from tritwave_hw.compiler.image_input import build_table_records
from tritwave_hw.config import PRESETS
from tritwave_hw.rtl.frontends.image import PIXELS, ImageFrontEnd
from tritwave_sw.errors import InputError
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.reference.image import encode_image

CONFIG = replace(
    PRESETS["nano"],
    activation_bits=4,
    frontend="image",
    ports=("stream",),
    frames=9,
    width=5,
    height=4,
)


async def load_encoder(ctx, frontend, encoder):
    for axis, size in zip(("channel", "y", "x"), encoder.shape, strict=True):
        ctx.set(frontend.shape[axis], size)
    ((_, _, rows),) = build_table_records(encoder, CONFIG)
    for level, row in enumerate(rows):
        ctx.set(frontend.table_write, {"valid": 1, "level": level})
        ctx.set(frontend.table_write.values.as_value(), int(row @ 2 ** np.arange(len(row))))
        await ctx.tick()
    ctx.set(frontend.table_write.valid, 0)
    ctx.set(frontend.running, 1)


async def send_stream(ctx, frontend, pixels, first=False):
    for index, value in enumerate(pixels.tolist()):
        ctx.set(frontend.events.payload, {"value": value, "first": first and index == 0})
        ctx.set(frontend.events.valid, 1)
        await ctx.tick().until(frontend.events.ready)
    ctx.set(frontend.events.valid, 0)


async def send_words(ctx, frontend, pixels):
    for word in np.pad(pixels, (0, -len(pixels) % 4), constant_values=99).view("<u4").tolist():
        assert ctx.get(frontend.accepting)
        ctx.set(frontend.word, word)
        ctx.set(frontend.word_valid, 1)
        await ctx.tick()
        ctx.set(frontend.word_valid, 0)
        while ctx.get(frontend.unpacking):
            await ctx.tick()


async def read_tensor(ctx, tensor, shape):
    """Take the tensor as the engine does. Return its values modulo 256, and its activity."""
    ctx.set(tensor.ready, 1)
    await ctx.tick().until(tensor.valid)
    ctx.set(tensor.ready, 0)
    ctx.set(tensor.locked, 1)
    values = np.zeros(shape, int)
    for channel, y, x in np.ndindex(shape):
        ctx.set(tensor.frames.request, {"y": y, "x": x, "rows": 1, "columns": 1})
        ctx.set(tensor.frames.group, channel // CONFIG.units)
        await ctx.tick()
        values[channel, y, x] = ctx.get(tensor.frames.values[channel % CONFIG.units])
    ctx.set(tensor.frames.request.rows, 0)
    ctx.set(tensor.locked, 0)
    return values.tolist(), ctx.get(tensor.activity)


@pytest.mark.parametrize(("shape", "table_count"), [((3, 3, 5), 3), ((9, 1, 1), 1), ((1, 1, 1), 1)])
def test_both_ports_give_the_golden_tensor(simulate, shape, table_count):
    frontend, rng = ImageFrontEnd(CONFIG), np.random.default_rng(0)
    tables = rng.integers(-128, 128, (table_count, 256)) * rng.integers(0, 2, 256)
    encoder = ImageInput(*shape, tuple(map(tuple, tables.tolist())))
    frames = rng.integers(0, 256, (4, *shape), np.uint8)
    streams = frames.transpose(0, 2, 3, 1).reshape(len(frames), -1)
    discard_counts = []

    async def run_source(ctx):
        await load_encoder(ctx, frontend, encoder)
        await send_words(ctx, frontend, streams[0])
        await send_stream(ctx, frontend, streams[1])  # it stalls while the engine reads
        await send_stream(ctx, frontend, streams[0][1:], first=True)  # an incomplete frame
        await send_stream(ctx, frontend, streams[2], first=True)
        await ctx.tick().until(frontend.accepting)
        await send_words(ctx, frontend, streams[3])

    async def run_engine(ctx):
        for frame in frames:
            expected = encode_image(frame[None], encoder)
            actual = await read_tensor(ctx, frontend.tensor, shape)
            assert actual == ((expected % 256).tolist(), np.count_nonzero(expected))

    async def count_discards(ctx):
        for _ in range(700):
            *_, is_lost = await ctx.tick().sample(frontend.frame_lost)
            discard_counts.append(is_lost)

    simulate(DomainRenamer({PIXELS: "sync"})(frontend), run_source, run_engine, count_discards)
    assert sum(discard_counts) == (frames[0].size > 1)


def test_image_core_has_only_the_stream_port():
    with pytest.raises(InputError, match=r'needs ports = \["stream"\]'):
        replace(CONFIG, ports=("dvs128",))
