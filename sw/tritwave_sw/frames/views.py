"""Selection of the region of interest that maps a sensor to a network's capture grid."""

from dataclasses import dataclass, replace
from typing import ClassVar

from ..errors import InputError
from ..events import Recording, Summary
from ..events.stream import MAX_SENSOR
from ..ir.detection import Detection
from ..network import FrameInput, Network
from .builder import View

MAX_SHIFT = 7  # the core's limit
_MAX_CROP_RATIO = 9 / 8  # a sensor that is too large by up to this ratio is cropped, not binned
# Lower than the readers' limit, because events outside the grid may show a larger sensor.
MAX_STRAY_SHARE = 0.001


@dataclass(frozen=True)
class ViewOptions:
    crop: tuple[int, int, int, int] | None = None  # left, top, width, height, in sensor pixels
    flip_x: bool = False
    flip_y: bool = False
    bin: int | None = None  # sensor pixels a side for each grid pixel

    covers_sensor: ClassVar[bool] = False


@dataclass(frozen=True)
class DetectorViewOptions(ViewOptions):
    """Without `crop` or `bin`, the view is binned until the entire sensor fits the grid."""

    covers_sensor = True


def adapt_view_options(options: ViewOptions, network: Network) -> ViewOptions:
    """Return the options for `network`. A detector must see objects at the sensor's edges."""
    return DetectorViewOptions(**vars(options)) if isinstance(network.task, Detection) else options


def choose_view(
    recording: Recording, summary: Summary, encoder: FrameInput, options: ViewOptions
) -> View:
    """Bin until the entire crop, or the sensor's shorter side, fits the grid, and centre it."""
    shifts = {1 << shift: shift for shift in range(MAX_SHIFT + 1)}
    if options.bin is not None and options.bin not in shifts:
        raise InputError(f"--bin must be one of {', '.join(map(str, shifts))}, not {options.bin}")
    left, top, width, height = options.crop or (
        0,
        0,
        *_get_sensor_size(recording, summary, encoder, options),
    )
    right, bottom = recording.size or (MAX_SENSOR, MAX_SENSOR)
    if not (0 <= left < left + width <= right and 0 <= top < top + height <= bottom):
        raise InputError(f"{recording.name}: --crop must lie within {right} x {bottom} pixels")
    ratios = width / encoder.width, height / encoder.height
    keeps_all = options.crop or options.covers_sensor
    min_factor = options.bin or (max(ratios) if keeps_all else min(ratios) / _MAX_CROP_RATIO)
    shift = next((shift for factor, shift in shifts.items() if factor >= min_factor), MAX_SHIFT)
    left, width, offset_x = _centre_axis(left, width, encoder.width, shift)
    top, height, offset_y = _centre_axis(top, height, encoder.height, shift)
    return View(width, height, left, top, options.flip_x, options.flip_y, shift, offset_x, offset_y)


def describe_view(view: View, recording: Recording, encoder: FrameInput) -> str:
    grid = f"the {encoder.width} x {encoder.height} grid"
    steps = []
    size = recording.size or encoder.sensor or (encoder.width, encoder.height)
    if (view.width, view.height) != size or view.left or view.top:
        steps.append(f"cropped to {view.width} x {view.height} at ({view.left}, {view.top})")
    steps += ["flipped in x"] * view.flip_x + ["flipped in y"] * view.flip_y
    if view.shift:
        steps.append(f"binned {1 << view.shift} x {1 << view.shift}")
    if view.offset_x or view.offset_y:
        steps.append(f"centred at ({view.offset_x}, {view.offset_y})")
    sensor = "the {} x {} sensor".format(*recording.size) if recording.size else "its picture"
    description = ", ".join(steps) or "taken as it is"
    return (
        f"{sensor} is {description} on {grid} ({'--crop, --bin' if recording.size else '--sensor'})"
    )


def drop_stray_addresses(
    recording: Recording, summary: Summary, encoder: FrameInput, options: ViewOptions
) -> Summary:
    """Count a few events outside the assumed sensor as discarded. The view excludes them."""
    width, height = get_assumed_size(encoder, options)
    if recording.size or options.crop or (summary.max_x < width and summary.max_y < height):
        return summary
    count = 0
    for events in recording.chunks():
        count += int(((events.x >= width) | (events.y >= height)).sum())
        if count > MAX_STRAY_SHARE * summary.events:
            return summary
    return replace(
        summary,
        max_x=min(summary.max_x, width - 1),
        max_y=min(summary.max_y, height - 1),
        discarded_events=summary.discarded_events + count,
        notes=(
            *summary.notes,
            f"dropped {count:,} of {summary.events:,} events: outside the assumed {width} x "
            f"{height} sensor (--sensor)",
        ),
    )


def get_assumed_size(encoder: FrameInput, options: ViewOptions) -> tuple[int, int]:
    if encoder.sensor and not options.bin:
        return encoder.sensor
    factor = options.bin or 1
    return min(encoder.width * factor, MAX_SENSOR), min(encoder.height * factor, MAX_SENSOR)


def _get_sensor_size(
    recording: Recording, summary: Summary, encoder: FrameInput, options: ViewOptions
) -> tuple[int, int]:
    if recording.size:
        return recording.size
    # The largest coordinate only shows where something moved, so it is not the sensor size.
    width, height = get_assumed_size(encoder, options)
    if options.covers_sensor:  # then the size changes only the scale, and no event is cropped
        return max(width, summary.max_x + 1), max(height, summary.max_y + 1)
    if summary.max_x >= width or summary.max_y >= height:
        raise InputError(
            f"{recording.name}: it gives no sensor size, and its events (x to {summary.max_x}, "
            f"y to {summary.max_y}) exceed the network's {width} x {height}: give --sensor WxH"
        )
    return width, height


def _centre_axis(start: int, size: int, grid_size: int, shift: int) -> tuple[int, int, int]:
    """Return the crop's start and size, and its offset on the grid."""
    crop_size = min(size, grid_size << shift)
    return (
        start + (size - crop_size) // 2,
        crop_size,
        ((grid_size << shift) - crop_size >> shift) // 2,
    )
