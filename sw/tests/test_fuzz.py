"""Corrupt files are read or refused, in bounded time and memory. Nothing else may happen.

    python sw/tests/test_fuzz.py ROUNDS DIRECTORY

runs longer, and leaves the file that failed in DIRECTORY.
"""

import json
import resource
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tritwave_sw.datasets.label_file import read_labels
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, read_recording, summarise_recording
from tritwave_sw.events.writers import WRITERS, generate_random_events, to_structured_array
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Network
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.reference import golden

ROUNDS = 250
MEMORY_LIMIT_BYTES = 1 << 30
PIECES = [
    b"\xff" * 4,
    bytes(4),
    b"\xff\xff\xff\x7f",
    b"9" * 20,
    b"1e999",
    b"nan",
    b"\n",
    b'"',
    b"-",
]


def read_events(path):
    recording = read_recording(path)
    summary = summarise_recording(recording)
    assert max(summary.max_x, summary.max_y) < 4096
    assert (np.diff(Events.join(recording.chunks()).t) >= 0).all()


def run_inference(path):
    network = load_network(path)
    frames = np.ones((network.span, *network.input.shape[1:]), np.int8)
    assert len(list(golden.run(network, frames))[-1].scores) == len(network.classes)


def write_samples(directory):
    """Write a valid file of each format, and yield it with its reader."""
    events = generate_random_events(40, 1, side=34)
    for name, write in WRITERS.items():
        write(directory / name, events)
        yield directory / name, read_events
    np.save(
        directory / "plain.npy", np.column_stack([events.x, events.y, events.on, events.t / 1e3])
    )
    np.savez_compressed(
        directory / "packed.npz", events=to_structured_array(events)[["t", "x", "y"]]
    )
    yield from ((directory / name, read_events) for name in ("plain.npy", "packed.npz"))
    (directory / "labels.csv").write_text("class,startTime_usec,endTime_usec\n1,10,20\n2,30,45\n")
    yield directory / "labels.csv", lambda path: read_labels(path, 11)
    conv = Conv2d(np.ones((2, 8, 3, 3), np.int8), *np.zeros((2, 2), np.int32), pool=(2, 2))
    layers = conv, Classifier(np.ones((2, 2, 3), np.int8))
    save_network(Network(FrameInput(width=4, height=4), layers, ("a", "b")), directory / "network")
    yield directory / "network", run_inference


def corrupt_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        offset = int(len(content) * rng.random() ** rng.choice([1, 3]))  # headers matter most
        piece = PIECES[rng.integers(len(PIECES))]
        match rng.integers(6):
            case 0:
                del content[offset : offset + rng.choice([1, 8, len(content)])]
            case 1:
                content[offset:offset] = piece
            case 2:
                content[offset : offset + len(piece)] = piece
            case 3:
                content[offset : offset + 1] = b"%d" % rng.integers(10)
            case _:
                content[offset : offset + 1] = rng.bytes(1)
    return content


def run_fuzzer(rounds, directory):
    samples = list(write_samples(directory))
    for path, read in samples:
        read(path)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY_LIMIT_BYTES,) * 2)
    warnings.simplefilter("error", RuntimeWarning)
    refused = Counter()
    for path, read in samples:
        content = path.read_bytes()
        for seed in range(rounds):
            print(path.name, "seed", seed, file=sys.stderr)
            path.write_bytes(corrupt_bytes(content, np.random.default_rng(seed)))
            try:
                read(path)
            except InputError as error:
                assert path.name in str(error)
                refused[path.name] += 1
    return refused


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit is set the Linux way")
def test_corrupt_files_are_read_or_refused(tmp_path):
    command = [sys.executable, __file__, str(ROUNDS), tmp_path]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr[-3000:]
    refused = json.loads(run.stdout)
    assert len(refused) == len(WRITERS) + 4
    assert min(refused.values()) > ROUNDS // 10, refused


if __name__ == "__main__":
    print(json.dumps(run_fuzzer(int(sys.argv[1]), Path(sys.argv[2]))))
