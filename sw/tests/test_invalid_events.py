"""Invalid events are dropped and counted in every format, and a misread recording is refused."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, ReadOptions, read_recording, summarise_recording
from tritwave_sw.events.stream import CHUNK
from tritwave_sw.events.writers import WRITERS, generate_random_events, to_structured_array
from tritwave_sw.frames.views import ViewOptions, choose_view, drop_stray_addresses
from tritwave_sw.network import FrameInput

COUNT = 20_000
RNG = np.random.default_rng(0)
NOISE = generate_random_events(COUNT, 1)
# A blob of 12 x 12 pixels that crosses the sensor in one second.
MOTION = replace(NOISE, x=NOISE.x % 12 + (NOISE.t // 10_000).astype("u2"), y=NOISE.y % 12 + 50)


def summarise_columns(t, events, **options):
    return summarise_recording(
        read_recording({"t": t, "x": events.x, "y": events.y}, ReadOptions(**options))
    )


# faery's writers refuse invalid events; test_prophesee.py has literal bytes for those formats.
@pytest.mark.parametrize(
    "name",
    [
        "aedat2.aedat",
        "aedat3.aedat",
        "evt21.raw",
        "nmnist.bin",
        "hdf5.h5",
        "npy.npy",
        "npz.npz",
        "csv.csv",
    ],
)
def test_invalid_events_are_dropped_and_counted(tmp_path, name):
    events = generate_random_events(CHUNK + 3000, 2, side=34)
    events.t[:] += 2_000_000
    events.t[:20] += 3_000_000
    events.t[CHUNK - 1] -= 1_000_000
    events.t[CHUNK + 9] += 1_000_000
    events.y[5000] = 200
    invalid = [*range(20), 5000, CHUNK - 1, CHUNK + 9]
    if name == "aedat2.aedat":  # its writer has no bits for such a row
        events.y[5000], invalid = 0, [index for index in invalid if index != 5000]
    WRITERS[name](tmp_path / name, events)
    recording = read_recording(tmp_path / name, ReadOptions(sensor=(128, 128)))
    for _ in range(2):
        assert summarise_recording(recording).discarded_events == len(invalid)
    actual = to_structured_array(Events.join(recording.chunks()))
    assert np.array_equal(actual, np.delete(to_structured_array(events), invalid))


def test_aedat4_invalid_events_are_dropped(tmp_path):
    path, events = tmp_path / "a.aedat4", generate_random_events(1000, 1)
    WRITERS["aedat4.aedat4"](path, replace(events, t=events.t + 10**15), compression=None)
    content = bytearray(path.read_bytes())
    offsets = [content.index((int(events.t[i]) + 10**15).to_bytes(8, "little")) for i in (300, 600)]
    content[offsets[0] + 8 : offsets[0] + 10] = (306).to_bytes(2, "little")
    content[offsets[1] : offsets[1] + 8] = bytes(8)
    path.write_bytes(content)
    summary = summarise_recording(read_recording(path))
    assert (summary.events, summary.discarded_events) == (998, 2)


def test_unnamed_columns_with_stale_and_out_of_range_values():
    table = np.column_stack([MOTION.t, NOISE.x, NOISE.y, NOISE.on]).astype(float)
    table[:200, 0] += 9e8
    table[9000, 0], table[9001, 0], table[9002, 1] = np.nan, 1e30, -1
    table = np.concatenate([table, table[-1:].repeat(1000, 0)])
    assert summarise_recording(read_recording(table)).discarded_events == 203


def test_the_dropped_share_is_limited_to_one_percent():
    x = NOISE.x.copy()
    x[: COUNT // 100] = 500
    assert summarise_columns(NOISE.t, replace(NOISE, x=x), sensor=(128, 128)).events == 19_800
    x[COUNT // 100] = 500
    with pytest.raises(InputError, match="201 of 20,000 events are invalid, and the limit is 1%"):
        summarise_columns(NOISE.t, replace(NOISE, x=x), sensor=(128, 128))


@pytest.mark.parametrize("t", [NOISE.t[::-1], RNG.permutation(NOISE.t), np.tile(NOISE.t[::2], 2)])
def test_unsorted_recordings_are_refused(t):
    with pytest.raises(InputError, match="time jumps back"):
        summarise_columns(t, NOISE)


@pytest.mark.parametrize("stray_count", [20, 21])
def test_stray_addresses_without_a_sensor_size(stray_count):
    y = NOISE.y.copy()
    y[:stray_count] = 306
    recording = read_recording({"t": NOISE.t, "x": NOISE.x, "y": y})
    arguments = FrameInput(), ViewOptions()
    summary = drop_stray_addresses(recording, summarise_recording(recording), *arguments)
    if stray_count == 20:
        assert summary.discarded_events == 20
        assert choose_view(recording, summary, *arguments).height == 128
    else:
        with pytest.raises(InputError, match="--sensor"):
            choose_view(recording, summary, *arguments)


IMPLAUSIBLE = {
    "nanoseconds": (MOTION.t * 1000, MOTION, "--time-unit ns"),
    "nanoseconds with jitter": (MOTION.t * 1000 + MOTION.t % 997, MOTION, "--time-unit ns"),
    "nanoseconds of noise": (NOISE.t * 1000, NOISE, "--time-unit ns"),
    "milliseconds": (MOTION.t // 1000, MOTION, "--time-unit"),
    "six digits": ((MOTION.t + 16 * 10**9) // 10**5 * 10**5, MOTION, "rounded to 6"),
    "one timestamp": (np.full(COUNT, 16 * 10**14), MOTION, "rounded"),
    "float32": ((MOTION.t + 10**12).astype("f4"), MOTION, "float32, which has rounded"),
    "one row": (NOISE.t, replace(NOISE, y=NOISE.y * 0), "on row 0"),
    "one column": (NOISE.t, replace(NOISE, x=NOISE.x * 0), "on column 0"),
}


@pytest.mark.parametrize("name", IMPLAUSIBLE)
def test_implausible_recordings_are_refused(name):
    t, events, message = IMPLAUSIBLE[name]
    with pytest.raises(InputError, match=message):
        summarise_columns(t, events)


HOT_PIXEL = replace(NOISE, x=NOISE.x * 0 + 5, y=NOISE.y * 0 + 9)
CLUSTERED_NOISE = replace(NOISE, x=NOISE.x**2 // 128, y=NOISE.y**2 // 128)
PLAUSIBLE = {
    "motion": (MOTION.t, MOTION),
    "slow motion": (MOTION.t * 61, MOTION),
    "millisecond resolution": (MOTION.t // 1000 * 1000, MOTION),
    "frames": (MOTION.t // 100_000 * 100_000, MOTION),
    "sparse noise": (NOISE.t * 3001, NOISE),
    "clustered noise": (NOISE.t * 3001, CLUSTERED_NOISE),
    "fast hot pixel": (np.arange(COUNT), HOT_PIXEL),
    "slow hot pixel": (np.arange(COUNT) * 1_000_000, HOT_PIXEL),
}


@pytest.mark.parametrize("name", PLAUSIBLE)
def test_plausible_recordings_are_accepted(name):
    assert summarise_columns(*PLAUSIBLE[name]).events == COUNT


@pytest.mark.parametrize(
    "name",
    ["gesture/hand_clapping/clap.npy", "formats/dvs128_walking.aedat", "formats/gen3_evt2.raw"],
)
def test_a_real_recording_is_plausible_only_in_microseconds(data, name):
    events = Events.join(read_recording(data / name).chunks())
    assert summarise_columns(events.t, events).events == len(events)
    true_nanoseconds = [np.sort(events.t * 1000 + events.t % 997)] * ("gen3" not in name)
    for t in (events.t * 1000, events.t // 1000, *true_nanoseconds):
        with pytest.raises(InputError, match="--time-unit"):
            summarise_columns(t, events)


@pytest.mark.parametrize("name", ["nanoseconds", "milliseconds", "one row"])
def test_explicit_options_disable_their_checks(name):
    t, events, _ = IMPLAUSIBLE[name]
    assert summarise_columns(t, events, time_unit="us", columns="t,x,y").events == COUNT
