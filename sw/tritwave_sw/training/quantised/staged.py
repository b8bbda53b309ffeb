"""The base class of the models that a task can train."""

import torch
from torch import nn

from .recipe import TaskStage


class StagedModel(nn.Module):
    """A float baseline subclasses it, and needs only `forward`."""

    stage = TaskStage(1)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def hidden(self) -> list[nn.Parameter]:
        """The weights for the stage's `optimiser` and `decay`. Muon takes only matrices."""
        return [parameter for parameter in self.parameters() if parameter.ndim > 1]

    def configure(self, stage: TaskStage) -> None:
        self.stage = stage

    def constrain(self) -> None:
        """Project the parameters onto their valid range, after an optimiser step."""
