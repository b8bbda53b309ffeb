"""The sliding-window generator, against NumPy slices of a zero-padded feature map."""

from itertools import product

import numpy as np

from tritwave_hw.config import Config
from tritwave_hw.rtl.engine.window_generator import SlidingWindowGenerator
from tritwave_hw.target.descriptor import Source

# A slice has one channel, so its operands are one trit for each of the nine taps.
CONFIG = Config(units=2, slices=2, slice_channels=1, frames=2, steps=5, width=5, height=4)
HEIGHT, WIDTH, MARGIN = 4, 5, 6
POSITIONS = list(product(range(-2, HEIGHT), range(-2, WIDTH)))


def encode_trits(trits):
    masks = {"plus": np.ravel(trits) > 0, "minus": np.ravel(trits) < 0}
    return {sign: sum(1 << int(k) for k in np.flatnonzero(mask)) for sign, mask in masks.items()}


def pad_image(image, value):
    return np.pad(image, [(MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)], constant_values=value)


def get_patch(padded, y, x, height, width):
    return padded[MARGIN + y :, MARGIN + x :][:height, :width]


def respond(ctx, generator, source, request, stored, valid):
    """Drive the response to `request`, from padded arrays of trits and of valid bits."""
    patch = get_patch(stored, request.y, request.x, 4, 6 // stored.shape[2])
    valid = get_patch(valid, request.y, request.x, 4, 4)[..., 0]
    if source == Source.FRAMES:
        frames = get_patch(stored, request.y, request.x, 4, 4).transpose(2, 0, 1)
        ctx.set(generator.frames.pixels, (frames % 3).tolist())
    elif source == Source.MAP:
        for port, row in zip(generator.map_rows, patch, strict=True):
            ctx.set(port, encode_trits(row))
        ctx.set(generator.map_pixel_valid, [encode_trits(row)["plus"] for row in valid])
    else:
        ctx.set(generator.fifo_word, encode_trits(patch[0, 0]))
        ctx.set(generator.fifo_word_valid, int(valid[0, 0]))


def check_operands(simulate, source, channel_count, layer, tap_mask, get_expected):
    """Issue a micro-op in every cycle. `get_expected` maps a 4 x 4 patch to (slice, tap) trits."""
    generator, rng = SlidingWindowGenerator(CONFIG), np.random.default_rng(0)
    image = rng.integers(-1, 2, (HEIGHT, WIDTH, channel_count))
    valid = rng.random((HEIGHT, WIDTH, 1)) < (1 if source == Source.FRAMES else 0.8)
    # The sources return non-zero trits for invalid pixels and outside the feature map.
    stored, stored_valid = pad_image(np.where(valid, image, -1), 1), pad_image(valid, True)
    reference = pad_image(np.where(valid, image, 0), 0)
    ports = generator.frames.request, generator.map_request, generator.fifo_request
    requests = dict(zip((Source.FRAMES, Source.MAP, Source.FEATURE_FIFO), ports, strict=True))
    sizes = {"y": {"inputs": HEIGHT}, "x": {"inputs": WIDTH}}

    async def bench(ctx):
        ctx.set(generator.layer, {"source": source, "slices": 0b11, **sizes, **layer})
        actual = []
        for y, x in POSITIONS:
            ctx.set(generator.micro_op, {"valid": 1, "y": y, "x": x, "tap_mask": tap_mask})
            request = ctx.get(requests[source])
            assert not any(ctx.get(port.rows) for key, port in requests.items() if key != source)
            await ctx.tick()
            actual.append(ctx.get(generator.operands))
            respond(ctx, generator, source, request, stored, stored_valid)
        ctx.set(generator.micro_op, {"valid": 0})
        await ctx.tick().repeat(3)  # the last operands hold
        actual.append(ctx.get(generator.operands))
        for (y, x), operands in zip(POSITIONS, actual[1:], strict=True):
            expected = get_expected(get_patch(reference, y, x, 4, 4))
            slices = [np.pad(np.ravel(trits), (0, 9 - np.size(trits))) for trits in expected]
            assert operands == encode_trits(np.transpose(slices)), (y, x)

    simulate(generator, bench)


def test_each_slice_gets_one_frame(simulate):
    def get_expected(patch):
        return [patch[:3, :3, 0], patch[:3, :3, 1]]

    layer = {"rows": 0b111, "columns": 0b111}
    check_operands(simulate, Source.FRAMES, 2, layer, 0x1FF, get_expected)


def test_each_slice_gets_one_pixel_of_packed_map(simulate):
    def get_expected(patch):
        return [patch[:2, :3], patch[:2, 1:]]

    layer = {"rows": 0b11, "columns": 0b1111, "input": {"packing": 1}}
    check_operands(simulate, Source.MAP, 1, layer, 0b111111, get_expected)


def test_each_slice_gets_one_tap_with_by_tap(simulate):
    def get_expected(patch):
        return [patch[0, 0], patch[0, 1]]

    layer = {"rows": 0b1, "columns": 0b11, "by_tap": 1}
    check_operands(simulate, Source.MAP, 2, layer, 0b11, get_expected)


def test_gathered_pixel_reaches_only_selected_tap_and_slice(simulate):
    def get_expected(patch):
        return [[0], [0, 0, 0, 0, 0, patch[0, 0, 1]]]

    layer = {"rows": 0b1, "columns": 0b1, "gather": 1, "slices": 0b10}
    check_operands(simulate, Source.FEATURE_FIFO, 2, layer, 1 << 5, get_expected)
