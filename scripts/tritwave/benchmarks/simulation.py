"""The time and memory of the commands, each run as a subprocess."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tritwave_sw.datasets import open_example_recordings
from tritwave_sw.events.stream import Events
from tritwave_sw.events.writers import to_structured_array
from tritwave_tb.simulators.toolchain import get_verilator_toolchain

from .core import NANO_NETWORK
from .meter import measure_command

_NANO_OPTIONS = f"--config nano --network {NANO_NETWORK}"


def measure_commands() -> Iterator[dict[str, object]]:
    """The first `sim` has an empty build cache. `long.npy` repeats the example ten times."""
    events = Events.join(open_example_recordings()[0][0].chunks())
    clip_us = int(events.t[-1] - events.t[0]) + 1
    repeated = Events.join(replace(events, t=events.t + k * clip_us) for k in range(10))
    with TemporaryDirectory() as name:
        directory = Path(name)
        np.save(directory / "clip.npy", to_structured_array(events))
        np.save(directory / "long.npy", to_structured_array(repeated))
        if prefix := get_verilator_toolchain().prefix:
            (directory / prefix.name).symlink_to(prefix)
        for label, command, duration_us in (
            ("sim, with the build", "sim clip.npy", clip_us),
            ("sim", "sim clip.npy", clip_us),
            ("sim, ten times as long", "sim long.npy", 10 * clip_us),
            ("sim --port dvs128", "sim clip.npy --port dvs128", clip_us),
            ("sim --config nano, with the build", f"sim clip.npy {_NANO_OPTIONS}", clip_us),
            ("sim --config nano", f"sim clip.npy {_NANO_OPTIONS}", clip_us),
            ("classify", "classify clip.npy", clip_us),
            ("classify, ten times as long", "classify long.npy", 10 * clip_us),
            ("generate", "generate --out verilog", 0),
            ("--help", "--help", 0),
        ):
            metrics = measure_command(command, directory, TRITWAVE_CACHE=name)
            yield {"command": label, "recording_s": duration_us / 1e6, **metrics}
