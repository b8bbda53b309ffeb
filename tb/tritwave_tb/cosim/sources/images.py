"""The stimulus of an image front end: frames of 8-bit pixels."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tritwave_hw.config import Config
from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import InputError
from tritwave_sw.ir.image import Pixels

from ..options import DriveOptions
from .interface import Source


class ImageSource(Source):
    driver_name = "image_driver:ImageDriver"

    def validate_options(self, options: DriveOptions, clip: BaseClip, config: Config) -> None:
        if options.port not in (ports := (*config.ports, "host")):
            raise InputError(f"frames need --port {' or '.join(ports)}, not {options.port}")
        if options.uses_timer:
            raise InputError("the image front end has no frame timer")

    def write_stimulus(
        self, directory: Path, clip: BaseClip, options: DriveOptions
    ) -> dict[str, Any]:
        with (directory / "stimulus").open("wb") as file:
            for frame in clip.frames():
                np.save(file, frame)
        return {}

    def get_expected_counts(self, clip: BaseClip, counts: Mapping[str, Any]) -> dict[str, int]:
        return {"events": counts["sent"], "lost": 0}


def read_frames(directory: Path) -> Iterator[Pixels]:
    with (directory / "stimulus").open("rb") as file:
        while file.peek(1):
            yield np.load(file)
