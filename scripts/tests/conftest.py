from pathlib import Path

import numpy as np
import pytest

from tritwave_sw.network import Classifier, FrameInput, Network, Rejection
from tritwave_sw.network_file import save_network


@pytest.fixture
def write_bars(tmp_path, monkeypatch):
    """Writes the data set `bars` in a temporary directory: a bar that step_count left or right."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path / "cache"))

    def write(step_count, step_us):
        for name, step in (("leftwards", -1), ("rightwards", 1)):
            Path("bars", name).mkdir(parents=True)
            for start in range(4):
                rows = (
                    f"{index * step_us},{(start + step * index) % 8},{y},1\n"
                    for index in range(step_count)
                    for y in range(8)
                )
                Path("bars", name, f"{start}.csv").write_text("t,x,y,p\n" + "".join(rows))

    return write


@pytest.fixture
def pixel_run(tmp_path):
    """Arguments for a recording and a network in which a class's score is one pixel.

    Its windows are: `right` 4 times, empty 3 times, `background` twice, and `right` 3 times.
    """
    encoder = FrameInput(10, frames=1, stride=1, width=3, height=1, downsample=False)
    classifier = Classifier(np.eye(3, dtype=np.int8).reshape(3, 1, 1, 3))
    rejection = Rejection("background", skip_idle=True, votes=3)
    network = Network(encoder, (classifier,), ("left", "right", "background"), rejection=rejection)
    save_network(network, network_path := tmp_path / "pixels.safetensors")
    rows = (f"{frame * 100_000},{x},0,1\n" for frame, x in enumerate("1111...221110") if x != ".")
    (recording := tmp_path / "pixels.csv").write_text("t,x,y,p\n" + "".join(rows))
    return [str(recording), "--network", str(network_path), "--sensor=3x1", "--time-unit=us"]
