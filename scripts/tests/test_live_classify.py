"""`tritwave classify -`, through real pipes."""

import gzip
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_sw.events import read_recording, summarise_recording
from tritwave_sw.events.writers import WRITERS, generate_random_events
from tritwave_sw.network import Classifier, FrameInput, Network
from tritwave_sw.network_file import save_network

EVENTS = generate_random_events(6000, 3, side=16)
STREAM_FORMATS = [
    name for name in WRITERS if Path(name).suffix not in (".h5", ".bin", ".npy", ".npz")
]


@pytest.fixture
def options(tmp_path):
    """A network whose scores depend on every pixel of a 16 x 16 sensor."""
    weights = np.random.default_rng(0).integers(-1, 2, (3, 2, 16, 16), np.int8)
    encoder = FrameInput(10, frames=2, stride=1, width=16, height=16, downsample=False)
    save_network(Network(encoder, (Classifier(weights),), tuple("abc")), tmp_path / "n.safetensors")
    return ["--network", str(tmp_path / "n.safetensors"), "--json"]


@pytest.fixture
def classify_pipe(tmp_path, capsys):
    """Returns a function that classifies bytes from a named pipe: status, results and errors."""
    os.mkfifo(path := tmp_path / "pipe")

    def classify(content, *options):
        def write():
            with suppress(BrokenPipeError), path.open("wb", buffering=0) as pipe:
                for start in range(0, len(content), 997):
                    pipe.write(content[start : start + 997])

        (writer := Thread(target=write)).start()
        status = main(["classify", str(path), *options])
        writer.join()
        output = capsys.readouterr()
        return status, [json.loads(line) for line in output.out.splitlines()], output.err

    return classify


@pytest.fixture
def classify_file(capsys):
    def classify(path, *options):
        assert main(["classify", str(path), *options]) == 0
        return json.loads(capsys.readouterr().out)

    return classify


def write_events(directory, name, events=EVENTS):
    WRITERS[name](directory / name, events)
    return directory / name


def assert_same_results(results, expected):
    scored = [result for result in results if result["scores"]]
    for key in ("scores", "times", "winners"):
        assert [result[key if key == "scores" else key[:-1]] for result in scored] == expected[key]
    assert len(results) - len(scored) == expected["skipped_windows"]
    assert sum(result["wakeup"] for result in results) == expected["wakeups"]


@pytest.mark.parametrize("name", STREAM_FORMATS)
def test_stream_gives_the_results_of_its_file(
    name, tmp_path, options, classify_pipe, classify_file
):
    path, options = write_events(tmp_path, name), [*options, "--crop=0,0,16,16"]
    expected = classify_file(path, *options)
    assert len(set(map(tuple, expected["scores"]))) > 20
    status, results, notes = classify_pipe(path.read_bytes(), *options)
    assert status == 0 and "incomplete" not in notes
    assert_same_results(results, expected)

    # The last AEDAT 4 packet is followed by a table that is not read.
    status, partial_results, notes = classify_pipe(
        path.read_bytes()[: -301 if name.endswith("4") else -3], *options
    )
    assert status == 0 and "incomplete at the end of the stream: 1" in notes
    assert len(partial_results) > 15 and partial_results == results[: len(partial_results)]


def test_real_recordings_give_the_results_of_their_files(data, classify_pipe, classify_file):
    paths = [data / "gesture/left_hand_wave/user02_lab.csv", *data.glob("formats/*.raw")]
    assert len(paths) >= 3
    for path in paths:
        summary = summarise_recording(read_recording(path))
        fps = -(-30_000_000 // (summary.last_us - summary.first_us))
        options = "--json", f"--fps={fps}", "--min-activity=0"
        status, results, _ = classify_pipe(path.read_bytes(), *options)
        assert status == 0 and results
        assert_same_results(results, classify_file(path, *options))


@pytest.mark.parametrize(
    ("name", "start_us"),
    [
        ("csv.csv", 10**15),
        ("aedat2.aedat", 2**32 - 10**6),
        ("aedat3.aedat", 2**31 - 10**6),
        ("evt3.raw", 2**24 - 10**6),
    ],
)
def test_late_start_and_wrap_change_no_result(
    name, start_us, tmp_path, options, classify_pipe, classify_file
):
    options = [*options, "--crop=0,0,16,16"]
    expected = classify_file(write_events(tmp_path, name), *options)
    path = write_events(tmp_path, name, replace(EVENTS, t=EVENTS.t + start_us))
    assert_same_results(classify_pipe(path.read_bytes(), *options)[1], expected)


def test_stream_without_size_tolerates_only_stray_events(
    tmp_path, options, classify_pipe, classify_file
):
    x = EVENTS.x.copy()
    x[[100, 4000]] = 20
    path = write_events(tmp_path, "csv.csv", replace(EVENTS, x=x))
    _, results, notes = classify_pipe(path.read_bytes(), *options)
    assert_same_results(results, classify_file(path, *options))
    assert "dropped 2 events: outside the assumed sensor" in notes

    path = write_events(tmp_path, "csv.csv", replace(EVENTS, x=EVENTS.x * 2))
    status, results, error = classify_pipe(path.read_bytes(), *options)
    assert (status, results) == (2, []) and error.endswith("give --sensor WxH\n")
    _, results, _ = classify_pipe(path.read_bytes(), *options, "--sensor=32x16")
    assert_same_results(results, classify_file(path, *options, "--sensor=32x16"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the stream is empty"),
        (b"\x93NUMPY\x01\x00" * 9, "cannot be read as a stream"),
        (b"\x89HDF\r\n\x1a\n" * 9, "cannot be read as a stream"),
        (gzip.compress(b"t,x,y,p\n", mtime=0), "decompress it first"),
        (b"#ROSBAG V2.0\n", "a ROS 1 bag"),
        (bytes(range(50)), "give --encoding"),
        (b"t,x,y,p\n", "contains no events"),
        (b"t,x,y,p\n5,1,1,0\n", "too short for one inference"),
        (b"t,x,y,p\n5,1,1,0\n6,1\n7,1,1,0\n", "line 3 has 2 values"),
        (b"% evt 3.0\n% geom", "ends inside the header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_stream_is_refused(content, message, options, classify_pipe):
    status, results, error = classify_pipe(content, *options)
    assert (status, results) == (2, []) and message in error.splitlines()[-1]


def test_stream_must_be_the_only_recording(capsys):
    assert main(["classify", "-", "other.csv"]) == 2
    assert "must be the only recording" in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["end of input", "interrupt", "closed output"])
def test_results_are_printed_while_the_input_is_open(ending, pixel_run):
    path, *options = pixel_run
    lines = Path(path).read_bytes().splitlines(keepends=True)
    program = "import sys, tritwave.cli; sys.exit(tritwave.cli.main())"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", program, "classify", "-", *options],
        env=os.environ | {"PYTHONUNBUFFERED": ""},
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        process.stdin.write(b"".join(lines[:5]))
        assert process.stdout.readline() == b"    0.10 s  right\n"
        assert process.stdout.readline() == b"    0.20 s  right, interrupt\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            if ending == "closed output":
                process.stdout.close()
            process.stdin.write(b"".join(lines[5:]))
            process.stdin.close()
        status = process.wait()
        assert status == {"end of input": 0, "interrupt": 130, "closed output": 141}[ending]
        assert all(line.startswith(b"note: ") for line in process.stderr)
        if status == 0:
            rest = process.stdout.read().decode().splitlines()
            assert rest[2] == "    0.50 s  (idle)"
            assert rest[-2:] == ["  vote: right", "  wakeups: 2"]
