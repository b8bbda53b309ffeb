"""The tables of front ends and heads, from which a `Config` selects one of each."""

from ..config import Config
from ..target.registers import get_head_name
from .frontends.audio.front_end import AudioFrontEnd
from .frontends.events import EventFrontEnd
from .frontends.image import ImageFrontEnd
from .frontends.interface import FrontEnd
from .heads.classification import ClassificationHead
from .heads.detection.head import DetectionHead
from .heads.interface import Head
from .heads.output_map import MapHead
from .heads.prototypes.head import PrototypeHead
from .heads.synthesis.head import SynthesisHead

FRONT_ENDS: dict[str, type[FrontEnd]] = {  # by `Config.frontend`
    "events": EventFrontEnd,
    "audio": AudioFrontEnd,
    "image": ImageFrontEnd,
}

HEADS: dict[str, type[Head]] = {  # by `get_head_name`
    "classification": ClassificationHead,
    "prototypes": PrototypeHead,
    "synthesis": SynthesisHead,
    "map": MapHead,
    "detection": DetectionHead,
}


def get_frontend_class(config: Config) -> type[FrontEnd]:
    """Return the front end of a core with `config`."""
    return FRONT_ENDS[config.frontend]


def get_head_class(config: Config) -> type[Head]:
    """Return the output head of a core with `config`."""
    return HEADS[get_head_name(config)]
