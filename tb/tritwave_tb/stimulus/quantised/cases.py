"""Random networks of quantised operators with their inputs. Each depends only on its seed."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import Config
from tritwave_sw.clip import BaseClip
from tritwave_sw.ir.detection import CLASS_CHANNELS, LOGIT_RANGE, Detection
from tritwave_sw.ir.quantised import MAX_DECAY, QuantisedConv2d, StateSpace, StreamingConv
from tritwave_sw.network import Network
from tritwave_sw.reference import golden

from ...cosim.runner import Case
from ..random_rejection import draw_rejection
from ..random_values import draw_choice
from .calibration import calibrate_network
from .graphs import draw_network
from .inputs import INPUT_GENERATORS, InputGenerator

# `extremes` gives the largest sums. `steps` holds each extreme, then zero, for many windows.
type Scene = Literal["noise", "sparse", "extremes", "steps"]
STEP_WINDOWS = 25  # in each of the three phases of `steps`, for each requested inference
_MAX_CYCLES = 6_000  # of one inference
_MAX_STEP_CYCLES = 200
_MAX_HISTORY_WINDOWS = 70  # added so that the ring buffers of streaming convolutions wrap


def draw_quantised_case(
    config: Config,
    seed: int,
    inferences: int,
    scene: Scene | None = None,
    generator: InputGenerator | None = None,
) -> Case:
    """Return a case with every layer traced. `scene` is random by default."""
    rng, generator = default_rng([seed, 8]), generator or INPUT_GENERATORS[config.frontend]
    scene = scene or _draw_scene(rng, config)
    if scene == "steps":
        network = _draw_step_network(rng, config, generator)
        window_count = 3 * STEP_WINDOWS * inferences
    else:
        draw_encoder = partial(generator.draw_encoder, rng, config)
        network = draw_network(rng, config, draw_encoder, _MAX_CYCLES, saturate=scene == "extremes")
        delays = [layer.delay for layer in network.layers if isinstance(layer, StreamingConv)]
        window_count = inferences + min(max(delays, default=0), _MAX_HISTORY_WINDOWS) + 2
    levels = _draw_levels(rng, scene, window_count, network.input.shape)
    clip = generator.create_clip(network, levels)
    network = calibrate_network(
        rng, network, config, _encode_windows(clip), saturate=scene == "extremes"
    )
    clip = replace(clip, network=network)
    if scene != "steps":
        clip = draw_rejection(rng, clip)
    if config.boxes:
        clip = replace(clip, network=_draw_threshold(rng, clip))
    program = compile_network(clip.network, config)
    return Case(clip, generator.draw_options(rng, config, clip, program.worst_cycles))


def _draw_scene(rng: Generator, config: Config) -> Scene:
    runs_state_space = config.states > 0 and config.depthwise
    if runs_state_space and config.layers > 2 and not config.boxes and rng.random() < 0.04:
        return "steps"
    return "extremes" if rng.random() < 0.12 else "sparse" if rng.random() < 0.3 else "noise"


def _draw_step_network(rng: Generator, config: Config, generator: InputGenerator) -> Network:
    """Return a convolution that widens the input, then states that include the slowest decay."""
    draw_encoder = partial(generator.draw_encoder, rng, config)
    types = QuantisedConv2d, StateSpace
    network = draw_network(
        rng, config, draw_encoder, _MAX_STEP_CYCLES, saturate=True, operator_types=types
    )
    first, states, *rest = network.layers
    assert isinstance(states, StateSpace)
    states = replace(states, decays=(MAX_DECAY, *states.decays[1:]))
    return replace(network, layers=(first, states, *rest))


def _draw_threshold(rng: Generator, clip: BaseClip) -> Network:
    """Return the clip's detector, with a threshold at a logit that occurs."""
    network = clip.network
    assert isinstance(network.task, Detection)
    maps = [step.outputs[-1] for step in golden.run(network, clip.frames()) if not step.skipped]
    logits = [0, *np.ravel([each[:: len(CLASS_CHANNELS)] for each in maps])]
    threshold = int(np.clip(draw_choice(rng, *logits), *LOGIT_RANGE))
    return replace(network, task=replace(network.task, threshold=threshold))


def _draw_levels(
    rng: Generator, scene: Scene, window_count: int, shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """Return each window's input, from -1 for the encoder's minimum to 1 for its maximum."""
    signs = np.repeat([1.0, -1.0, 0.0], -(-window_count // 3))[:window_count, None, None, None]
    if scene in ("extremes", "steps"):
        return np.broadcast_to(signs, (window_count, *shape))
    levels = rng.uniform(-1.3, 1.3, (window_count, *shape)).clip(-1, 1)
    if scene == "sparse":  # both empty pixels and empty words of channels
        levels *= rng.random((window_count, 1, *shape[1:])) < 0.3
        levels *= rng.random((window_count, shape[0], 1, 1)) < 0.5
    if rng.random() < 0.5:  # idle windows, which `skip_idle` skips
        levels[rng.integers(window_count) :][: rng.integers(1, 4)] = 0
    return levels


def _encode_windows(clip: BaseClip) -> NDArray:
    encoder, frames = clip.network.input, np.stack(list(clip.frames()))
    ends = range(encoder.frames, len(frames) + 1, encoder.stride)
    return np.stack(
        [golden.encode_window(frames[end - encoder.frames : end], encoder) for end in ends]
    )
