"""The fingerprint: one word that identifies the images that a core accepts."""

import json
import zlib
from functools import cache
from itertools import product

import numpy as np
from amaranth.lib import data

from ..config import QUANTISED_PARAMETERS, Config
from .audio import AUDIO_LIMITS
from .descriptor import Sink, Source, descriptor_layout
from .polynomial import polynomial_layout
from .records import HEADER, Record, thresholds_layout
from .weight_packing import CODE_TRITS, count_codes, pack_weight_words

# Increment it when the meaning of any bit of an image changes. Changes of field widths, record
# codes or the weight encoding also reach the fingerprint directly.
FORMAT_VERSION = 1
_HEAD_PARAMETERS = "learned_classes", "embedding_bits"


def get_image_parameters(config: Config) -> dict[str, int | str]:
    """Return the parameters that an image depends on. The keys are part of the format.

    Add a key for a new feature only where it is enabled, so that other cores keep their images.
    """
    return {
        "units": config.units,
        "slices": config.slices,
        "slice_channels": config.slice_channels,
        "spread": int(config.spread),
        "skip": int(config.skip),
        "channels": config.channels,
        "layers": config.layers,
        "classes": config.classes,
        "steps": config.steps,
        "frames": config.frames,
        "width": config.width,
        "height": config.height,
        "sum_bits": config.sum_bits,
        "weight_words": config.weight_depth,
        "map_words": config.map_depth,
        "pack_weights": int(config.pack_weights),
        "taps": config.taps,
        "bins": config.bins,
        "degree": config.degree,
        "clip": config.clip,
        **({"patch_size": config.patch_size} if config.is_serial else {}),
        **({"max_offset": config.max_offset} if config.max_offset else {}),
        **{name: getattr(config, name) for name in _HEAD_PARAMETERS if config.learned_classes},
        **{name: getattr(config, name) for name in QUANTISED_PARAMETERS if config.is_quantised},
        **{name: getattr(config, name) for name in AUDIO_LIMITS if config.frontend == "audio"},
    }


@cache
def compute_fingerprint(config: Config) -> int:
    """Return the CRC-32 of the format table. Integration parameters do not affect it."""
    records = (
        Record.DESCRIPTORS,
        Record.WEIGHTS,
        Record.THRESHOLDS,
        Record.POLYNOMIAL,
        Record.REJECTION,
    )
    table = {
        "version": FORMAT_VERSION,
        "parameters": get_image_parameters(config),
        "record_codes": [record.value for record in (*records, Record.END)],
        "source_codes": [
            source.value for source in (Source.FRAMES, Source.MAP, Source.FEATURE_FIFO)
        ],
        "sink_codes": [sink.value for sink in (Sink.MAP, Sink.FEATURE_FIFO, Sink.SCORES)],
        "header": _list_field_widths(HEADER),
        "descriptor": _list_field_widths(descriptor_layout(config)),
        "thresholds": _list_field_widths(thresholds_layout(config)),
        "polynomial": _list_field_widths(polynomial_layout(config)),
        "weights": _hash_weight_encoding(config),
    }
    return zlib.crc32(json.dumps(table, sort_keys=True, separators=(",", ":")).encode())


def _list_field_widths(layout: data.Layout) -> list[int]:
    """Return the width of each scalar field, from bit 0 up."""
    widths: list[int] = []
    for _, field in layout:
        is_nested = isinstance(field.shape, data.Layout)
        widths += _list_field_widths(field.shape) if is_nested else [field.width]
    return widths


def _hash_weight_encoding(config: Config) -> int:
    """Return the CRC-32 of probe words, which cover every code and every trit position."""
    trit_count = config.slice_trits
    identity = np.eye(trit_count, dtype=np.int8)
    all_codes = np.array(list(product((-1, 0, 1), repeat=CODE_TRITS)), np.int8)
    repeated = all_codes.repeat(count_codes(config), axis=1)
    padded = np.pad(repeated, [(0, 0), (0, trit_count - repeated.shape[1])])
    return zlib.crc32(
        np.packbits(pack_weight_words(np.vstack([identity, -identity, padded]), config)).tobytes()
    )
