"""Overwrite protection for the network and the checkpoint in a training directory.

A checkpoint names its run in its header, so it needs no manifest entry, and TensorBoard gives each
curve file a new name. A network without a manifest entry is accepted, and left untouched, if the
directory's finished checkpoint folds to the same tensors.
"""

from collections.abc import Callable
from pathlib import Path

import filelock
from safetensors import SafetensorError, deserialize

from ..errors import InputError
from ..support.outputs import OutputFiles, read_manifest
from .checkpoint import CHECKPOINT, load_checkpoint
from .stage_loop import StageLoop

NETWORK = "network.safetensors"


def lock_directory(outputs: OutputFiles, network_path: Path) -> filelock.AcquireReturnProxy:
    """Create and lock the directory, or raise `InputError` for a conflict that is already known."""
    checkpoint_path = network_path.with_name(CHECKPOINT)
    for path in (network_path, checkpoint_path):
        outputs.check_location(path)
    if not checkpoint_path.exists() or _is_in_manifest(network_path):
        outputs.check(network_path)
    directory = network_path.parent
    try:
        directory.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(directory / ".lock", blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"{directory}: another training is using it") from None
    except OSError as error:
        raise InputError(f"{directory}: cannot be the output directory: {error.strerror}") from None


def prepare_resume(outputs: OutputFiles, network_path: Path, loop: StageLoop) -> None:
    """Raise `InputError` before training starts, if its results could not be saved.

    With `outputs.force`, delete a checkpoint that is damaged or belongs to another run.
    """
    checkpoint_path, is_finished = network_path.with_name(CHECKPOINT), False
    if checkpoint_path.exists():
        try:
            checkpoint = load_checkpoint(loop.run, checkpoint_path)
            is_finished = (checkpoint.stage + 1, checkpoint.step) == (
                len(loop.steps),
                loop.steps[-1],
            )
        except InputError as error:
            if not outputs.force:
                raise InputError(f"{error}; --force discards it and trains again") from None
            checkpoint_path.unlink()
    if not is_finished:
        outputs.check(network_path)


def save_result(outputs: OutputFiles, network_path: Path, save: Callable[[Path], object]) -> None:
    """Write the network to `network_path` with `save`."""
    with outputs.write(network_path) as temporary_path:
        save(temporary_path)
        is_unlisted = network_path.is_file() and not _is_in_manifest(network_path)
        if is_unlisted and not outputs.force and _has_same_tensors(network_path, temporary_path):
            temporary_path.unlink()


def _is_in_manifest(path: Path) -> bool:
    return path.name in read_manifest(path.parent)


def _has_same_tensors(first: Path, second: Path) -> bool:
    try:
        return dict(deserialize(first.read_bytes())) == dict(deserialize(second.read_bytes()))
    except SafetensorError:
        return False
