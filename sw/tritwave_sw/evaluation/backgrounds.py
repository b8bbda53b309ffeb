"""Simulated negatives with a given total duration."""

from collections.abc import Sequence
from dataclasses import replace

from ..datasets import LabelledClip, list_simulated_backgrounds
from ..events.simulator import BACKGROUND_SCENES
from ..ir.validation import require
from ..network import BACKGROUND, Network
from ..support.settings import format_suggestion
from .inference import Streaming

CLIP_SECONDS = 10
MAX_MINUTES = 10_000


def simulate_background_clips(
    network: Network | Streaming, minutes: float, scenes: Sequence[str] | None = None
) -> list[LabelledClip]:
    """Return unseen clips, labelled `background/SCENE`, with `minutes` shared among `scenes`.

    Each clip is longer than its share by the network's warm-up, which is not observed.
    """
    message = f"--simulated-background must be above 0 and at most {MAX_MINUTES}, not {minutes:g}"
    require(0 < minutes <= MAX_MINUTES, message)
    scenes = list(dict.fromkeys(scenes or BACKGROUND_SCENES))
    for scene in scenes:
        message = (
            f"--scenes: there is no scene `{scene}`: {format_suggestion(scene, BACKGROUND_SCENES)}"
        )
        require(scene in BACKGROUND_SCENES, message)
    scene_seconds = 60 * minutes / len(scenes)
    clip_count = max(round(scene_seconds / CLIP_SECONDS), 1)
    # The last frame of a recording never ends, so there is one more.
    seconds = scene_seconds / clip_count + (network.span + 1) / network.input.fps
    return [
        replace(clip, label=f"{BACKGROUND}/{scene}")
        for scene in scenes
        for clip in list_simulated_backgrounds(clip_count, seconds, scenes=(scene,))
    ]
