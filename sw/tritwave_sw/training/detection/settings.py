"""The `settings` table of a recipe whose `task` is detection."""

from dataclasses import dataclass, field

from ...errors import InputError
from ...ir.detection import Detection
from ...ir.image import PIXEL_LEVELS, ImageInput
from ...network import MAX_THRESHOLD, FrameInput
from ..topology import require_within
from .augment import BoxAugment


@dataclass(frozen=True)
class ImageSettings:
    width: int
    height: int
    channels: int = 1
    levels: int = 41  # the pixels are mapped linearly to this many values from 0

    def __post_init__(self) -> None:
        require_within(self, levels=(2, PIXEL_LEVELS))
        self.build_encoder()

    def build_encoder(self) -> ImageInput:
        table = tuple(pixel * self.levels // PIXEL_LEVELS for pixel in range(PIXEL_LEVELS))
        return ImageInput(self.channels, self.height, self.width, (table,))


@dataclass(frozen=True)
class SimulatedScenes:
    """The scenes that are used if no data is given."""

    scenes: int
    seconds: float = 0.2  # of a training or validation scene
    distractor_scenes: int = 0  # further training scenes, of lamps or hot pixels alone
    validation_scenes: int = 400
    test_scenes: int = 400

    def __post_init__(self) -> None:
        require_within(self, scenes=(1, 10**6), seconds=(0.04, 19), distractor_scenes=(0, 10**6))
        require_within(self, validation_scenes=(0, 10**6), test_scenes=(1, 10**6))


@dataclass(frozen=True)
class DetectionSettings:
    input: FrameInput | None = None
    image: ImageSettings | None = None  # in place of `input`
    classes: tuple[str, ...] | None = None  # by default those of the data
    label_names: tuple[str, ...] | None = None  # of the class indices in the label files
    # A typical width and height by class name, in pixels of the capture grid or the image. The
    # last layer starts from them. The default is a quarter of the grid.
    box_sizes: dict[str, tuple[float, float]] = field(default_factory=dict)
    windows: int = 1  # in an example; only the last has a loss
    box_loss: float = 4  # the weight of the L1 loss
    threshold: float = 0.3
    max_boxes: int = Detection.max_boxes
    min_activity: int = 1  # the engine skips a window of events with less
    held_out: float = 0.2
    augment: BoxAugment = field(default_factory=BoxAugment)
    simulated: SimulatedScenes | None = None

    def __post_init__(self) -> None:
        require_within(self, windows=(1, 255), box_loss=(0, 100), threshold=(1e-3, 0.999))
        require_within(self, min_activity=(1, MAX_THRESHOLD))
        if (self.input is None) == (self.image is None):
            raise InputError("it needs either `input`, for events, or `image`")
        if self.image and (self.augment.needs_events or self.simulated or self.windows > 1):
            raise InputError(
                "`image` takes no `simulated` or `windows`, and only geometric keys in `augment`"
            )
        if self.input and not self.input.needs_polarity and not self.augment.no_polarity:
            raise InputError("`needs_polarity = false` needs `no_polarity` above 0 in `augment`")
        if not all(1 <= side <= 4096 for size in self.box_sizes.values() for side in size):
            raise InputError("the values of `box_sizes` must be from 1 to 4096")
