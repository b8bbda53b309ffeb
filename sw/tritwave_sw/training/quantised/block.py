"""One trainable layer: weights, normalisation, residual and activation quantiser.

Activations are in units of one integer step, in float mode too. The normalisation's gain is
therefore also the learned step size of its channel.
"""

import math
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...ir.graph import Node
from ...ir.quantised import Quantised, StateSpace
from ...ir.registry import get_handler
from ...ir.requantisation import quantise_coefficients
from ...ir.tensors import Tensor as TensorType
from ..weights import MultiBitWeights, Weights
from .cpu_kernels import NormalisedActivation, is_supported
from .kernels import KERNELS, run_recurrence
from .recipe import TaskStage
from .topology import LayerSpec

_MOMENTUM = 0.05
_EPSILON = 1e-2  # of the variance of integer sums
_MAX_QUIET_OFFSET = 0.49  # in steps, so that it rounds to zero
# Of a channel's slope over the layer's median. An almost constant channel has a far larger one,
# which would leave no precision for the other multipliers.
_MAX_SLOPE_RATIO = 16
# An integer state reaches its input, but a float state only approaches it.
_FLOOR_MARGIN = 1 / 64


class QuantisedBlock(nn.Module):
    """A hidden layer has batch normalisation. The last layer has a plain gain and bias."""

    mean: Tensor
    variance: Tensor
    unit: Tensor

    def __init__(self, node: Node, spec: LayerSpec, multiplier_bits: int, is_last: bool) -> None:
        super().__init__()
        assert isinstance(node.operator, Quantised)
        self.node, self.layer, self.spec = node, node.operator, spec
        self.multiplier_bits, self.is_last = multiplier_bits, is_last
        self.stage = TaskStage(1)
        self.kernel = get_handler(KERNELS, self.layer, "training")
        shape, limit = self.layer.weights.shape, spec.weight_limit
        self.weights = Weights(shape) if limit == 1 else MultiBitWeights(shape, limit)
        ones = torch.ones(shape[0])
        self.gain = nn.Parameter(ones * (0.5 if node.residual or is_last else 1))
        self.bias = nn.Parameter(ones * torch.tensor(spec.bias))
        self.log_residual_gain = nn.Parameter(torch.zeros(()))
        unit = torch.tensor(spec.unit) if is_last else _estimate_unit(node.output)
        self.register_buffer("unit", ones * unit, persistent=False)
        self.register_buffer("mean", 0 * ones)
        count = self.layer.count_summed_positions(node.input.shape)
        deviation = 0.7 * limit * _estimate_unit(node.input) * count
        self.register_buffer("variance", ones * deviation**2 * math.prod(shape[1:]))

    def configure(self, stage: TaskStage) -> None:
        self.stage = stage
        self.weights.mode = "float" if stage.weights == "float" else "ternary"

    def forward(self, x: Tensor, residual: Tensor | None, step_count: int) -> Tensor:
        z = self._compute_sums(x, step_count)
        if not self.training and self.stage.is_quantised:
            return self._requantise_exactly(z, residual)
        if self._uses_batch_statistics and not self.spec.quiet and is_supported(z):
            return self._activate_on_cpu(z, residual)
        values = self._normalise(z.reshape(-1, z.shape[-1])).view(z.shape)
        if residual is not None:
            values = values.addcmul(residual, self._compute_residual_slope())
        y = F.hardtanh(values, self.layer.low, self.layer.high)
        if self.stage.activations == "quantised":
            y.detach().round_()  # The gradient passes straight through.
        return y

    @torch.no_grad()
    def fold(self) -> Quantised:
        """Return the integer layer, for the running statistics."""
        slope, offset, mean = (
            each.double().cpu().numpy() for each in (*self._get_affine_terms(), self.mean)
        )
        if not self.is_last:
            slope = np.minimum(slope, _MAX_SLOPE_RATIO * np.median(slope))
        residual_slope = float(self._compute_residual_slope()) if self.node.residual else 0
        coefficients = quantise_coefficients(
            slope, offset, residual_slope, self.multiplier_bits, mean
        )
        weights = self.weights().round().to(torch.int8).cpu().numpy()
        return replace(self.layer, weights=weights, **coefficients._asdict())

    def _compute_sums(self, x: Tensor, step_count: int) -> Tensor:
        weights = self.weights()
        z = self.kernel(x, weights, self.layer, step_count)
        if isinstance(self.layer, StateSpace) and self.stage.is_quantised:
            if self.stage.states == "recurrence":
                z.detach().copy_(run_recurrence(x, weights, self.layer, step_count))
            else:
                z.detach().add_(_FLOOR_MARGIN).floor_()
        return z

    @property
    def _uses_batch_statistics(self) -> bool:
        return self.training and not self.is_last and self.stage.statistics == "batch"

    def _activate_on_cpu(self, z: Tensor, residual: Tensor | None) -> Tensor:
        slope = None if residual is None else self._compute_residual_slope()
        terms = self.gain.abs() * self.unit, self._get_offset(), residual, slope
        limits, rounds = (self.layer.low, self.layer.high), self.stage.activations == "quantised"
        y, mean, variance = NormalisedActivation.apply(z, *terms, limits, _EPSILON, rounds)
        self.mean.lerp_(mean, _MOMENTUM)
        self.variance.lerp_(variance, _MOMENTUM)
        return y

    def _normalise(self, z: Tensor) -> Tensor:
        """`z` is (samples, channels)."""
        if not self._uses_batch_statistics:
            slope, offset = self._get_affine_terms()
            return (offset - slope * self.mean).addcmul(z, slope)
        gain, offset = self.gain.abs() * self.unit, self._get_offset()
        if not self.spec.quiet:
            return F.batch_norm(
                z, self.mean, self.variance, gain, offset, True, _MOMENTUM, _EPSILON
            )
        # Subtracting the mean would move the output for a zero sum.
        mean_square = (z * z).mean(0)
        self.variance.lerp_(mean_square.detach(), _MOMENTUM)
        return offset.addcmul(z, gain * (mean_square + _EPSILON).rsqrt())

    def _get_affine_terms(self) -> tuple[Tensor, Tensor]:
        """Return the slope, and the value where the sum equals `mean`."""
        return self.gain.abs() * self.unit * (self.variance + _EPSILON).rsqrt(), self._get_offset()

    def _get_offset(self) -> Tensor:
        offset = self.bias * self.unit
        if not self.spec.quiet:
            return offset
        clamped = offset.clamp(-_MAX_QUIET_OFFSET if self.layer.low else None, _MAX_QUIET_OFFSET)
        return clamped.detach() + (offset - offset.detach())

    @torch.no_grad()
    def constrain(self) -> None:
        """Project the parameters onto their valid range, after an optimiser step."""
        if self.spec.quiet:
            self.bias.copy_(self._get_offset() / self.unit)
        if self.spec.weight_limit == 1:
            self.weights.clamp_latent(self.stage.latent_limit)

    def _compute_residual_slope(self) -> Tensor:
        assert self.node.residual
        return self.log_residual_gain.exp() * self.unit[0] / _estimate_unit(self.node.residual)

    def _requantise_exactly(self, z: Tensor, residual: Tensor | None) -> Tensor:
        layer = self.fold()
        multiplier, bias = (
            torch.tensor(each, device=z.device) for each in (layer.multiplier, layer.bias)
        )
        values = z.round().long() * multiplier + bias
        if residual is not None:
            values += residual.long() * layer.residual_multiplier
        return (values >> layer.shift).clamp(layer.low, layer.high).to(z.dtype)


def _estimate_unit(tensor: TensorType) -> float:
    """Return the steps in one standard deviation, for a good balance of clipping and rounding."""
    magnitude = max(-tensor.low, tensor.high)
    return magnitude / (1 + 0.75 * math.log(magnitude))
