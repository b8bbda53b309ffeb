"""Reading 8-bit frames, and fitting them to a network."""

import numpy as np
import pytest
from PIL import Image

from tritwave_sw.errors import InputError
from tritwave_sw.images import is_image_source, read_images
from tritwave_sw.images.clip import open_image_clip
from tritwave_sw.ir.image import IDENTITY_TABLE, ImageInput
from tritwave_sw.ir.quantised import QuantisedClassifier
from tritwave_sw.network import Network
from tritwave_sw.reference.image import encode_image

FRAMES = np.random.default_rng(0).integers(0, 256, (2, 3, 5, 6), np.uint8)


def read_input_frames(path, shape):
    ones = np.ones(1, np.int32)
    layer = QuantisedClassifier(np.ones((1, shape[0], 1, 1), np.int8), ones, ones, 0, 0, 1)
    clip = open_image_clip(read_images(path, shape), Network(ImageInput(*shape), (layer,), ("a",)))
    return np.array(list(clip.frames()))


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (FRAMES, FRAMES),
        (FRAMES.transpose(0, 2, 3, 1), FRAMES),
        (FRAMES.reshape(2, -1).astype(">f4"), FRAMES),
        (FRAMES[0].transpose(1, 2, 0).astype(int), FRAMES[:1]),
        (FRAMES[:, 0], FRAMES[:, :1]),
        (FRAMES[0, 0], FRAMES[:1, :1]),
        (FRAMES[:, 0], FRAMES[:, :1].repeat(3, 1)),
        (FRAMES[:, 0], FRAMES[:, 0].reshape(2, 30, 1, 1)),
        (FRAMES[:, :, 0], FRAMES[:, :, :1]),
    ],
)
def test_array_layouts(tmp_path, array, expected):
    np.save(path := tmp_path / "a.npy", array)
    assert np.array_equal(read_input_frames(path, expected.shape[1:]), expected)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tiff", "ppm"])
def test_lossless_pictures_are_exact(tmp_path, suffix):
    Image.fromarray(FRAMES[0].transpose(1, 2, 0)).save(path := tmp_path / f"a.{suffix}")
    assert np.array_equal(read_input_frames(path, (3, 5, 6)), FRAMES[:1])


@pytest.mark.parametrize("suffix", ["png", "pgm"])
def test_16_bit_picture_keeps_its_high_bytes(tmp_path, suffix):
    Image.fromarray(FRAMES[0, 0].astype(np.uint16) * 257).save(path := tmp_path / f"a.{suffix}")
    assert np.array_equal(read_input_frames(path, (1, 5, 6)), FRAMES[:1, :1])


def test_orientation_tag_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the stored picture must be turned clockwise
    Image.fromarray(np.rot90(FRAMES[0, 0])).save(path := tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_input_frames(path, (1, 5, 6)), FRAMES[:1, :1])


def test_classifier_gets_the_centre_in_grey(tmp_path):
    picture = Image.new("RGB", (12, 4), "white")
    picture.paste((255, 0, 0), (4, 0, 8, 4))
    picture.save(path := tmp_path / "a.png")
    assert (read_input_frames(path, (1, 4, 4)) == 76).all()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (FRAMES / 255, "floats of at most 1"),
        (FRAMES + 0.5, "must be integers"),
        (FRAMES.astype(int) - 9, "must be integers"),
        (FRAMES[:0], "0 values"),
        (FRAMES[None], "2 to 4 axes"),
        (FRAMES[:, :2], r"shape \(2, 5, 6\)"),
        (np.array([{}]), "not a valid array"),
    ],
)
def test_invalid_array_is_refused(tmp_path, array, message):
    np.save(path := tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=f"a.npy: .*{message}"):
        read_input_frames(path, (3, 5, 6))


@pytest.mark.parametrize("name", ["a.npy", "a.png"])
def test_truncated_file_is_refused(tmp_path, name):
    np.save(tmp_path / "a.npy", FRAMES)
    Image.fromarray(FRAMES.reshape(10, 18)).save(tmp_path / "a.png")
    content = (path := tmp_path / name).read_bytes()
    for length in (0, 9, 40, len(content) - 60):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=name):
            read_images(path)


def test_table_of_events_is_not_a_frame(tmp_path):
    np.save(path := tmp_path / "a.npy", np.zeros((100, 4), np.uint8))
    assert not is_image_source(path)
    np.save(path, FRAMES)
    assert is_image_source(path) and is_image_source(tmp_path)


def test_each_channel_has_its_table():
    tables = IDENTITY_TABLE, IDENTITY_TABLE[::-1], tuple(range(-128, 128))
    encoder = ImageInput(3, 1, 1, tables)
    assert (encoder.low, encoder.high) == (-128, 255)
    assert encode_image(np.full((1, 3, 1, 1), 5), encoder).ravel().tolist() == [5, 250, -123]
