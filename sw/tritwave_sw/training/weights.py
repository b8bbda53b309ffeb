"""Trainable weights with ternary or multi-bit quantisation."""

import math

import torch
from torch import Tensor, nn

from ..network import Shape, Trits
from .recipe import WeightMode

# A step of 1.4 times the mean magnitude zeroes the weights below 0.7 times it, as in TWN.
_STEP = 1.4
_ADOPTED_SIZE = 0.1  # the typical magnitude of trained latent weights


class Weights(nn.Module):
    """One layer's weights, in units of a trit, so that a change of mode keeps the sums' scale."""

    step: Tensor
    frozen: Tensor
    frozen_trits: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.mode: WeightMode = "ternary"
        fan_in = math.prod(shape[1:])
        # A matrix, as Muon requires.
        self.latent = nn.Parameter((torch.rand(shape[0], fan_in) * 2 - 1) / math.sqrt(fan_in))
        self.log_scale = nn.Parameter(torch.zeros(shape[0], 1))
        self.register_buffer("step", torch.ones(shape[0], 1))
        self.register_buffer("frozen", torch.zeros_like(self.latent, dtype=torch.bool))
        self.register_buffer("frozen_trits", torch.zeros_like(self.latent))

    def forward(self) -> Tensor:
        if self.mode == "inq":
            units = torch.where(self.frozen, self.frozen_trits, self.latent / self.step)
        elif self.mode == "learned":
            units = (self.latent / (self._compute_step() * self.log_scale.exp())).clamp(-1, 1)
        else:
            units = self.latent / self._compute_step()
        if self.mode in ("ternary", "learned"):
            units = _round_to_trits(units.detach()) + (units - units.detach())
        return units.view(self.shape)

    @torch.no_grad()
    def freeze(self, share: float) -> None:
        """INQ: quantise and freeze the largest weights, until `share` of all are frozen."""
        freeze_count = round(share * self.frozen.numel()) - int(self.frozen.sum())
        if freeze_count <= 0:
            return
        units = (self.latent / self.step).flatten()
        indices = units.abs().masked_fill(self.frozen.flatten(), -1).topk(freeze_count).indices
        self.frozen.view(-1)[indices] = True
        self.frozen_trits.view(-1)[indices] = _round_to_trits(units[indices])

    @torch.no_grad()
    def begin_inq(self) -> None:
        """Unfreeze every weight, and select the scale with the least squared error."""
        base_step = self._compute_step()
        sizes = (self.latent / base_step).abs().flatten().sort(descending=True).values
        sums = sizes.cumsum(0)
        counts = torch.arange(1, len(sums) + 1, device=sums.device)
        self.step.copy_(base_step * (sums / counts)[(sums**2 / counts).argmax()])
        self.frozen.zero_()

    @torch.no_grad()
    def adopt(self, trits: Trits, rows: slice | list[int] = slice(None)) -> None:
        self.latent[rows] = torch.tensor(trits).flatten(1).to(self.latent) * _ADOPTED_SIZE

    @torch.no_grad()
    def clamp_latent(self, limit: float) -> None:
        """Clamp each channel's latent weights to `limit` times their mean magnitude.

        Otherwise a few grow without bound, which raises the step and rounds most others to zero.
        """
        bound = limit * self.latent.abs().mean(1, keepdim=True)
        self.latent.clamp_(-bound, bound)

    def _compute_step(self) -> Tensor:
        return _STEP * self.latent.abs().mean(1, keepdim=True) + 1e-12


class MultiBitWeights(Weights):
    """Integer weights. Each channel's largest magnitude is `limit`, in float mode too."""

    def __init__(self, shape: Shape, limit: int) -> None:
        super().__init__(shape)
        self.limit = limit

    def forward(self) -> Tensor:
        units = self.latent * (self.limit / (self.latent.abs().amax(1, keepdim=True) + 1e-12))
        if self.mode != "float":
            units = units.detach().round() + (units - units.detach())
        return units.view(self.shape)


def _round_to_trits(units: Tensor) -> Tensor:
    return units.round().clamp(-1, 1)
