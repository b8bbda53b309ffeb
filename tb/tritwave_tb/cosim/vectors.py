"""Test vectors: the files that specify one clip's stimulus. They contain no expected value."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tritwave_sw.clip import BaseClip
from tritwave_sw.ir.serialisation import decode_input, encode_input

from .options import DriveOptions
from .tables import create_scoreboard, create_source

if TYPE_CHECKING:  # the simulator's process does not use the compiler
    from tritwave_hw.compiler import Program


@dataclass(frozen=True)
class VectorHeader:
    """The parameters that the testbench needs to drive a clip and read the results."""

    options: DriveOptions
    encoder: Any  # the network's input
    is_quantised: bool
    step_count: int
    layer_count: int
    worst_cycles: int
    driver_name: str
    driver_settings: dict[str, Any]
    monitor_name: str
    monitor_settings: dict[str, Any]


def write_vector(directory: Path, clip: BaseClip, program: Program, options: DriveOptions) -> None:
    """Create `directory`, and write the header, the program's image and the stimulus into it."""
    network = clip.network
    source, scoreboard = create_source(network), create_scoreboard(network)
    source.validate_options(options, clip, program.config)
    directory.mkdir()
    header = VectorHeader(
        options=options,
        encoder=network.input,
        is_quantised=network.graph.is_quantised,
        step_count=network.steps,
        layer_count=len(program.schedules),
        worst_cycles=program.worst_cycles,
        driver_name=source.driver_name,
        driver_settings=source.write_stimulus(directory, clip, options),
        monitor_name=scoreboard.monitor_name,
        monitor_settings=scoreboard.get_settings(network),
    )
    table = asdict(header) | {"encoder": encode_input(header.encoder)}
    (directory / "header.json").write_text(json.dumps(table))
    np.save(directory / "image.npy", program.image)


def read_header(directory: Path) -> VectorHeader:
    table = json.loads((directory / "header.json").read_text())
    table["options"] = DriveOptions(**table["options"])
    table["encoder"] = decode_input(table["encoder"])
    return VectorHeader(**table)


def read_image(directory: Path) -> list[int]:
    return np.load(directory / "image.npy").tolist()
