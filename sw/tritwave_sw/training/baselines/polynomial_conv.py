"""A float, causal convolution over time whose kernel is a learned sum of orthogonal polynomials."""

import math
from collections import deque
from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from .float_network import Family

Mode = Literal["buffer", "recurrent"]
Stepper = Callable[[Tensor], Tensor]
_ALPHAS = {"chebyshev": -0.5, "legendre": 0.0, "jacobi": -0.25}  # Jacobi alpha = beta


def evaluate_polynomials(family: Family, degree: int, x: NDArray) -> NDArray:
    """Degrees 0 to `degree` at `x`, by their three-term recurrence. Each is 1 at x = 1."""
    twice_alpha, values = 2 * _ALPHAS[family], [np.ones_like(x), x]
    for n in range(1, degree):
        next_value = (2 * n + twice_alpha + 1) * x * values[n] - n * values[n - 1]
        values.append(next_value / (n + twice_alpha + 1))
    return np.array(values[: degree + 1])


def integrate_bins(family: Family, degree: int, taps: int) -> NDArray:
    """Each polynomial's integrals over `taps` equal intervals of [-1, 1]: (degree + 1, taps)."""
    nodes, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)  # exact to this degree
    x = (2 * np.arange(taps)[:, None] + 1 + nodes) / taps - 1
    return evaluate_polynomials(family, degree, x) @ weights / taps


class PolynomialConv(nn.Module):
    """The input is (samples, channels, steps, pixels); the output has `taps - 1` fewer steps.

    The parameters do not depend on `taps`, which only sets how the kernel is discretised.
    """

    basis: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        taps: int,
        degree: int = 4,
        family: Family = "jacobi",
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.taps, self.groups = taps, groups
        terms = inputs // groups * (degree + 1)
        self.coefficients = nn.Parameter((torch.rand(outputs, terms) * 2 - 1) / math.sqrt(terms))
        basis = torch.tensor(integrate_bins(family, degree, taps)).float()
        self.register_buffer("basis", basis, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.coefficients.unflatten(1, (-1, len(self.basis))) @ self.basis
        return F.conv2d(x, kernel[..., None], groups=self.groups)

    def create_stepper(self, mode: Mode, hop: int = 1) -> Stepper:
        """A function from a stream's next steps to the outputs that they complete, if any.

        There is one output every `hop` steps. Buffer mode stores `taps - 1` inputs. Recurrent mode
        stores `degree + 1` sums per pending output, which is smaller only for a large `hop`.
        """
        if mode == "buffer":
            return self._create_buffered_stepper(hop)
        return self._create_recurrent_stepper(hop)

    def _create_buffered_stepper(self, hop: int) -> Stepper:
        buffer: list[Tensor] = []
        output_count = 0

        def step(x: Tensor) -> Tensor:
            nonlocal buffer, output_count
            x = torch.cat([*buffer, x], 2)
            count = max(x.shape[2] - self.taps + 1, 0)
            first = -output_count % hop
            buffer, output_count = [x[:, :, count:]], output_count + count
            return self(x)[:, :, first::hop] if count else self._create_empty_output(x)

        return step

    def _create_recurrent_stepper(self, hop: int) -> Stepper:
        sums: deque[Tensor] = deque()  # of the pending outputs, oldest first
        step_index = oldest = 0  # `oldest` is the first step of the oldest pending output

        def step(x: Tensor) -> Tensor:
            nonlocal step_index, oldest
            outputs = [self._create_empty_output(x)]
            for value in x.split(1, 2):
                if not step_index % hop:
                    sums.append(torch.zeros_like(value * self.basis[:, :1]))
                for index, accumulator in enumerate(sums):
                    accumulator += value * self.basis[:, step_index - oldest - index * hop, None]
                step_index += 1
                if step_index - oldest == self.taps:
                    terms = sums.popleft().flatten(1, 2)[:, :, None]
                    mix = self.coefficients[..., None, None]
                    outputs.append(F.conv2d(terms, mix, groups=self.groups))
                    oldest += hop
            return torch.cat(outputs, 2)

        return step

    def _create_empty_output(self, x: Tensor) -> Tensor:
        return x.new_empty(len(x), len(self.coefficients), 0, x.shape[3])
