"""Networks and clips for measuring the core."""

from collections.abc import Sequence

import numpy as np

from tritwave_sw.clip import Clip, open_clip
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Layer, Network, Shape

# The channels of the 2-D layers, which of those halve the map, and the dilations of the TCN.
TOPOLOGIES = {
    "narrow": ((8, 12, 24, 24, 24), (0, 1, 2, 3), (1, 2)),
    "wide": ((32, 96, 96, 96), (0, 1, 2), (1, 2, 4)),
    "deep": ((24, 24, 48, 48, 64, 64, 64), (0, 2, 4, 5), (1,)),
}


def make_random_network(
    channels: Sequence[int], pooling: Sequence[int], dilations: Sequence[int]
) -> Network:
    """3 x 3 layers on the paper's frames, the last pooled to one pixel, and a TCN over 5 steps."""
    rng, encoder = np.random.default_rng(0), FrameInput(needs_polarity=False)

    def make_parameters(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        threshold = np.full(shape[0], np.sqrt(np.prod(shape[1:])) // 4 + 1, np.int32)
        return rng.integers(-1, 2, shape, np.int8), -threshold, threshold

    layers: list[Layer] = []
    shape = encoder.shape
    for index, count in enumerate(channels):
        side = shape[1] if index == len(channels) - 1 else 1 + (index in pooling)
        layers.append(Conv2d(*make_parameters((count, shape[0], 3, 3)), pool=(side, side)))
        shape = layers[-1].output_shape(shape)
    layers += [
        Conv1d(*make_parameters((shape[0], shape[0], 2)), dilation) for dilation in dilations
    ]
    classes = tuple(map(str, range(11)))
    return Network(
        encoder, (*layers, Classifier(make_parameters((len(classes), shape[0], 5))[0])), classes
    )


def make_random_clip(network: Network, density: float, inferences: int = 2) -> Clip:
    """Return a clip in which each pixel fires in each frame with probability `density`."""
    encoder, rng = network.input, np.random.default_rng(0)
    frames = network.span + (inferences - 1) * encoder.stride
    signs = rng.choice(
        [-1, 0, 1], (frames, *encoder.shape[1:]), p=[density / 2, 1 - density, density / 2]
    )
    return open_clip(frames_as_recording(signs.astype(np.int8), encoder), network)
