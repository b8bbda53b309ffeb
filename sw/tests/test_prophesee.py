"""Prophesee's RAW and DAT formats, from literal words."""

import struct

import numpy as np
import pytest
from faery.file_encoder import events_to_file

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, ReadOptions, read_recording
from tritwave_sw.events.formats.evt import decode_evt3
from tritwave_sw.events.read_log import ReadLog
from tritwave_sw.events.writers import generate_random_events, to_structured_array

GEOMETRY = b"% geometry 640x480\n"
EVT2_WORDS = struct.pack("<2I", 8 << 28 | 1000, 1 << 28 | 7 << 22 | 3 << 11 | 4)
EVT3_WORDS = struct.pack("<4H", 0x8000 | 15, 0x6000 | 2567, 4, 0x2800 | 3)
ROW = [64_007, 3, 4, 1]  # of both


@pytest.fixture
def read_bytes(tmp_path):
    def read(content, **options):
        (tmp_path / "a.raw").write_bytes(content)
        recording = read_recording(tmp_path / "a.raw", ReadOptions(**options))
        events = Events.join(recording.chunks())
        return np.column_stack([events.t, events.x, events.y, events.on]).tolist(), recording

    return read


@pytest.mark.parametrize(
    ("header", "is_legacy"),
    [
        (b"% format EVT21;endianness=little;height=320;width=320\n% end\n", False),
        (b"% format EVT21;endianness=legacy;height=720;width=1280\n% end\n", True),
        (b"% evt 2.1\n% endianness legacy\n", True),
        (b"% evt 2.1\n% system_ID 49\n", True),
        (b"% evt 2.1\n", False),
    ],
)
def test_evt21_vectors_in_both_word_orders(read_bytes, header, is_legacy):
    words = [
        (8 << 28 | 1000, 0),
        (1 << 28 | 7 << 22 | 64 << 11 | 4, 1 << 31 | 0b101),
        (10 << 28 | 1, 0),
        (8 << 22 | 5, 0b10),
    ]
    data = b"".join(struct.pack("<2I", *(word if is_legacy else word[::-1])) for word in words)
    rows, recording = read_bytes(header + data)
    assert rows == [[64_007, x, 4, 1] for x in (64, 66, 95)] + [[64_008, 1, 5, 0]]
    assert recording.format == "EVT 2.1"


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 20])
def test_evt3_state_carries_across_chunks(chunk_size):
    words = [0x8005, 0x6007, 0x0009, 0x3800 | 100, 0x4801, 0x8005, 0x5F81, 0x4002, 0x8006, 0x2003]
    chunks = np.split(np.array(words, "<u2"), range(chunk_size, len(words), chunk_size))
    rows = np.concatenate([np.column_stack(c) for c in decode_evt3(chunks, ReadLog())]).tolist()
    expected = [[5 * 4096 + 7, x, 9, 1] for x in (100, 111, 112, 119, 121)]
    assert rows == [*expected, [6 * 4096, 3, 9, 0]]


@pytest.mark.parametrize(
    ("system_id", "words", "size"),
    [
        (21, EVT2_WORDS, (640, 480)),
        (39, EVT2_WORDS, (1280, 720)),
        (40, EVT3_WORDS, (640, 480)),
        (49, EVT3_WORDS, (1280, 720)),
    ],
)
def test_system_id_selects_encoding_and_size(read_bytes, system_id, words, size):
    rows, recording = read_bytes(b"%% system_ID %d\n" % system_id + words)
    assert (rows, recording.size) == ([ROW], size)


@pytest.mark.parametrize(("encoding", "words"), [("evt2", EVT2_WORDS), ("evt3", EVT3_WORDS)])
def test_raw_without_header_needs_the_encoding_option(read_bytes, encoding, words):
    assert read_bytes(words, encoding=encoding)[0] == [ROW]
    with pytest.raises(InputError, match="no header: give --encoding"):
        read_bytes(words)
    with pytest.raises(InputError, match="--encoding contradicts"):
        read_bytes(b"% evt 2.1\n" + words, encoding=encoding)


def pack_events(encoding, rows):
    if encoding == "dat":
        data = (struct.pack("<2I", t, p << 28 | y << 14 | x) for t, x, y, p in rows)
        return b"% Data file containing CD events\n" + GEOMETRY + b"\x0c\x08" + b"".join(data)
    if encoding == "evt2":
        words = ((8 << 28 | t >> 6, p << 28 | t % 64 << 22 | x << 11 | y) for t, x, y, p in rows)
        return b"% evt 2.0\n" + GEOMETRY + np.array(list(words), "<u4").tobytes()
    words = ((0x8000 | t >> 12, 0x6000 | t % 4096, y, 0x2000 | p << 11 | x) for t, x, y, p in rows)
    return b"% evt 3.0\n" + GEOMETRY + np.array(list(words), "<u2").tobytes()


@pytest.mark.parametrize("encoding", ["dat", "evt2", "evt3"])
@pytest.mark.parametrize("start_us", [2_000_000, 13_000_000])
def test_invalid_events_are_dropped(read_bytes, encoding, start_us):
    rows = [[start_us + 500 * i, i % 640, i % 480, i % 2] for i in range(2000)]
    invalid = {
        0: [start_us + 3_000_000, 1, 1, 1],
        300: [start_us + 150_000, 700, 1, 1],
        600: [start_us + 300_000, 1, 500, 1],
        900: [100_000, 1, 1, 1],
        1200: [16_000_000, 1, 1, 1],
    }
    actual, recording = read_bytes(
        pack_events(encoding, [invalid.get(*p) for p in enumerate(rows)])
    )
    assert actual == [row for index, row in enumerate(rows) if index not in invalid]
    assert recording.get_read_log().dropped.total() == len(invalid)


@pytest.mark.parametrize("version", ["evt2", "evt3", "dat2"])
def test_faery_time_origin_is_added(tmp_path, version):
    array = to_structured_array(generate_random_events(500, 3))
    array["t"] += 10**12
    array["y"][:3] = 0
    path = tmp_path / ("a.dat" if version == "dat2" else "a.raw")
    events_to_file([array.copy()], path, (128, 128), version=version, zero_t0=True)
    assert np.array_equal(to_structured_array(Events.join(read_recording(path).chunks())), array)
