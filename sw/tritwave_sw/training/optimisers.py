"""The optimisers of one stage, and their state in a checkpoint."""

from typing import Literal

import torch
from torch import Tensor, nn

from .muon import Float32Muon

Tensors = dict[str, Tensor]


class Optimisers:
    """Muon or AdamW for the `hidden` weights, and Adam for the model's other parameters."""

    def __init__(
        self,
        model: nn.Module,
        hidden: list[nn.Parameter],
        name: Literal["muon", "adam"],
        decay: float,
    ) -> None:
        others = [p for p in model.parameters() if not any(p is latent for latent in hidden)]
        self._optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(others, fused=True)]
        if hidden and name == "muon":
            # Scaled so that one rate suits both optimisers.
            muon = Float32Muon if hidden[0].is_cpu else torch.optim.Muon
            self._optimisers.append(
                muon(hidden, weight_decay=decay, momentum=0.9, adjust_lr_fn="match_rms_adamw")
            )
        elif hidden:
            self._optimisers.append(torch.optim.AdamW(hidden, weight_decay=decay, fused=True))

    def step(self, rate: float) -> None:
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def get_state(self) -> Tensors:
        """Return the tensors that `restore` loads."""
        return {
            f"optimiser{number}.{index}.{name}": value
            for number, optimiser in enumerate(self._optimisers)
            for index, values in optimiser.state_dict()["state"].items()
            for name, value in values.items()
        }

    def restore(self, state: Tensors) -> None:
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for key, value in select_by_prefix(f"optimiser{number}.", state).items():
                index, name = key.split(".")
                saved["state"].setdefault(int(index), {})[name] = value
            optimiser.load_state_dict(saved)


def select_by_prefix(prefix: str, state: Tensors) -> Tensors:
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}
