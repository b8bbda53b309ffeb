import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from tritwave.flow.asic.technology import load_technology
from tritwave_sw.clip import open_clip
from tritwave_sw.events import Events, Recording
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network


@pytest.fixture(scope="session")
def small_clip():
    """A moving patch of events, and a zero-preserving network for `tiny` with random weights."""
    rng, count = np.random.default_rng(1), 1500

    def draw_weights(*shape):
        return rng.integers(-1, 2, shape, np.int8)

    def make_layer(kind, *shape, **options):
        hi = np.full(shape[0], 2, np.int32)
        return kind(draw_weights(*shape), -hi, hi, **options)

    layers = (
        make_layer(Conv2d, 8, 4, 3, 3, pool=(2, 2)),
        make_layer(Conv2d, 12, 8, 3, 3, pool=(2, 2)),
        make_layer(Conv2d, 16, 12, 3, 3, padding="valid", pool=(2, 2)),
        make_layer(Conv1d, 16, 16, 2),
        Classifier(draw_weights(5, 16, 3)),
    )
    front_end = FrameInput(frames=4, stride=3, width=32, height=32)
    t = np.linspace(0, 1_150_000, count).astype(np.int64)
    x, y = (
        (12 + 10 * np.sin(t / time_scale) + 7 * rng.random(count)).astype(np.uint16)
        for time_scale in (4e4, 9e4)
    )
    events = Events(t, x, y, np.sin(t / 2e4) > 0)
    recording = Recording("a patch", lambda: iter([events]), size=(32, 32))
    return open_clip(recording, Network(front_end, layers, tuple("abcde")))


@pytest.fixture(scope="session")
def asap7_files(data):
    return sorted((data / "asap7").glob("*.lib.gz"))


@pytest.fixture(scope="session")
def asap7(asap7_files):
    return load_technology(liberty=asap7_files)


@pytest.fixture(scope="session")
def sg13g2(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITWAVE_DATA", str(data))
        return load_technology("sg13g2")


@pytest.fixture
def import_example(monkeypatch):
    """Returns a function that makes a board's modules importable. Boards share module names."""
    directories = []

    def select_board(name):
        directories.append(Path(__file__).parents[3] / "examples" / name)
        monkeypatch.syspath_prepend(directories[-1])
        return import_module

    yield select_board
    for directory in directories:
        for path in directory.glob("*.py"):
            sys.modules.pop(path.stem, None)
