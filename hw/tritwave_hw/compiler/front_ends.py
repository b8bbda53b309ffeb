"""For each type of input encoder: its requirements on a core, and its records in the image."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.ir.inputs import InputEncoder
from tritwave_sw.ir.polynomial import PolynomialInput, compute_gram_polynomials
from tritwave_sw.ir.registry import get_handler
from tritwave_sw.network import FrameInput, Network

from ..config import Config
from ..target.audio import AUDIO_PORTS
from ..target.image import RecordData, to_bits
from ..target.polynomial import count_polynomial_channels, polynomial_layout
from ..target.records import Record
from .audio import build_audio_records, list_audio_requirements
from .image_input import build_table_records
from .limits import Requirement


@dataclass(frozen=True)
class FrontEnd:
    """Each function's first parameter is the network."""

    list_requirements: Callable[[Network], list[Requirement]]
    build_records: Callable[[Network, Config], list[RecordData]]
    name: str = "events"  # the value of `Config.frontend`
    # The fields that `fit` sets first, if its base has another front end.
    default_fields: Mapping[str, Any] = field(default_factory=lambda: {"ports": Config.ports})


def _list_polynomial_requirements(network: Network) -> list[Requirement]:
    encoder, subject = network.input, "the polynomial stage"
    frame_count = 2 * len(encoder.mix) - 1  # the inverse of `count_polynomial_channels`
    return [
        Requirement("bins", encoder.frames, subject, "bins in a window"),
        Requirement("degree", encoder.degree, subject, "as its degree"),
        Requirement("clip", encoder.clip, subject, "as its clip"),
        Requirement("frames", frame_count, subject, "frames to buffer its channels"),
    ]


def _build_polynomial_records(network: Network, config: Config) -> list[RecordData]:
    encoder, layout = network.input, polynomial_layout(config)
    unused_channel_count = count_polynomial_channels(config) - len(encoder.mix)
    accumulator_bounds = 2 * encoder.clip * abs(encoder.kernels).sum(1)
    # The differences may overflow their fields. Their sums, the polynomials' values, do not.
    differences = {
        f"differences{degree}": [int(np.diff(values, order)[0]) for order in range(degree + 1)]
        for degree, values in enumerate(compute_gram_polynomials(encoder.frames, encoder.degree))
    }
    fields = {
        "enabled": 1,
        "bins": encoder.frames,
        "clip": encoder.clip,
        "subtract_off": encoder.off_weight < 0,
        "mix": [list(row) for row in encoder.mix],
        "lo": np.maximum(encoder.lo, -accumulator_bounds).tolist(),
        "hi": np.minimum(encoder.hi, accumulator_bounds + 1).tolist() + [1] * unused_channel_count,
    }
    return [
        (Record.POLYNOMIAL, 0, to_bits([layout.const(fields | differences).as_bits()], layout.size))
    ]


FRONT_ENDS: dict[type[Any], FrontEnd] = {
    # Registers hold all the settings of plain frames.
    FrameInput: FrontEnd(lambda network: [], lambda network, config: []),
    PolynomialInput: FrontEnd(_list_polynomial_requirements, _build_polynomial_records),
    ImageInput: FrontEnd(
        lambda network: [],
        lambda network, config: build_table_records(network.input, config),
        "image",
        {"ports": ("stream",)},
    ),
    AudioInput: FrontEnd(
        list_audio_requirements, build_audio_records, "audio", {"ports": AUDIO_PORTS}
    ),
}


def get_front_end(encoder: InputEncoder) -> FrontEnd:
    return get_handler(FRONT_ENDS, encoder, "the compiler")
