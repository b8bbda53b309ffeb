"""The denoising task: the network gives each band a gain, and the bands are added up again.

All values are integers, `>>` rounds towards minus infinity, and t counts samples from 0.

The synthesis bank is a second copy of the filter bank in `ir.audio`, with the same coefficients
and states of its own. Its band b reads sample[t - taps[b]], which is 0 before the first sample, and
its last section gives y[b].

For frame n, the last layer gives each band a code from 0 to 255. The code's square is the gain:

    target[n, b] = (code[n, b] * code[n, b] * weights[b]) >> 12            target[-1, b] = 0

The gains then ramp over the samples of that same frame. With hop = 2^h, t = n * hop + i, i from 0
to hop - 1, and F the bank's `fraction_bits`:

    gain[b]   = ((target[n - 1, b] << h) + (i + 1) * (target[n, b] - target[n - 1, b])) >> h
    total     = sum over b of ((y[b] * gain[b] + 512) >> 10)
    output[t] = clip((total + ((1 << F) >> 1)) >> F, -32768, 32767)

A band's factor is therefore (code / 256)^2 * weight / 64. `taps` and `weights` align the bands:
with all codes at 255, output[t] is close to sample[t - delay]. The network thus sees `delay`
samples beyond those to which its gains apply.

In real time, output[t] is due at sample t + hop + `PROCESSING_SAMPLES`.
"""

from dataclasses import dataclass

from .audio import SAMPLE_RATE, AudioInput
from .graph import Graph
from .schema import Schema, map_keys
from .validation import require, require_integer

MAX_CODE = 255
MAX_DELAY = 1024
UNITY_WEIGHT = 64
WEIGHT_RANGE = -128, 127
# The time that a core has for a hop's analysis, inference and synthesis: 5 ms.
PROCESSING_SAMPLES = 80


@dataclass(frozen=True)
class Denoising:
    """The settings of the synthesis bank. `taps` and `weights` have a value for each band."""

    delay: int  # in samples
    taps: tuple[int, ...]
    weights: tuple[int, ...]

    def __post_init__(self) -> None:
        require_integer("delay", self.delay, 0, MAX_DELAY)
        for name, limits in (("taps", (0, self.delay)), ("weights", WEIGHT_RANGE)):
            values = getattr(self, name)
            require(type(values) is tuple, f"{name} must be a tuple, not {type(values).__name__}")
            for value in values:
                require_integer(name, value, *limits)

    def check_graph(self, graph: Graph, classes: tuple[str, ...]) -> None:
        encoder, layer = graph.encoder, graph.nodes[-1].operator
        require(isinstance(encoder, AudioInput), "a denoising network needs an audio input")
        assert isinstance(encoder, AudioInput)
        require(not classes, f"a denoising network has no classes, not {len(classes)}")
        hop, band_count = encoder.hop, len(encoder.bands)
        require(hop.bit_count() == 1, f"denoising needs a hop that is a power of two, not {hop}")
        require(
            len(self.taps) == len(self.weights) == band_count,
            f"taps and weights need a value for each of the {band_count} bands",
        )
        shape = graph.nodes[-1].output.shape
        require(
            shape == encoder.shape,
            f"the last layer must give a map of {encoder.shape}, not {shape}",
        )
        low, high = layer.output_range
        require(
            low >= 0 and high <= MAX_CODE,
            f"the last layer's range must be within 0 to {MAX_CODE}, not {low} to {high}",
        )

    def compute_delay_ms(self, encoder: AudioInput) -> float:
        """Return the time from a sample's input to its output, in real time."""
        return 1000 * (self.delay + encoder.hop + PROCESSING_SAMPLES) / SAMPLE_RATE


DENOISING_SCHEMA = Schema("denoising", map_keys("delay", "taps", "weights"))
