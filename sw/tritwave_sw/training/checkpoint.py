"""The checkpoint file: the state of a training run, and a description that identifies the run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from ..errors import InputError
from ..ir.schema import decode_keys, drop_nulls, encode_keys, map_keys
from ..support.tensor_file import TensorFormat

CHECKPOINT = "checkpoint.safetensors"
FORMAT = TensorFormat("a checkpoint", "tritwave_training", 1, "torch")
_PROGRESS_KEYS = map_keys("stage", "step", "seconds")


@dataclass(frozen=True)
class Checkpoint:
    stage: int
    step: int  # batches done in that stage
    seconds: float  # spent on training so far
    state: dict[str, Tensor]


def save_checkpoint(checkpoint: Checkpoint, run: dict[str, Any], path: Path) -> None:
    header = {"run": run, **encode_keys(checkpoint, _PROGRESS_KEYS)}
    state = {name: tensor.cpu().contiguous() for name, tensor in checkpoint.state.items()}
    FORMAT.save(path, header, state)


def load_checkpoint(run: dict[str, Any], path: Path) -> Checkpoint:
    """Load a checkpoint, or raise `InputError` if its run description differs from `run`."""
    with FORMAT.open_file(path, drop_nulls) as (header, state):
        saved = header.pop("run")
        for key, value in json.loads(json.dumps(run), object_hook=drop_nulls).items():
            # A checkpoint from an earlier release lacks the newer keys.
            if saved.get(key, value) != value:
                raise InputError(f"the checkpoint's {key} differs: choose another output directory")
        return Checkpoint(state=state, **decode_keys(header, _PROGRESS_KEYS))
