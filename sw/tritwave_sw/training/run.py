"""One complete training run: from a plan to a folded network in a directory."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..datasets import Grids, LabelledClip, find_class_index, load_cached_grids
from ..datasets.event_cache import CachedEvents, load_cached_events
from ..errors import InputError
from ..frames.counts import Binned
from ..frames.views import ViewOptions
from ..ir.schema import encode_nested
from ..network import Network
from ..network_file import save_network
from ..reference.golden import limit_blas_threads
from ..support.outputs import OutputFiles
from .baselines.float_model import FloatModel, save_float
from .baselines.float_network import FloatNetwork
from .batches import Batches, Clips
from .loop import Loop
from .model import Model
from .plan import Plan
from .run_directory import NETWORK, lock_directory, prepare_resume, save_result
from .schemas import KEY_TABLES
from .splicing import splice_clips
from .stage_loop import check_seed

_ADOPT_BATCH = 64
_BACKGROUND_SHARE = 0.4
WarningHandler = Callable[[str], None]


@dataclass(frozen=True)
class Trained:
    network: Network | FloatModel
    path: Path
    seconds: float  # of training alone, summed over resumed runs


def train(
    plan: Plan,
    output_directory: Path,
    seed: int = 0,
    view: ViewOptions | None = None,
    warn: WarningHandler = warnings.warn,
    outputs: OutputFiles | None = None,
) -> Trained:
    """Train, or resume from the checkpoint in `output_directory`. `warn` gets each warning."""
    check_seed(seed)
    outputs = outputs or OutputFiles("train")
    with lock_directory(outputs, output_directory / NETWORK):
        clips, test = (
            _load_frames(plan, part, view, warn) for part in (plan.data.train, plan.data.test)
        )
        clips = [*clips, *_load_frames(plan, plan.background + plan.replay, None, warn)]
        _check_classes_have_clips(plan.network, clips)
        transfer_clips = _load_transfer_clips(plan, clips, seed)
        torch.manual_seed(seed)
        network = plan.network
        model = (
            Model(network, plan.recipe.transfer, plan.recipe.predicts_motion)
            if isinstance(network, Network)
            else FloatModel(network)
        )
        if plan.init and isinstance(model, Model):
            batches = Batches(clips, plan.network.input, plan.network.steps, _ADOPT_BATCH, (seed,))
            model.adopt(plan.init, batches.unfold_windows(batches[0][0]).float())
        run = _describe_run(plan, clips, seed, view)
        weights = _weigh_clips(plan, clips)
        loop = Loop(
            plan.recipe, model, clips, test, seed, output_directory, run, weights, transfer_clips
        )
        for note in loop.augmenter.notes:
            warn(note)
        prepare_resume(outputs, output_directory / NETWORK, loop)
        with limit_blas_threads():  # NumPy's own threads would only compete with torch's
            loop.finish()
        if isinstance(model, FloatModel):
            save_result(outputs, output_directory / NETWORK, partial(save_float, model))
            return Trained(model, output_directory / NETWORK, loop.seconds)
        network = model.fold()
        save_result(outputs, output_directory / NETWORK, partial(save_network, network))
    return Trained(network, output_directory / NETWORK, loop.seconds)


def _load_frames(
    plan: Plan, clips: Sequence[LabelledClip], view: ViewOptions | None, warn: WarningHandler
) -> Clips:
    network = plan.network
    usable, short_names = [], []
    for clip, grids in zip(clips, _load_cached(plan, clips, view), strict=True):
        if network.input.needs_polarity and not grids.has_polarity:
            raise InputError(
                f"{clip.name}: it has no polarity, so the recipe needs `needs_polarity = false` "
                "under `[input]`"
            )
        if len(grids) < network.span:
            short_names.append(clip.name)
        else:
            usable.append((grids, find_class_index(network.classes, clip)))
    if short_names and usable:
        warn(
            f"clips left out, with under {network.span} frames: {len(short_names)}, "
            f"as {short_names[0]}"
        )
    return usable


def _load_cached(
    plan: Plan, clips: Sequence[LabelledClip], view: ViewOptions | None
) -> Sequence[Grids | CachedEvents]:
    encoder = plan.network.input
    return (load_cached_events if encoder.has_time_bins else load_cached_grids)(
        clips, encoder, view
    )


def _load_transfer_clips(plan: Plan, data_clips: Clips, seed: int) -> Clips:
    """Return the clips of the training-only classes, whose labels follow the network's."""
    network = plan.network
    labels = [i for i, clips in enumerate(plan.motions, len(network.classes)) for _ in clips]
    framed = _load_cached(plan, [clip for clips in plan.motions for clip in clips], None)
    usable = [pair for pair in zip(framed, labels, strict=True) if len(pair[0]) >= network.span]
    if labels and not usable:
        raise InputError(
            f"`transfer.seconds` is too short for the {network.span} frames that one inference "
            f"needs at {network.input.fps} fps"
        )
    if not (settings := plan.recipe.transfer) or not settings.splices:
        return usable
    background = network.rejection.background if isinstance(network, Network) else None
    sources = [clip for clip in data_clips if network.classes[clip[1]] != background]
    first_label = len(network.classes) + settings.motions
    return [*usable, *splice_clips(sources, settings.clips, first_label, seed)]


def _weigh_clips(plan: Plan, clips: Clips) -> NDArray[np.float64] | None:
    """Return each clip's sampling probability, which fixes the share of simulated background.

    With replayed clips, which would outnumber the data, the other classes have equal shares.
    """
    if not (plan.background or plan.replay):
        return None
    labels = np.array([label for _, label in clips])
    weights = 1 / np.bincount(labels)[labels] if plan.replay else np.ones(len(labels))
    if not plan.background:
        return weights / weights.sum()
    background = labels == plan.network.classes.index(plan.background[0].label)
    share = plan.recipe.background_share or _BACKGROUND_SHARE
    return np.where(
        background, share / background.sum(), (1 - share) * weights / weights[~background].sum()
    )


def _check_classes_have_clips(network: Network | FloatNetwork, clips: Clips) -> None:
    present = {label for _, label in clips}
    for label, name in enumerate(network.classes):
        if label not in present:
            raise InputError(
                f"class `{name}` has no clip to train on with the {network.span} frames that one "
                f"inference needs at {network.input.fps} fps"
            )


def _describe_run(plan: Plan, clips: Clips, seed: int, view: ViewOptions | None) -> dict[str, Any]:
    """Return what must be equal for a run to resume. It has no paths, since data may move."""
    data, content, init = hashlib.sha256(), hashlib.sha256(), hashlib.sha256()
    for grids, label in clips:
        content.update(grids.path.read_bytes())
        first = grids[0:1]
        start = first.pixel if isinstance(first, Binned) else first
        data.update(f"{label} {len(grids)}".encode() + start.tobytes())
    for layer in plan.init.layers if plan.init else ():
        init.update(layer.weights.tobytes())
    return {
        "recipe": encode_nested(plan.recipe, KEY_TABLES),
        "seed": seed,
        "view": encode_nested(view or ViewOptions(), KEY_TABLES),
        "data": [plan.network.classes, data.hexdigest()],
        "data content": content.hexdigest(),
        "initial network": init.hexdigest(),
    }
