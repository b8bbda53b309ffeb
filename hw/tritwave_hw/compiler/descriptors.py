"""The encoding of a scheduled and allocated layer as the fields of its descriptor."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..target.descriptor import Sink, Source
from ..target.geometry import MapLayout, pixel_offset
from .kernel import Axis
from .schedule import AxisSchedule, Schedule

type Descriptor = dict[str, Any]  # an initialiser for `descriptor_layout`


def build_descriptor(schedule: Schedule, first_unit: int, bases: Mapping[str, int]) -> Descriptor:
    """`bases` holds each feature map's base address, by tensor name."""
    config, layer, kernel = schedule.config, schedule.layer, schedule.kernel
    packing, skip = schedule.input_packing, schedule.skip
    output = replace(schedule.output, channels=schedule.output.channels // kernel.split_count)
    has_channels = layer.source == Source.FRAMES or not config.is_serial
    input_fields = {"channels": schedule.input.channels if has_channels else 0, "packing": packing}
    output_fields = {"channels": output.channels, "packing": schedule.output.packing}
    if layer.source == Source.MAP:
        input_fields |= _get_address_fields(schedule.input, bases[layer.node.input.name])
    if layer.sink == Sink.MAP:
        output_fields |= _get_address_fields(output, bases[layer.node.output.name])

    dy, dx = pixel_offset(packing, schedule.active_pixels[-1])
    group_size = config.slices >> packing
    active_slices = [
        pixel * group_size + index
        for pixel in schedule.active_pixels
        for index in range(schedule.slices_per_pixel)
    ]
    pooled_levels = schedule.spread.pooled_bits << (config.levels - packing)
    ring_step = schedule.output.group_count if layer.buffer_depth > 1 else 0
    return {
        "source": layer.source,
        "sink": layer.sink,
        "input": input_fields,
        "output": output_fields,
        "y": _get_axis_fields(kernel.y, schedule.y, skip),
        "x": _get_axis_fields(kernel.x, schedule.x, skip),
        "last_group": schedule.plane_count - 1,
        "ring_step": ring_step,
        "ring_planes": ring_step * layer.buffer_depth,
        "warm_up_count": layer.warm_up_count,
        "has_occupancy": schedule.input_has_occupancy,
        "skip": skip,
        "rows": _build_mask(range(1 if schedule.gather else kernel.y.tap_count + dy)),
        "columns": _build_mask(range(1 if schedule.gather else kernel.x.tap_count + dx)),
        "slices": _build_mask(active_slices),
        "taps": _build_mask(schedule.taps),
        "gather": schedule.gather,
        "by_tap": schedule.by_tap,
        "max_levels": pooled_levels if kernel.max_pool else 0,
        "max_pool": kernel.max_pool,
        "dual_output": schedule.spread.dual_output,
        "tile_word_mask": _build_mask(schedule.tile_word_indices),
        "reload": schedule.weight_tile_count > 1,
        "pool_first": schedule.pool_first,
        "words_per_channel": schedule.words_per_channel,
        "first_unit": first_unit,
        "last_split": kernel.split_count - 1,
        "split_rows": kernel.splits_rows,
        **({"quiet": kernel.is_zero_preserving} if config.is_serial else {}),
    }


def _get_address_fields(layout: MapLayout, base: int) -> dict[str, int]:
    return {"base": base, "row_words": layout.row_words, "plane_words": layout.plane_words}


def _get_axis_fields(axis: Axis, schedule: AxisSchedule, skip: bool) -> dict[str, int]:
    return {
        "inputs": axis.input_size,
        "outputs": axis.output_size,
        "pad": axis.padding,
        "pitch": schedule.block_pitch,
        "pool_step": schedule.pool_step,
        "pool_last": schedule.last_pool_offset,
        "tap_step": axis.dilation,
        "tap_last": schedule.last_tap_offset,
        "field": schedule.receptive_field if skip else 0,
    }


def _build_mask(bit_indices: Iterable[int]) -> int:
    return sum(1 << index for index in bit_indices)
