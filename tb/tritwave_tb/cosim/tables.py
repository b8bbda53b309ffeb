"""The testbench's sources and heads. A class is imported only if a network uses it."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import Network

from .heads.interface import Scoreboard
from .sources.interface import Source

type Table = Mapping[str, Callable[[Network], bool]]

# A key is MODULE:CLASS in `sources` or `heads`. The first entry that accepts the network applies.
SOURCES: Table = {
    "audio:AudioSource": lambda network: isinstance(network.input, AudioInput),
    "images:ImageSource": lambda network: isinstance(network.input, ImageInput),
    "events:EventSource": lambda network: True,
}
HEADS: Table = {
    "denoising:DenoisingScoreboard": lambda network: isinstance(network.task, Denoising),
    "detection:DetectionScoreboard": lambda network: isinstance(network.task, Detection),
    "maps:MapScoreboard": lambda network: "map" in network.graph.outputs,
    "classification:ClassScoreboard": lambda network: True,
}


def create_source(network: Network) -> Source:
    return _select_class("sources", SOURCES, network)()


def create_scoreboard(network: Network) -> Scoreboard:
    return _select_class("heads", HEADS, network)()


def _select_class(package: str, table: Table, network: Network) -> Any:
    name = next(name for name, accepts in table.items() if accepts(network))
    return resolve_name(f"{__package__}.{package}.{name}")
