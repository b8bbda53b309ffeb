"""The float baseline: the small DS-CNN of "Hello Edge" (Zhang et al.), on one-second clips."""

from torch import Tensor, nn

from ..quantised.staged import StagedModel
from .settings import BaselineSettings


class _Pointwise(nn.Linear):
    """A 1 x 1 convolution whose weights are a matrix, which Muon needs."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class SeparableCnn(StagedModel):
    def __init__(self, settings: BaselineSettings, class_count: int) -> None:
        super().__init__()
        width = settings.channels
        convolutions: list[nn.Module] = [nn.Conv2d(1, width, (10, 4), 2, (4, 1), bias=False)]
        for _ in range(settings.blocks):
            convolutions.append(nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False))
            convolutions.append(_Pointwise(width, width, bias=False))
        self.input_norm = nn.BatchNorm1d(settings.coefficients)
        self.layers = nn.Sequential(
            *(
                nn.Sequential(each, nn.BatchNorm2d(width), nn.ReLU(inplace=True))
                for each in convolutions
            )
        )
        self.classifier = nn.Linear(width, class_count)

    @property
    def hidden(self) -> list[nn.Parameter]:
        layers = (each for each in self.layers.modules() if isinstance(each, _Pointwise))
        return [layer.get_parameter("weight") for layer in layers]

    def forward(self, x: Tensor) -> Tensor:
        """Return (batch, classes) for `x` of (batch, frames, coefficients)."""
        images = self.input_norm(x.mT).mT.contiguous()[..., None].movedim(-1, 1)
        return self.classifier(self.layers(images).mean((2, 3)))
