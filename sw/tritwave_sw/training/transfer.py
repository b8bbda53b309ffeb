"""The training-only classes that make an embedding transfer to classes that are learned later."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ir.prototypes import FRACTION_BITS, MAX_OFFSET, Learning
from ..network import Network
from .recipe import Transfer

_MEAN_UPDATE_RATE = 0.25  # so that a running mean is about as noisy as one of a few examples


class TransferHead(nn.Module):
    """Scores each training-only class as the core scores a learned one, in two ways.

    Row 0 uses the running mean of the class's embeddings, and its offset is the folded one. Row 1
    uses a trained proxy, which separates the classes sooner.
    """

    means: Tensor

    def __init__(self, network: Network, settings: Transfer, feature_count: int) -> None:
        """`feature_count` is the size of one window's last feature map."""
        super().__init__()
        channel_count, self._position_count = network.embedding_shape
        self._first_label, self._settings = len(network.classes), settings
        self._gain = 1 << FRACTION_BITS - settings.shift
        self._offset_unit = channel_count * self._position_count
        class_count = settings.count_classes(network)
        # Added to the logits, so that the offset is trained for classes of equal frequency.
        self.log_prior = math.log(
            settings.share / class_count / ((1 - settings.share) / self._first_label)
        )
        self.offsets = nn.Parameter(torch.full([2, 1, 1], 0.4 * self._gain))
        self.proxies = nn.Parameter(0.1 * torch.randn(class_count, channel_count))
        self.register_buffer("means", torch.zeros(class_count, channel_count))
        self.window_classifier = nn.Linear(feature_count, class_count)

    def forward(self, embeddings: Tensor) -> Tensor:
        """Return scores shaped (2, rows, classes) for embeddings shaped (rows, channels)."""
        prototypes = torch.stack([self.means, self.proxies * self._position_count])
        distances = torch.cdist(embeddings[None], prototypes, p=1)
        return self.offsets * self._offset_unit - self._gain * distances

    @torch.no_grad()
    def update_means(self, embeddings: Tensor, labels: Tensor) -> None:
        indices = torch.arange(len(self.means), device=labels.device) + self._first_label
        membership = F.normalize((indices[:, None] == labels).float(), p=1, dim=1)
        rates = _MEAN_UPDATE_RATE * membership.sum(1, keepdim=True)
        self.means.lerp_(membership @ embeddings, rates)

    def fold(self) -> Learning:
        offset = round(self.offsets[0].item() * self._offset_unit) + self._settings.offset_bias
        return Learning(min(max(offset, 0), MAX_OFFSET), self._settings.shift)
