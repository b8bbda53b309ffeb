"""The descriptors and the image records of quantised layers."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...config import Config
from ...target.descriptor import Sink
from ...target.image import Bits, RecordData
from ...target.quantised import ChannelTable
from ...target.records import Record, count_channel_row_bits, weight_row_bits
from ...target.weight_packing import pack_weight_words
from ..descriptors import Descriptor, build_descriptor
from ..records import encode_integers
from .requirements import get_output_limits
from .schedule import QuantisedSchedule


def build_quantised_descriptors(
    schedules: Sequence[QuantisedSchedule], bases: Mapping[str, int]
) -> list[Descriptor]:
    """`bases` holds each feature map's base address, by tensor name."""
    max_ages = {each.layer.node.output.name: each.layer.buffer_depth - 1 for each in schedules}
    return [_build_descriptor(schedule, bases, max_ages) for schedule in schedules]


def _build_descriptor(
    schedule: QuantisedSchedule, bases: Mapping[str, int], max_ages: Mapping[str, int]
) -> Descriptor:
    config, kernel, node = schedule.config, schedule.kernel, schedule.layer.node
    operator, writes_map = kernel.operator, schedule.layer.sink == Sink.MAP
    # A hidden layer's `low` also tells the trace whether its values have a sign.
    low, high = operator.output_range if writes_map else get_output_limits(node, kernel)
    descriptor: Descriptor = build_descriptor(schedule, 0, bases) | {
        "last_group": schedule.group_count - 1,
        "ring_step": 0,
        "ring_planes": 0,
        "max_pool": 1,  # each position of a pooling window is a sum of its own
        "quiet": writes_map and kernel.is_zero_preserving,
        "quantised": config.runs_ternary,
        "input_unsigned": node.input.low >= 0,
        "input_max_age": max_ages.get(node.input.name, 0),
        "output_max_age": max_ages[node.output.name],
        "age_gap": kernel.time_dilation - 1,
        "last_age": kernel.last_age,
        "last_digit": schedule.digit_count - 1,
        "last_weight_digit": kernel.weight_digit_count - 1,
        "depthwise": kernel.depthwise,
        "extra_trits": schedule.trits_per_channel % config.units,
        "upsample": kernel.upsample > 1,
        "average": kernel.pools and not kernel.max_pool,
        "has_state": kernel.state_weights is not None,
        "decays": list(kernel.decays),
        "shift": operator.shift,
        "low": low,
        "high": high,
    }
    if residual := node.residual:
        descriptor["output"]["plane_words"] = schedule.output.plane_words
        descriptor["residual"] = {
            "enabled": 1,
            "unsigned": residual.low >= 0,
            "base": bases[residual.name],
            "max_age": max_ages[residual.name],
            "multiplier": operator.residual_multiplier,
        }
    return descriptor


def build_quantised_records(
    schedules: Sequence[QuantisedSchedule], config: Config
) -> Iterator[RecordData]:
    """Yield each unit's weights, and then the tables with a row for each channel."""
    words = np.concatenate([schedule.arrange_weights() for schedule in schedules], axis=1)
    for unit, unit_words in enumerate(words):
        rows = _pad_rows(pack_weight_words(unit_words, config), weight_row_bits(config))
        yield Record.WEIGHTS, unit, rows
    tables: dict[ChannelTable, list[Bits]] = {table: [] for table in ChannelTable}
    for kernel in (schedule.kernel for schedule in schedules):
        multipliers = encode_integers(kernel.operator.multiplier, config.multiplier_bits)
        biases = encode_integers(kernel.operator.bias, config.bias_bits)
        tables[ChannelTable.SCALES].append(np.hstack([multipliers, biases]))
        if (weights := kernel.state_weights) is not None:
            bits = encode_integers(weights.astype(np.int32), config.state_weight_bits)
            tables[ChannelTable.STATE_WEIGHTS].append(bits.reshape(len(bits), -1))
    for table, layers in tables.items():
        if layers:
            width = count_channel_row_bits(config)
            yield Record.THRESHOLDS, table.value, np.vstack([_pad_rows(x, width) for x in layers])


def _pad_rows(rows: Bits, width: int) -> Bits:
    return np.pad(rows, [(0, 0), (0, width - rows.shape[1])])
