"""HDF5 event files in the layouts of DSEC, Metavision and v2e."""

import h5py
import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, read_recording
from tritwave_sw.events.writers import generate_random_events, to_structured_array

EVENTS = generate_random_events(300, 1)
COLUMNS = {"x": EVENTS.x, "y": EVENTS.y, "p": EVENTS.on.astype("i2"), "t": EVENTS.t}


@pytest.fixture
def file(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as opened:
        yield opened


def close_and_read(file):
    path = file.filename
    file.close()
    recording = read_recording(path)
    return to_structured_array(Events.join(recording.chunks())), recording


def test_dsec_layout_adds_t_offset(file):
    for name, values in COLUMNS.items():
        file.create_dataset(f"events/{name}", data=values.astype("u4"), compression="gzip")
    file["t_offset"], file["ms_to_idx"] = 5 * 10**10, np.arange(1000)
    file.attrs.update(width=640, height=480)
    actual, recording = close_and_read(file)
    actual["t"] -= 5 * 10**10
    assert np.array_equal(actual, to_structured_array(EVENTS))
    assert recording.size == (640, 480)


@pytest.mark.parametrize("geometry", ["1280x720", np.bytes_("1280x720")])
def test_metavision_layout(file, geometry):
    file["CD/events"] = np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS))
    file.attrs["geometry"] = geometry
    actual, recording = close_and_read(file)
    assert np.array_equal(actual, to_structured_array(EVENTS))
    assert recording.size == (1280, 720)


def test_v2e_layout(file):
    file["events"] = np.column_stack([COLUMNS[name] for name in "txyp"]).astype("u4")
    assert np.array_equal(close_and_read(file)[0], to_structured_array(EVENTS))


@pytest.mark.parametrize(("filter_id", "name"), [(32001, "Blosc"), (0x8ECF, "ECF")])
def test_a_missing_filter_is_named(file, filter_id, name):
    file.create_dataset("events", (9, 4), "u4", compression=filter_id, allow_unknown_filter=True)
    with pytest.raises(InputError, match=f"compression filter {name}"):
        close_and_read(file)


@pytest.mark.parametrize("kind", ["external link", "soft link", "external storage"])
def test_other_files_are_not_opened(file, tmp_path, kind):
    table = np.column_stack([COLUMNS[name] for name in "txyp"])
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["events"] = table
    link = h5py.ExternalLink(str(tmp_path / "other.h5"), "events")
    if kind == "external storage":
        file.create_dataset("events", data=table, external=str(tmp_path / "other.bin"))
    else:
        file["link"] = link
        file["events"] = link if kind == "external link" else h5py.SoftLink("/link")
    with pytest.raises(InputError, match=r"not followed|not opened"):
        close_and_read(file)


def test_an_unwritten_dataset_is_refused(file):
    file.create_dataset("events", (10**12, 4), "u4", chunks=(1000, 4))
    with pytest.raises(InputError, match="not all written"):
        close_and_read(file)


def test_a_file_without_events_lists_its_members(file):
    file["data"] = np.zeros((2, 8, 8))
    with pytest.raises(InputError, match=r"found no events.*'data'"):
        close_and_read(file)
