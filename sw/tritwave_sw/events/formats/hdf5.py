"""HDF5 event files: DSEC's and Metavision's layouts, and other groups or tables of events."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..options import ReadOptions
from .arrays import ArrayTable, read_table, select_columns, slice_array, slice_columns
from .columns import get_role
from .common import InputFile, Size, Source, resolve_sensor_size

# Of Metavision; DSEC and v2e; M3ED; MVSEC; and arrays in the root group.
_EVENT_PATHS = ("CD/events", "events", "prophesee/left", "davis/left/events", "")
_FILTER_NAMES = {
    32001: "Blosc",
    32026: "Blosc2",
    32004: "LZ4",
    32008: "Bitshuffle",
    32015: "Zstandard",
    307: "bzip2",
    0x8ECF: "ECF",
}
_CHUNK_CACHE_BYTES = 1 << 25
_MAX_OFFSET_US = 10**17


def read(file: InputFile, options: ReadOptions) -> Source:
    with _open_file(file.path) as root:
        event_path, node, table = _find_events(root, options)
        stated_size = _read_size(root.attrs) or _read_size(node.attrs)
        origin_us = _read_time_offset(root)
    default_unit = "us" if event_path == "CD/events" or origin_us is not None else None

    def read_chunks() -> Iterator[Sequence[NDArray]]:
        with _open_file(file.path) as root:
            yield from _find_events(root, options)[2].read_chunks()

    size = resolve_sensor_size(stated_size, options)
    source = read_table("HDF5", ArrayTable(table.names, read_chunks), options, size, default_unit)
    return replace(source, origin_us=origin_us or 0)


@contextmanager
def _open_file(path: Path) -> Iterator[Any]:
    import h5py  # a slow import, which no other format needs

    try:
        with h5py.File(path, "r", locking=False, rdcc_nbytes=_CHUNK_CACHE_BYTES) as root:
            yield root
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError) as error:
        message = " ".join(str(error).split())
        raise InputError(f"truncated or corrupt HDF5: {message}") from None


def _find_events(root: Any, options: ReadOptions) -> tuple[str, Any, ArrayTable]:
    """Return the path of the events' group or dataset, that node, and its table."""
    for path in _EVENT_PATHS:
        node = _get_node(root, path)
        if hasattr(node, "dtype"):
            return path, node, slice_array(_check_dataset(node))
        if node is not None and set("txy") <= {get_role(str(name)) for name in node}:
            names = select_columns(list(node), options)
            columns = {name: _check_dataset(_get_node(node, name)) for name in names}
            return path, node, slice_columns(columns)
    members = ", ".join(map(repr, list(root)[:8])) or "nothing"
    raise InputError(
        f"found no events: expected CD/events, a table `events`, or events/x, y, t and p, "
        f"but the root group has {members}"
    )


def _get_node(node: Any, path: str) -> Any:
    """Return the node at `path`, or None. A link could lead to another file, so it is refused."""
    import h5py

    for name in filter(None, path.split("/")):
        link = node.get(name, getlink=True) if isinstance(node, h5py.Group) else None
        if link is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise InputError(f"{path!r} is a soft or external link, and links are not followed")
        node = node[name]
    return node


def _check_dataset(dataset: Any) -> Any:
    """Return `dataset` if all of its data is in this file and can be decoded."""
    import h5py

    if not isinstance(dataset, h5py.Dataset) or dataset.shape is None or dataset.dtype.hasobject:
        raise InputError(f"{dataset.name!r} is not a numeric dataset")
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{dataset.name!r} is stored in other files, which are not opened")
    properties = dataset.id.get_create_plist()
    for index in range(properties.get_nfilters()):
        filter_id = properties.get_filter(index)[0]
        if not h5py.h5z.filter_avail(filter_id):
            raise InputError(
                f"{dataset.name!r} needs the compression filter "
                f"{_FILTER_NAMES.get(filter_id, filter_id)}, which is not installed: set "
                "HDF5_PLUGIN_PATH to its plug-in's directory, or save the file uncompressed"
            )
    # HDF5 would return fill values for storage that was never written.
    if dataset.chunks:
        sides = zip(dataset.shape, dataset.chunks, strict=True)
        is_complete = dataset.id.get_num_chunks() >= math.prod(-(-n // side) for n, side in sides)
    else:
        is_complete = dataset.id.get_storage_size() > 0 or not dataset.size
    if not is_complete:
        raise InputError(f"truncated: {dataset.name!r} of shape {dataset.shape} is not all written")
    return dataset


def _read_time_offset(root: Any) -> int | None:
    """Return DSEC's `t_offset` in microseconds, if present."""
    if (dataset := _get_node(root, "t_offset")) is None:
        return None
    if _check_dataset(dataset).size != 1 or not abs(offset := dataset[()].item()) < _MAX_OFFSET_US:
        raise InputError("t_offset must be one time in microseconds")
    return round(offset)


def _read_size(attributes: Any) -> Size | None:
    if "geometry" in attributes:
        match = re.search(r"(\d{1,9})x(\d{1,9})", str(attributes["geometry"]))
        return (int(match[1]), int(match[2])) if match else None
    if "width" in attributes and "height" in attributes:
        width, height = (int(np.asarray(attributes[key]).item()) for key in ("width", "height"))
        return width, height
    return None
