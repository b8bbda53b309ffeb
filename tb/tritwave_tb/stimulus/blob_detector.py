"""A detector of one layer, whose boxes follow from its input by inspection."""

import numpy as np

from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.inputs import InputEncoder
from tritwave_sw.ir.quantised import QuantisedConv2d
from tritwave_sw.network import Network, Rejection


def build_blob_detector(encoder: InputEncoder) -> Network:
    """Return a detector with cells of 2 x 2 input pixels, and centred boxes of 2 x 1 cells.

    For a cell whose last input channel sums to `s`, the classes' logits are `s - 2` and `-s - 2`.
    """
    weights = np.zeros((2, 5, encoder.shape[0], 2, 2), np.int8)
    weights[:, 0, -1] = np.reshape((1, -1), (2, 1, 1))
    layer = QuantisedConv2d(
        weights.reshape(10, -1, 2, 2),
        np.full(10, 64, np.int32),
        np.array([-128, 32, 16, 8, 8] * 2, np.int32),
        shift=0,
        low=-2048,
        high=2047,
        stride=(2, 2),
        padding="valid",
    )
    rejection = Rejection(skip_idle=True, votes=0)
    return Network(encoder, (layer,), ("on", "<off>"), rejection=rejection, task=Detection(2, 0, 3))
