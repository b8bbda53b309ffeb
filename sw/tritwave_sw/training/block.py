"""The trainable form of one thresholded layer, and its fold to integers."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..network import Thresholded
from .operators import get_kernel
from .weights import Weights

EPSILON = 1e-5
_MOMENTUM = 0.05
_QUIET_OFFSET = 0.49  # below one half, in bfloat16 too


class Block(nn.Module):
    """Convolution, batch norm, pooling, activation, with the geometry of `layer`.

    The sign of gamma is moved into the weights. The remaining normalisation is non-decreasing, so
    it commutes with pooling and is applied to the pooled sums, whose statistics it uses.
    A block of a zero-preserving (`quiet`) layer stays so: it subtracts no mean, and its offset is
    bounded. For a `TemporalConv`, the input is (samples, channels, windows, pixels).
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, layer: Thresholded) -> None:
        super().__init__()
        self.layer, self.quiet = layer, layer.quiet
        self._kernel = get_kernel(layer)
        self.ternary = True  # else the activation is hardtanh
        self.fixed_statistics = False
        self.dead_zone = 0  # in a zero-preserving block, sums up to this magnitude give zero
        channels = len(layer.weights)
        self.weights = Weights(layer.weights.shape)
        self.gamma = nn.Parameter(torch.full([channels], 0.7))
        self.beta = nn.Parameter(torch.zeros(channels))
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        sums = self._compute_sums(x, self._get_signed_weights().to(x.dtype))
        if not self.training:
            return self._activate(sums.double(), self.mean, self.variance).to(x.dtype)
        if self.fixed_statistics:
            return self._activate(sums, self.mean, self.variance)
        mean, variance = self._compute_statistics(sums)
        self.mean.lerp_(mean.detach(), _MOMENTUM)
        self.variance.lerp_(variance.detach(), _MOMENTUM)
        return self._activate(sums, mean, variance)

    @torch.no_grad()
    def constrain(self) -> None:
        """Clamp the scale and the offset of a zero-preserving block. Call it after each update."""
        if self.quiet and self.dead_zone:
            max_gamma = _QUIET_OFFSET * (self.variance + EPSILON).sqrt() / self.dead_zone
            self.gamma.clamp_(-max_gamma, max_gamma)
            max_beta = _QUIET_OFFSET * (1 - self.gamma.abs() / max_gamma)
            self.beta.clamp_(-max_beta, max_beta)
        elif self.quiet:
            self.beta.clamp_(-_QUIET_OFFSET, _QUIET_OFFSET)

    @torch.no_grad()
    def fold(self) -> Thresholded:
        """Return the integer layer whose output equals this block's for every input."""
        weights = self._get_signed_weights()
        if not (self.ternary and torch.equal(weights, weights.sign())):
            raise ValueError("only a block with ternary weights and activations can be folded")
        bound = weights.flatten(1).count_nonzero(1) * self.layer.summed_positions

        # A binary search on the activation, unlike its inverse, has no rounding error and no
        # special case for gamma = 0. Row 0 finds the lowest sum that gives 0 or +1, row 1 only +1.
        targets = torch.tensor([[0], [1]], device=bound.device)
        low, high = (-bound).repeat(2, 1), (bound + 1).repeat(2, 1)
        while (low < high).any():
            middle = (low + high) // 2
            reached = self._activate(middle.double(), self.mean, self.variance) >= targets
            low = torch.where(reached, low, (middle + 1).minimum(high))
            high = torch.where(reached, middle, high)
        lo, hi = low.cpu().numpy().astype(np.int32)
        return replace(self.layer, weights=weights.cpu().numpy().astype(np.int8), lo=lo, hi=hi)

    @torch.no_grad()
    def adopt(self, x: Tensor) -> None:
        """Load the weights and thresholds of `layer`: the inverse of `fold`.

        The norm takes the statistics of the batch `x`, so that the first update keeps the outputs.
        """
        self.weights.adopt(self.layer.weights)
        self.gamma.fill_(1)
        mean, variance = self._compute_statistics(self._compute_sums(x, self.weights()))
        lo, hi = (torch.tensor(values).double() for values in (self.layer.lo, self.layer.hi))
        width, centre = (hi - lo).clamp(min=0.5), (lo + hi - 1) / 2
        self.mean.copy_(mean)
        self.variance.copy_(variance.clamp(min=1))
        self.gamma.copy_((self.variance + EPSILON).sqrt() / width)
        self.beta.copy_((self.mean - centre) / width)

    def _compute_statistics(self, sums: Tensor) -> tuple[Tensor, Tensor]:
        values = sums.movedim(1, -1).reshape(-1, sums.shape[1])
        if self.quiet:
            return torch.zeros_like(self.mean), values.square().mean(0).float()
        mean = values.mean(0, dtype=torch.float32)
        return mean, (values - mean.to(values.dtype)).square().mean(0).float()

    def _get_signed_weights(self) -> Tensor:
        weights = self.weights()
        return weights * _reshape_per_channel(torch.where(self.gamma < 0, -1, 1), weights.ndim - 1)

    def _compute_sums(self, x: Tensor, weights: Tensor) -> Tensor:
        return self._kernel(x, weights, self.layer)

    def _activate(self, sums: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        precise_dtype = torch.promote_types(sums.dtype, torch.float32)
        scale = self.gamma.abs().to(precise_dtype) / (variance.to(precise_dtype) + EPSILON).sqrt()
        offset = self.beta - mean * scale
        scale, offset = (
            _reshape_per_channel(v.to(sums.dtype), sums.ndim - 2) for v in (scale, offset)
        )
        y = F.hardtanh(sums * scale + offset)
        if self.ternary:
            # Straight-through estimator: autograd does not record the rounding.
            y.detach().add_(0.5).floor_()
        return y


def _reshape_per_channel(values: Tensor, axes_after: int) -> Tensor:
    return values.view(-1, *[1] * axes_after)
