"""The binary formats. Test inputs for our own decoders are literal bytes."""

import bz2
import gc
import gzip
import lzma
import struct
import tempfile
import tracemalloc
from compression import zstd
from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, ReadOptions, read_recording, summarise_recording
from tritwave_sw.events.stream import CHUNK
from tritwave_sw.events.writers import AEDAT3_HEADER, WRITERS, generate_random_events


def read_rows(path, **options):
    events = Events.join(read_recording(path, ReadOptions(**options)).chunks())
    return np.column_stack([events.t, events.x, events.y, events.on]).tolist()


@pytest.fixture
def write_file(tmp_path):
    def save(content, name="recording"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def pack_aedat2(chip, *words):
    header = b"#!AER-DAT2.0\r\n" + (b"# AEChip: eu.chips.%s\r\n" % chip if chip else b"")
    return header + struct.pack(f">{len(words)}I", *words)


def pack_packet(*words, kind=1, source=1, overflow=0, spare=0):
    count = len(words) // 2
    head = struct.pack("<2H6I", kind, source, 8, 4, overflow, count + spare, count, count)
    return head + struct.pack(f"<{len(words)}I", *words) + b"\xff" * 8 * spare


@pytest.mark.parametrize("name", WRITERS)
def test_round_trip_across_chunks(tmp_path, name):
    written = generate_random_events(CHUNK + 5000, 20, side=34)
    WRITERS[name](tmp_path / name, written)
    expected = np.column_stack([written.t, written.x, written.y, written.on])
    assert np.array_equal(read_rows(tmp_path / name), expected)


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_reported(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, generate_random_events(5000, 1, side=34))
    content = path.read_bytes()
    middle = content.index(b"\n", 9000) + 3 if name == "csv.csv" else len(content) // 20 * 10 + 1
    if name.startswith(("evt", "dat", "aedat2")):  # inside an event, whatever the header's length
        middle = len(content) - 1001
    path.write_bytes(content[:middle])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        read_rows(path)


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"csv.csv"}))
def test_peak_memory_is_independent_of_length(tmp_path, name):
    peaks = []
    for minutes in (15, 60):
        WRITERS[name](
            tmp_path / name, generate_random_events(minutes * 20_000, minutes * 60, side=34)
        )
        tracemalloc.start()
        summary = summarise_recording(read_recording(tmp_path / name))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (summary.events, summary.last_us // 10**6) == (minutes * 20_000, minutes * 60 - 1)
    assert peaks[1] < 1.3 * peaks[0]


def test_dvs128_addresses_are_mirrored_and_zero_is_on(write_file):
    external = 0x8000
    path = write_file(pack_aedat2(b"DVS128", 0x0000, 10, external, 11, 5 << 8 | 3 << 1 | 1, 12))
    assert read_rows(path) == [[10, 127, 127, 1], [12, 124, 122, 0]]
    assert read_rows(path, swap_polarity=True) == [[10, 127, 127, 0], [12, 124, 122, 1]]


def test_davis_image_samples_are_skipped(write_file):
    path = write_file(
        pack_aedat2(b"Davis346B", 9 << 22 | 300 << 12 | 1 << 11, 7, 0x8000_1234, 8, 0, 9)
    )
    assert read_rows(path) == [[7, 45, 250, 1], [9, 345, 259, 0]]


def test_an_aedat2_clock_wraps(write_file):
    path = write_file(pack_aedat2(b"DVS128", 0, 2**32 - 2, 0, 3))
    assert [row[0] for row in read_rows(path)] == [2**32 - 2, 2**32 + 3]


def test_aedat3_keeps_valid_polarity_events_only(write_file):
    content = (
        AEDAT3_HEADER
        + pack_packet(3 << 17 | 5 << 2 | 0b11, 2**31 - 1, 9 << 17 | 0b10, 2**31 - 1, spare=2)
        + pack_packet(0xFFFF_FFFF, 0, kind=0)
        + pack_packet(127 << 17 | 126 << 2 | 0b01, 4, overflow=1)
    )
    assert read_rows(write_file(content)) == [[2**31 - 1, 3, 5, 1], [2**31 + 4, 127, 126, 0]]


def test_nmnist_bytes_and_overflow_record(write_file):
    content = bytes([1, 2, 0x81, 0x02, 0x03, 0, 240, 0, 0, 0, 33, 4, 0x01, 0x02, 0x04])
    assert read_rows(write_file(content, "a.bin")) == [
        [0x010203, 1, 2, 1],
        [0x010204 + 8192, 33, 4, 0],
    ]


HUGE_PACKET = struct.pack("<2H6I", 1, 1, 8, 4, 0, *[2**32 - 1] * 3)
DAT = b"% Data file containing events\n% Version 2\n"
REFUSALS = [
    (b"", "the file is empty"),
    (b"\x89PNG\r\n", "unknown format"),
    (b"#!AER-DAT1.0\r\n", "the file is AEDAT 1.0"),
    (pack_aedat2(b"DVS128"), "no events"),
    (pack_aedat2(b"Cochlea", 0, 0), "the chip is 'cochlea'"),
    (pack_aedat2(b"", 1 << 22, 0), "--sensor"),
    (pack_aedat2(b"DVS128", 0, 5, 0, 2**30), "time jumps ahead"),
    (AEDAT3_HEADER[:-5], "ends inside the header"),
    (AEDAT3_HEADER.replace(b"RAW", b"SerializedTS"), "compressed"),
    (AEDAT3_HEADER + HUGE_PACKET, "declares 34359738360 bytes"),
    (AEDAT3_HEADER + pack_packet(1, 0) + pack_packet(1, 1, overflow=40_000), "time jumps ahead"),
    (AEDAT3_HEADER + pack_packet(1, 0) + pack_packet(1, 1, source=2), "two cameras"),
    (AEDAT3_HEADER + pack_packet(128 << 17 | 1, 0), "x = 128 is outside 0 to 127"),
    (b"#!AER-DAT4.0\r\n" + struct.pack("<I", 2**32 - 1), "truncated"),
    (b"% evt 3.0\n" + struct.pack("<5H", 0x8400, 0, 0x2004, 0x8001, 0x2004), "time jumps back"),
    (b"% format EVT4;height=720;width=1280\n", "the file is EVT4"),
    (b"% format HISTO3D;height=320;width=320\n", "the file is HISTO3D"),
    (b"% system_ID 64\n", "give --encoding"),
    (b"#ROSBAG V2.0\n", "ROS 1 bag"),
    (b"\x89MCAP0\r\n", "MCAP"),
    (b"MATLAB 5.0 MAT-file", "MATLAB"),
    (b"Event Stream\2\0\0", "Event Stream"),
    (b"PAR1", "Parquet"),
    (gzip.compress(b"#!AER-DAT2.0\r\n" + bytes(80))[:-9], "truncated or corrupt compressed"),
    (b"% evt 2.0\n% geometry 60000x60000\n", "from 1 to 4096"),
    (DAT + b"\x0e\x08" + bytes(8), "other than polarity events"),
    (DAT + b"\x00\x08" + struct.pack("<4I", 9_000_000, 0, 5, 0), "time jumps back"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_refusals_name_the_file_and_the_message(write_file, content, message):
    with pytest.raises(InputError, match=f"recording: .*{message}"):
        summarise_recording(read_recording(write_file(content)))


def test_sensor_option_must_match_the_header(write_file):
    with pytest.raises(InputError, match="says 128x128"):
        read_rows(write_file(pack_aedat2(b"DVS128", 0, 0)), sensor=(640, 480))


def test_evt2_events_before_the_first_time_high_are_skipped(write_file):
    on = 1 << 28 | 7 << 22 | 3 << 11 | 4
    content = b"% evt 2.0\n" + struct.pack("<3I", on, 8 << 28 | 20_000_000, on)
    assert read_rows(write_file(content)) == [[20_000_000 * 64 + 7, 3, 4, 1]]


@pytest.mark.parametrize("start_us", [0, 2**24 - 3000])
def test_sparse_evt3_times_are_unwrapped(tmp_path, start_us):
    events = generate_random_events(100, 60)
    times = events.t - events.t[0] + start_us
    WRITERS["evt3.raw"](tmp_path / "a.raw", replace(events, t=times))
    assert [row[0] for row in read_rows(tmp_path / "a.raw")] == times.tolist()


def test_an_aedat4_description_that_is_not_text_is_refused(tmp_path, write_file):
    WRITERS["aedat4.aedat4"](tmp_path / "a.aedat4", generate_random_events(100, 1))
    with pytest.raises(InputError, match="description in the header"):
        read_rows(write_file((tmp_path / "a.aedat4").read_bytes().replace(b"EVTS<", b"EVT\xff<")))


@pytest.mark.parametrize("compression", [None, ("lz4", 1), ("zstd", 3)])
def test_aedat4_compression_types(tmp_path, compression):
    events = generate_random_events(5000, 1)
    WRITERS["aedat4.aedat4"](tmp_path / "a.aedat4", events, compression=compression)
    assert [row[0] for row in read_rows(tmp_path / "a.aedat4")] == events.t.tolist()


def test_aedat4_times_since_1970_are_kept(tmp_path):
    events = generate_random_events(100, 1)
    WRITERS["aedat4.aedat4"](tmp_path / "a.aedat4", replace(events, t=events.t + 17 * 10**14))
    assert read_rows(tmp_path / "a.aedat4")[0][0] == 17 * 10**14 + events.t[0]


@pytest.mark.parametrize("name", WRITERS)
def test_gzip_of_every_format(tmp_path, write_file, name):
    WRITERS[name](tmp_path / name, generate_random_events(500, 1, side=34))
    compressed = write_file(gzip.compress((tmp_path / name).read_bytes()), f"{name}.gz")
    assert read_rows(compressed) == read_rows(tmp_path / name)


@pytest.mark.parametrize(("codec", "suffix"), [(bz2, "bz2"), (lzma, "xz"), (zstd, "zst")])
def test_decompressed_copy_is_deleted(tmp_path, write_file, monkeypatch, codec, suffix):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = write_file(codec.compress(b"t,x,y,p\n5,6,7,1\n"), f"a.csv.{suffix}")
    assert read_rows(path) == [[5, 6, 7, 1]]
    gc.collect()
    assert list(tmp_path.iterdir()) == [path]


def test_compression_ratio_is_limited(write_file):
    with pytest.raises(InputError, match="ratio exceeds"):
        read_recording(write_file(gzip.compress(bytes(1 << 20)) * 80, "a.bin.gz"))


@pytest.mark.parametrize(
    ("chip", "size"),
    [
        (b"davis.DVS240", (240, 180)),
        (b"sbret10.SBret10", (240, 180)),
        (b"davis.Davis346redColor", (346, 260)),
        (b"davis.Davis208PixelParade", (208, 192)),
        (b"davis.Davis128Color", (128, 128)),
        (b"davis.Davis640", (640, 480)),
        (b"davis.CDAVIS", (320, 240)),
    ],
)
def test_davis_subclass_sizes(write_file, chip, size):
    path = write_file(pack_aedat2(chip, 9 << 22 | 4 << 12 | 1 << 11, 7))
    assert read_rows(path) == [[7, size[0] - 5, size[1] - 10, 1]]


def test_davis_subclass_of_unknown_size_needs_the_sensor_option(write_file):
    path = write_file(pack_aedat2(b"davis.SciDVS", 9 << 22 | 4 << 12, 7))
    assert read_rows(path, sensor=(126, 112)) == [[7, 121, 102, 0]]
    with pytest.raises(InputError, match="--sensor"):
        read_recording(path)


@pytest.mark.parametrize("line", [b"# AEChip: retina.DVS640", b"# created by AEDat2Output in v2e"])
def test_dvs640_addresses(write_file, line):
    words = struct.pack(">4I", 400 << 11 | 600 << 1 | 1, 7, 0, 8)
    path = write_file(b"#!AER-DAT2.0\r\n" + line + b"\r\n" + words)
    assert read_rows(path) == [[7, 39, 79, 1], [8, 639, 479, 0]]


def test_skipped_records_are_counted(write_file):
    version_2 = pack_aedat2(b"Davis346B", 0, 7, 0x8000_1234, 8, 0x400, 9)
    version_3 = AEDAT3_HEADER + pack_packet(1, 5, 0, 6) + pack_packet(0, 0, kind=0)
    triggers = b"% evt 2.0\n" + struct.pack("<4I", 8 << 28, 10 << 28, 10 << 28 | 1, 5)
    for content in (version_2, version_3, triggers):
        summary = summarise_recording(read_recording(write_file(content)))
        assert (summary.events, summary.skipped_records, summary.discarded_events) == (1, 2, 0)
        assert summary.notes[0].startswith("skipped records")


def read_excerpt(path, share, count):
    """Return `count` events, from `share` of the way through a recording."""
    events = Events.join(read_recording(path).chunks())
    return events[int(share * len(events)) :][:count]


def test_real_dvs128_image_is_upright(data):
    events = read_excerpt(data / "formats/dvs128_walking.aedat", 0.3, 2500)
    shoulders, feet = (events.x[abs(events.y - float(row)) < 10] for row in (45, 110))
    assert np.ptp(np.percentile(shoulders, (15, 85))) > 2 * np.ptp(np.percentile(feet, (15, 85)))


def test_real_dvs128_background_noise_has_on_polarity(data):
    events = Events.join(read_recording(data / "formats/dvs128_walking.aedat").chunks())
    cells = np.column_stack([events.t // 200_000, events.y // 8, events.x // 8])
    _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    assert events.on[counts[cell.ravel()] == 1].mean() > 0.8  # noise is what has no neighbours
