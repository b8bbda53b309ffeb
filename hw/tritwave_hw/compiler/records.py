"""The encoding of descriptors, weights, thresholds and rejection settings as image records."""

from collections.abc import Iterator, Sequence

import numpy as np

from tritwave_sw.ir.tensors import Sums
from tritwave_sw.network import Network

from ..config import Config
from ..host.register_map import pack_wake_mask, registers
from ..target.descriptor import descriptor_layout
from ..target.image import Bits, RecordData, to_bits
from ..target.records import WORD_BITS, Record, weight_row_bits
from ..target.weight_packing import pack_weight_words
from .descriptors import Descriptor
from .map_heads import build_map_head_words, has_map_head
from .prototypes import build_prototype_rows
from .schedule import Schedule


def build_descriptor_record(descriptors: Sequence[Descriptor], config: Config) -> RecordData:
    layout = descriptor_layout(config)
    rows = to_bits((layout.const(fields).as_bits() for fields in descriptors), layout.size)
    return Record.DESCRIPTORS, 0, rows


def build_weight_records(
    schedules: Sequence[Schedule], first_units: Sequence[int], config: Config
) -> Iterator[RecordData]:
    """Yield a record for each unit that computes any channel."""
    layer_rows = [_encode_weight_rows(schedule) for schedule in schedules]
    for unit in range(config.units):
        unit_rows = [
            rows[(unit - first_unit) % config.units :: config.units].reshape(-1, rows.shape[2])
            for rows, first_unit in zip(layer_rows, first_units, strict=True)
        ]
        if len(rows := np.vstack(unit_rows)):
            yield Record.WEIGHTS, unit, rows


def _encode_weight_rows(schedule: Schedule) -> Bits:
    """Return a layer's rows of the weight RAMs, shaped (channels, `words_per_channel`, width)."""
    config, words = schedule.config, schedule.arrange_weights()
    channel_count, word_count, _ = words.shape
    packed = pack_weight_words(words.reshape(-1, config.slice_trits), config)
    # In a serial core, an inactive unit has rows too, so that all units' addresses are equal.
    padding = -channel_count % config.units if config.is_serial else 0
    shape = channel_count + padding, schedule.words_per_channel, weight_row_bits(config)
    rows = np.zeros(shape, bool)
    rows[:channel_count, :word_count, : packed.shape[1]] = packed.reshape(*words.shape[:2], -1)
    if schedule.threshold_word_count:
        negated = encode_integers(-_clamp_thresholds(schedule), config.sum_bits)
        rows[:channel_count, word_count:, : config.sum_bits] = negated
    return rows


def build_threshold_records(
    schedules: Sequence[Schedule], first_units: Sequence[int], config: Config
) -> Iterator[RecordData]:
    """Yield a record for each unit, with a row for each output-channel tile with thresholds."""
    rows = []  # each shaped (units, 2)
    for schedule, first_unit in zip(schedules, first_units, strict=True):
        if schedule.kernel.thresholds is None or schedule.threshold_word_count:
            continue
        clamped = _clamp_thresholds(schedule)
        for channels in map(np.array, schedule.channel_tiles):
            row = np.zeros((config.units, 2), int)
            row[(first_unit + channels) % config.units] = clamped[channels]
            rows.append(row)
    if not rows:
        return
    for unit, unit_bits in enumerate(encode_integers(np.stack(rows, 1), config.sum_bits)):
        yield Record.THRESHOLDS, unit, unit_bits.reshape(len(rows), -1)


def _clamp_thresholds(schedule: Schedule) -> Sums:
    """Return each channel's `lo` and `hi`, limited to the layer's range of sums."""
    thresholds, bound = schedule.kernel.thresholds, schedule.kernel.accumulator_bound
    assert thresholds is not None
    return np.stack([thresholds.lo, thresholds.hi], 1).clip(-bound, bound + 1)


def encode_integers(values: Sums, width: int) -> Bits:
    """Return `values` in two's complement, with a new last axis of `width` bits."""
    bits: Bits = (values[..., None] >> np.arange(width)) & 1 == 1
    return bits


def build_rejection_record(network: Network, config: Config, has_embedding: bool) -> RecordData:
    """Return the `rejection` registers in address order, and then the prototype head's rows."""
    if has_map_head(config):
        return Record.REJECTION, 0, to_bits(build_map_head_words(network, config), WORD_BITS)
    rejection, classes, register_map = network.rejection, network.classes, registers(config)
    thresholds = {"min_activity": rejection.min_activity, "min_margin": rejection.min_margin}
    policy = {"skip_idle": int(rejection.skip_idle), "votes": rejection.votes}
    if rejection.background is not None:
        policy |= {"background": classes.index(rejection.background), "has_background": 1}
    wake_indices = [index for index, name in enumerate(classes) if rejection.wakes_host(name)]
    wake_indices += range(len(classes), len(network.built_in_classes) + config.learned_classes)
    words = [
        register_map["rejection_thresholds"].pack(thresholds),
        register_map["rejection_policy"].pack(policy),
        *pack_wake_mask(config, wake_indices).values(),
        *(build_prototype_rows(network, has_embedding) if config.learned_classes else ()),
    ]
    return Record.REJECTION, 0, to_bits(words, WORD_BITS)
