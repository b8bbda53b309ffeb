"""The Muon optimiser for a CPU.

PyTorch's orthogonalises in bfloat16. Where a CPU emulates that type, this takes longer than the
forward and backward passes together.
"""

import math

import torch
from torch import Tensor


class Float32Muon(torch.optim.Muon):
    """The same update and state, for Nesterov momentum and `adjust_lr_fn="match_rms_adamw"`."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for parameter in group["params"]:
            if (gradient := parameter.grad) is None:
                continue
            buffer = self.state[parameter].setdefault("momentum_buffer", torch.zeros_like(gradient))
            buffer.lerp_(gradient, 1 - momentum)
            update = _orthogonalise(gradient.lerp(buffer, momentum), group)
            parameter.mul_(1 - rate * group["weight_decay"])
            parameter.sub_(update, alpha=0.2 * math.sqrt(max(parameter.shape)) * rate)


def _orthogonalise(matrix: Tensor, group: dict) -> Tensor:
    """Move the singular values towards 1 by a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T, group).T
    linear, cubic, quintic = group["ns_coefficients"]
    matrix = matrix / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
