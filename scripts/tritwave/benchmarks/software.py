"""The speed of reading, of framing and of the golden model.

Each speed is the best of a few runs, in CPU time, on generated events.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from faery.extension import aedat, dat, evt

from tritwave_sw.events import Recording, read_recording
from tritwave_sw.events.stream import CHUNK
from tritwave_sw.events.writers import WRITERS, generate_random_events
from tritwave_sw.frames.builder import View, build_frames
from tritwave_sw.network import FrameInput, Network
from tritwave_sw.reference import golden

_RUN_COUNT = 5
# The baseline: each library's own call that decodes t, x, y and polarity, without validation.
_LIBRARIES: dict[str, Callable[[Path], Iterable[object]]] = {
    ".aedat4": aedat.Decoder,
    ".raw": lambda path: evt.Decoder(path, None, None),
    ".dat": lambda path: dat.Decoder(path, None, None),
    ".npy": lambda path: map(np.copy, map(np.load(path).__getitem__, "txyp")),
    ".npz": lambda path: np.load(path).values(),
    ".csv": lambda path: np.loadtxt(path, np.int64, delimiter=",", skiprows=1).T,
}


def measure_readers(event_count: int = 2_000_000) -> dict[str, dict[str, float]]:
    """Return each format's `events_per_s`, and `library_ratio` where faery or NumPy can read it."""
    generated = generate_random_events(event_count, event_count / 1e6, side=34)
    with TemporaryDirectory() as directory:
        paths = [Path(directory, name) for name in WRITERS]
        for path in paths:
            WRITERS[path.name](path, generated)
        return {path.stem: _measure_reader(path, event_count) for path in paths}


def _measure_reader(path: Path, event_count: int) -> dict[str, float]:
    seconds = measure_cpu_seconds(lambda: read_recording(path).chunks())
    metrics = {"events_per_s": event_count / seconds}
    if path.suffix in _LIBRARIES and path.stem != "evt21":  # faery does not decode EVT 2.1
        metrics["library_ratio"] = seconds / measure_cpu_seconds(
            lambda: _LIBRARIES[path.suffix](path)
        )
    return metrics


def measure_framing(event_count: int = 2_000_000, sensor_events_per_s: int = 100_000) -> float:
    """Return events per second, from memory to the paper's frames."""
    generated = generate_random_events(event_count, event_count / sensor_events_per_s)
    chunks = [generated[start : start + CHUNK] for start in range(0, event_count, CHUNK)]
    recording = Recording("generated", lambda: iter(chunks))
    return event_count / measure_cpu_seconds(
        lambda: build_frames(recording, FrameInput(), View(128, 128))
    )


def measure_golden_model(network: Network, inferences: int = 100) -> float:
    """Return inferences per second on one core, from dense frames."""
    count = network.span + (inferences - 1) * network.input.stride
    frames = np.random.default_rng(0).integers(-1, 2, (count, *network.input.shape[1:]), np.int8)
    with golden.limit_blas_threads():
        return inferences / measure_cpu_seconds(lambda: golden.run(network, frames))


def measure_cpu_seconds(function: Callable[[], Iterable[object]]) -> float:
    """Return the minimum CPU seconds to exhaust the iterable that `function` returns."""
    times = []
    for _ in range(_RUN_COUNT):
        start = time.process_time()
        deque(function(), maxlen=0)
        times.append(time.process_time() - start)
    return min(times)
