"""Random events, and a minimal writer for each supported format, for benchmarks and tests."""

import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .stream import Events

AEDAT3_HEADER = b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DVS128\r\n#!END-HEADER\r\n"
_PACKET_EVENTS = 4096


def generate_random_events(count: int, seconds: float, side: int = 128, seed: int = 0) -> Events:
    """Return events that are uniformly distributed over time and over a square sensor."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(side, size=(2, count), dtype=np.uint16)
    return Events(
        np.sort(rng.integers(int(seconds * 1e6), size=count)), x, y, rng.random(count) < 0.5
    )


def to_structured_array(events: Events) -> NDArray:
    """Return a structured array with faery's field layout."""
    fields = [("t", "<u8"), ("x", "<u2"), ("y", "<u2"), (("p", "on"), "?")]
    return np.rec.fromarrays([events.t, events.x, events.y, events.on], fields).view(np.ndarray)


def _write_aedat2(path: Path, events: Events) -> None:
    address = (127 - events.y) << 8 | (127 - events.x) << 1 | ~events.on
    header = b"#!AER-DAT2.0\r\n# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\r\n"
    path.write_bytes(header + np.column_stack([address, events.t]).astype(">u4").tobytes())


def _write_aedat3(path: Path, events: Events) -> None:
    data = events.x.astype(np.uint32) << 17 | events.y << 2 | events.on << 1 | 1
    records = np.column_stack([data, events.t % (1 << 31)]).astype("<u4")
    overflows = events.t >> 31
    starts = np.union1d(
        np.flatnonzero(np.diff(overflows)) + 1, range(0, len(events), _PACKET_EVENTS)
    )
    with path.open("wb") as file:
        file.write(AEDAT3_HEADER)
        for start, packet in zip(starts, np.split(records, starts[1:]), strict=True):
            file.write(struct.pack("<2H6I", 1, 1, 8, 4, overflows[start], *[len(packet)] * 3))
            file.write(packet.tobytes())


def _write_nmnist(path: Path, events: Events) -> None:
    t = events.t % (1 << 23) | events.on << 23
    np.column_stack([events.x, events.y, t >> 16, t >> 8, t]).astype(np.uint8).tofile(path)


def write_with_faery(
    path: Path, events: Events, size: tuple[int, int] = (128, 128), **options: Any
) -> None:
    from faery.file_encoder import events_to_file

    array = to_structured_array(events)
    packets = np.split(array, range(_PACKET_EVENTS, len(array), _PACKET_EVENTS))
    events_to_file(packets, path, size, zero_t0=False, **options)


def _write_evt21(path: Path, events: Events) -> None:
    """Write a TIME_HIGH word where it changes, and one event in each other word."""
    x, y, high = events.x.astype(np.int64), events.y.astype(np.int64), events.t >> 6
    upper = events.on << 28 | (events.t & 0x3F) << 22 | (x & ~31) << 11 | y
    changes = np.flatnonzero(np.diff(high, prepend=-1))
    lower = np.insert(1 << (x & 31), changes, 0)
    upper = np.insert(upper, changes, 8 << 28 | high[changes] & 0xFFF_FFFF)
    header = b"% format EVT21;endianness=little;height=128;width=128\n% end\n"
    path.write_bytes(header + np.column_stack([lower, upper]).astype("<u4").tobytes())


def _write_hdf5(path: Path, events: Events) -> None:
    """Write DSEC's layout, uncompressed."""
    import h5py

    offset_us = events.t.min()
    with h5py.File(path, "w") as file:
        file["t_offset"], file["events/t"] = offset_us, (events.t - offset_us).astype(np.uint32)
        file["events/x"], file["events/y"] = events.x, events.y
        file["events/p"] = events.on.astype(np.uint8)


def _write_npy(path: Path, events: Events) -> None:
    np.save(
        path,
        to_structured_array(events).astype([("t", "<i8"), ("x", "<i2"), ("y", "<i2"), ("p", "?")]),
    )


def _write_npz(path: Path, events: Events) -> None:
    np.savez(path, t=events.t, x=events.x, y=events.y, p=events.on)


def _write_csv(path: Path, events: Events) -> None:
    rows = np.column_stack([events.t, events.x, events.y, events.on])
    np.savetxt(path, rows, "%d", ",", header="t,x,y,p", comments="")


# The keys are file names. N-MNIST's sensor is 34 x 34, and the others' 128 x 128.
WRITERS: dict[str, Callable[[Path, Events], None]] = {
    "aedat2.aedat": _write_aedat2,
    "aedat3.aedat": _write_aedat3,
    "aedat4.aedat4": write_with_faery,
    "evt2.raw": partial(write_with_faery, version="evt2"),
    "evt21.raw": _write_evt21,
    "evt3.raw": partial(write_with_faery, version="evt3"),
    "dat.dat": write_with_faery,
    "hdf5.h5": _write_hdf5,
    "nmnist.bin": _write_nmnist,
    "npy.npy": _write_npy,
    "npz.npz": _write_npz,
    "csv.csv": _write_csv,
}
