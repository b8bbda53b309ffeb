"""The checks that the core skips all that it can. A missed skip costs only cycles and energy."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.compiler import Program
from tritwave_hw.target.geometry import OPEN_WINDOWS, TILE
from tritwave_sw.clip import Clip
from tritwave_sw.frames.builder import build_counts
from tritwave_sw.ir.quantised import GRAPH_INPUT, QuantisedConv2d
from tritwave_sw.network import Trits

from .outcome import Outcome

type Mask = NDArray[np.bool_]


def find_missed_skips(program: Program, outcome: Outcome) -> Iterator[str]:
    """Yield a message for each traced layer that computed a block with an empty receptive field.

    A tile or a cell of the input frames is empty only if it received no event.
    """
    clip, encoder = outcome.clip, outcome.clip.network.input
    assert isinstance(clip, Clip)  # a ternary network takes events
    event_counts = islice(build_counts(clip.recording, encoder, clip.view), clip.frame_count)
    event_masks = [frame.any(0) for frame in event_counts]
    has_cells = program.config.has_cell_occupancy and not encoder.has_time_bins
    has_cells &= encoder.frames < OPEN_WINDOWS * encoder.stride
    for window in range(clip.network.steps - 1, len(outcome.skipped)):
        window_mask = np.any(event_masks[window * encoder.stride :][: encoder.frames], 0)
        frame_masks = [_expand_to_squares(window_mask, TILE, 0)]
        frame_masks += [_expand_to_squares(window_mask, 2, 1)] if has_cells else []
        input_masks = [frame_masks, *([x.any(0)] for x in outcome.outputs[window])]
        layers = zip(program.descriptors, input_masks, outcome.skipped[window], strict=False)
        for number, (descriptor, masks, skipped) in enumerate(layers, 1):
            if descriptor["skip"]:
                required = np.all([_find_required(descriptor, mask) for mask in masks], 0)
                for y, x in np.argwhere(~required & ~skipped)[:1]:
                    yield f"window {window}, layer {number}: row {y}, column {x} was not skipped"


def get_cycle_bounds(program: Program, outputs: Sequence[Trits]) -> list[int]:
    """Return each layer's worst case, less the sums that it must omit from its non-empty blocks."""
    bounds = program.layer_cycles
    for index, x in enumerate(outputs if program.config.has_pool_scan else [], 1):
        descriptor = program.descriptors[index]
        is_one_micro_op = not (descriptor["gather"] or descriptor["reload"])
        if descriptor["skip"] and descriptor["has_occupancy"] and is_one_micro_op:
            y_sums, x_sums = (_split_pooling(descriptor[axis]) for axis in "yx")
            sums = [descriptor | {"y": y_sum, "x": x_sum} for y_sum in y_sums for x_sum in x_sums]
            required = np.array([_find_required(each, x.any(0)) for each in sums])
            # Along an axis that the scanner does not pool, a sum has several micro-ops.
            schedule = program.schedules[index]
            sum_cycles = int(np.prod(schedule.pool_iterations)) // len(sums)
            omitted_count = int(np.sum(required.any(0) & ~required))
            bounds[index] -= omitted_count * sum_cycles * len(schedule.channel_tiles)
    return bounds


def get_quantised_skip_bounds(
    program: Program, index: int, outputs: Sequence[NDArray]
) -> tuple[int, int]:
    """Return the minimum and maximum `skipped` counter of a layer, given every layer's output.

    The counter covers the first channel tile. A convolution of all-zero maps skips every pixel.
    """
    config, node = program.config, program.network.graph.nodes[index]
    layer: Any = node.operator
    if not (config.skip_empty and index < len(outputs) - 1 and layer.quiet):
        return 0, 0
    zero_count = int(np.sum(~outputs[index][: config.units].any(0)))
    sources = (each for each in (node.source, node.residual_source) if each is not None)
    is_empty = all(source != GRAPH_INPUT and not outputs[source].any() for source in sources)
    return zero_count if is_empty and isinstance(layer, QuantisedConv2d) else 0, zero_count


def _split_pooling(axis: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return `axis` with the receptive field of each sum that the scanner can omit."""
    if axis["pool_last"] != 1:
        return [axis]
    return [{**axis, "field": axis["field"] - 1, "pad": axis["pad"] - k} for k in range(2)]


def _find_required(descriptor: Mapping[str, Any], occupied: Mask) -> Mask:
    """Return the mask of the outputs whose block reads an `occupied` pixel."""
    rows = _get_receptive_fields(descriptor["y"], 1)
    columns = _get_receptive_fields(descriptor["x"], 2 if descriptor["dual_output"] else 1)
    return rows @ np.atleast_2d(occupied) @ columns.T


def _expand_to_squares(mask: Mask, size: int, offset: int) -> Mask:
    """Set every pixel of each square in which `mask` has one. The first starts at `-offset`."""
    rows, columns = ((np.arange(length) + offset) // size for length in mask.shape)
    return np.equal.outer(rows, rows) @ mask @ np.equal.outer(columns, columns)


def _get_receptive_fields(axis: Mapping[str, Any], block_size: int) -> Mask:
    """Return an (outputs, inputs) mask of the inputs that each output's block reads on an axis."""
    starts = np.arange(axis["outputs"])[:, None] // block_size * axis["pitch"] - axis["pad"]
    inputs = np.arange(axis["inputs"])
    return (starts <= inputs) & (inputs < starts + axis["field"])
