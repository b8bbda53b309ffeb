"""Checks that detect a misread recording from a sample of its first events.

Each raises `InputError`. All accept empty, sparse and noise-only scenes and hot pixels.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .stream import MAX_SENSOR, Events

type Check = Callable[[Events], None]

_SAMPLE_SIZE = 1 << 15
_MIN_SAMPLE_SIZE = 1000  # a smaller recording is not checked
_MIN_PIXEL_COUNT = 64  # fewer active pixels may all be hot pixels
_MIN_LINE_LENGTH = 8
_MIN_PIXEL_RATE_HZ, _MAX_PIXEL_RATE_HZ = 0.05, 150  # of an active scene, averaged over the sensor
_MAX_NEIGHBOUR_DELAY_US = 50_000
_MIN_ROUNDING_US = 10_000
_MIN_PAIR_COUNT = 2500  # for a median delay within a few per cent
_CELL_SHIFT = 2  # neighbours share a cell of 4 x 4 pixels


def check_sample(
    chunks: Iterable[Events], checks: Sequence[Check], *, is_live: bool = False
) -> Iterator[Events]:
    """Yield all chunks, and apply `checks` to the first events once they are complete.

    Unless `is_live`, no chunk is yielded before that.
    """
    chunks, head, count = iter(chunks), [], 0
    while count < _SAMPLE_SIZE and (events := next(chunks, None)) is not None:
        head.append(events)
        count += len(events)
        if is_live and count < _SAMPLE_SIZE:
            yield events
    if count >= _MIN_SAMPLE_SIZE:
        sample = Events.join(events[:_SAMPLE_SIZE] for events in head)[:_SAMPLE_SIZE]
        for check in checks:
            check(sample)
    if is_live:
        head = head[-1:] if count >= _SAMPLE_SIZE else []
    while head:
        yield head.pop(0)
    yield from chunks


def check_geometry(sample: Events) -> None:
    """A wrong address layout or column order puts all events on one row or one column."""
    for line, across, along in (("row", sample.y, sample.x), ("column", sample.x, sample.y)):
        counts = np.bincount(across)
        if counts.max() < 0.99 * len(sample):
            continue
        if len(np.unique(along[across == counts.argmax()])) >= _MIN_LINE_LENGTH:
            raise InputError(
                f"implausible addresses: {counts.max():,} of the first {len(sample):,} events are "
                f"on {line} {counts.argmax()} (see --sensor, --columns and --encoding)"
            )


def check_rounding(sample: Events) -> None:
    """Detect times with 6 or 7 significant digits, as `%g`, `%e` and spreadsheets write them."""
    first_us, last_us = int(sample.t[0]), int(sample.t[-1])
    if first_us == last_us and len(np.unique(_get_pixel_indices(sample))) < len(sample):
        raise InputError(
            f"the first {len(sample):,} events all have t = {first_us} us: the times were rounded"
        )
    if last_us - first_us < _MIN_ROUNDING_US:
        return
    for digit_count in (6, 7):
        resolution_us = 10 ** max(len(str(abs(first_us))) - digit_count, 0)
        if resolution_us >= _MIN_ROUNDING_US and not (sample.t % resolution_us).any():
            raise InputError(
                f"the times were rounded to {digit_count} significant digits, a resolution of "
                f"{resolution_us / 1000:g} ms: export them with all digits"
            )


def check_high_rate(sample: Events) -> None:
    """Detect times that are 1,000 times too small, such as milliseconds read as microseconds."""
    seconds = max(int(sample.t[-1] - sample.t[0]), 1) / 1e6
    if _get_pixel_rate(sample, seconds) < _MAX_PIXEL_RATE_HZ or not _shares_timestamps(sample):
        return
    # In a flash, each pixel has only one event.
    if _MIN_PIXEL_COUNT <= len(np.unique(_get_pixel_indices(sample))) <= len(sample) / 1.5:
        raise InputError(
            f"implausible event rate: {len(sample):,} events in {seconds * 1000:g} ms: the times "
            "may be in another unit or have a thousands separator (give --time-unit or "
            "--decimal-mark)"
        )


def check_low_rate(sample: Events) -> None:
    """Detect nanoseconds read as microseconds. A low rate alone is valid: the scene may be idle."""
    seconds = int(sample.t[-1] - sample.t[0]) / 1e6
    # A camera's microsecond clock, converted to nanoseconds, has only multiples of 1,000.
    is_scaled = np.gcd.reduce(np.diff(sample.t)) == 1000
    if not (seconds > 30 or (is_scaled and seconds > 0.5)):
        return
    pixels = _get_pixel_indices(sample)
    if len(np.unique(pixels)) < _MIN_PIXEL_COUNT:
        return
    delay_us = _measure_neighbour_delay(sample, np.arange(len(sample)))
    shuffled_us = _measure_neighbour_delay(
        sample, np.random.default_rng(0).permutation(len(sample))
    )
    has_motion = delay_us < 0.85 * shuffled_us  # shuffling does not change the statistics of noise
    is_slow_motion = has_motion and seconds > 30 and delay_us > _MAX_NEIGHBOUR_DELAY_US
    is_sparse = _get_pixel_rate(sample, seconds) < _MIN_PIXEL_RATE_HZ
    is_active = has_motion or _shares_timestamps(sample)
    if is_slow_motion or (is_scaled and ((is_sparse and is_active) or seconds > 60)):
        raise InputError(
            f"implausible event rate: in microseconds, {len(sample):,} events take {seconds:,.0f} "
            "s, so the times may be nanoseconds: give --time-unit ns or --time-unit us"
        )


def _get_pixel_rate(sample: Events, seconds: float) -> float:
    return len(sample) / seconds / ((int(sample.x.max()) + 1) * (int(sample.y.max()) + 1))


def _shares_timestamps(sample: Events) -> bool:
    return len(sample) >= 3 * (int(np.count_nonzero(np.diff(sample.t))) + 1)


def _get_pixel_indices(sample: Events) -> NDArray[np.int32]:
    return sample.y.astype(np.int32) * MAX_SENSOR + sample.x


def _measure_neighbour_delay(sample: Events, order: NDArray) -> float:
    """Return the median time in us between events of different pixels in one cell.

    `order` permutes the addresses, and leaves the times as they are.
    """
    x, y = sample.x[order], sample.y[order]
    cells = (y >> _CELL_SHIFT).astype(np.int32) * MAX_SENSOR + (x >> _CELL_SHIFT)
    indices = cells.argsort(kind="stable")
    earlier, later = indices[:-1], indices[1:]
    is_pair = (cells[earlier] == cells[later]) & (
        (x[earlier] != x[later]) | (y[earlier] != y[later])
    )
    delays = (sample.t[later] - sample.t[earlier])[is_pair]
    return float(np.median(delays)) if len(delays) >= _MIN_PAIR_COUNT else np.inf
