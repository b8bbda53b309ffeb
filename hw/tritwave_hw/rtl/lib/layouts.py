"""The layouts and signatures that components in different packages share."""

from enum import Enum

from amaranth import Shape, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import count_patch_columns, count_patch_rows
from ...target.frame_settings import SENSOR_BITS
from ...target.geometry import ceil_div


class EventKind(Enum):
    PIXEL = 0
    LOST = 1  # the sensor violated its protocol


EVENT = data.StructLayout({"x": SENSOR_BITS, "y": SENSOR_BITS, "on": 1, "kind": EventKind})


def get_sensor_port_members(pins: wiring.Signature) -> dict[str, wiring.Member]:
    """Return the members of a sensor port.

    Its domain `port` must run while `busy` is high, and `sync` while `busy` or `wake` is.
    """
    events = stream.Signature(EVENT)
    return {"pins": Out(pins), "events": Out(events), "busy": Out(1), "wake": Out(1)}


def get_coordinate_shape(config: Config) -> Shape:
    """Return the shape of a row or column index of a feature map, padding included."""
    if config.is_serial and config.max_offset:  # a pixel is within a kernel's length of the map
        return signed((config.extent + config.max_offset).bit_length() + 1)
    return signed(config.extent.bit_length() + 3)


def get_patch_request_layout(config: Config) -> data.StructLayout:
    """Return the layout of a patch read: the top left pixel, and masks of rows and columns.

    A request whose `rows` is zero reads nothing.
    """
    position = {"y": get_coordinate_shape(config), "x": get_coordinate_shape(config)}
    masks = {"rows": count_patch_rows(config), "columns": count_patch_columns(config)}
    return data.StructLayout({**position, **masks})


def get_occupancy_signature(config: Config) -> wiring.Signature:
    """Return the initiator's signature of a query for a feature map's non-empty regions.

    The response has no latency. It may report an empty region as non-empty, but not the reverse.

    Ports:
        rows    : In(extent)   The mask of the non-empty rows.
        band    : Out(extent)  The mask of the rows that `columns` covers.
        columns : In(extent)   The mask of the columns that are non-empty within `band`.
    """
    return wiring.Signature(
        {
            "rows": In(config.extent),
            "band": Out(config.extent),
            "columns": In(config.extent),
        }
    )


def get_frame_port_signature(config: Config) -> wiring.Signature:
    """Return the initiator's signature of the read port for the current window's frames.

    Ports:
        request : Out(request)  The patch to read.
        pixels  : In(array)     `[frame][row][column]`, one cycle later, oldest frame first.
                                Bit 0 of a pixel is set for +1, and bit 1 for -1.

    The image and audio front ends have these ports instead of `pixels`:
        group   : Out(range)    With `request`: the first channel to read, divided by `units`.
        values  : In(array)     Those channels of the pixel, one cycle later, in binary.
    """
    if not config.runs_ternary:
        return wiring.Signature(
            {
                "request": Out(get_patch_request_layout(config)),
                "group": Out(range(ceil_div(config.frames, config.units))),
                "values": In(data.ArrayLayout(config.input_bits, min(config.frames, config.units))),
            }
        )
    row = data.ArrayLayout(2, count_patch_columns(config))
    pixels = data.ArrayLayout(row, count_patch_rows(config))
    return wiring.Signature(
        {
            "request": Out(get_patch_request_layout(config)),
            "pixels": In(data.ArrayLayout(pixels, config.frames)),
        }
    )


def get_access_signature(address_bits: int) -> wiring.Signature:
    """Return the initiator's signature of a 32-bit bus transfer.

    The request is stable from `valid` until `done`, which is high for one cycle.
    """
    return wiring.Signature(
        {
            "valid": Out(1),
            "write": Out(1),
            "partial": Out(1),  # a write that lacks some byte strobes
            "address": Out(address_bits),
            "data": Out(32),
            "done": In(1),
            "error": In(1),
            "read_data": In(32),
        }
    )
