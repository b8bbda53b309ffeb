"""A self-checking Verilog-2005 testbench, with vectors from the golden model."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import Config
from tritwave_hw.core import signature
from tritwave_hw.driver import Driver, Mode, setting_words
from tritwave_hw.host.register_map import registers
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_hw.rtl.frontends.sensor import dvs128, evt2
from tritwave_hw.target.detection import BOX_REGISTERS
from tritwave_hw.target.frame_settings import SENSOR_BITS
from tritwave_hw.verilog.prefix import add_prefix
from tritwave_hw.verilog.writer import TOP
from tritwave_sw.audio.clip import AudioClip
from tritwave_sw.clip import BaseClip, Clip
from tritwave_sw.detector import detect_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events import Recording, summarise_recording
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import View, get_frame_start_us, split_frames
from tritwave_sw.images.clip import open_image_clip
from tritwave_sw.images.read import create_seeded_images
from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.ir.detection import LOGIT_RANGE, Detection
from tritwave_sw.network import FrameInput, Network
from tritwave_sw.reference import golden

from .audio import create_audio_test_clip, encode_hops
from .rendering import render_template

TESTBENCH = "tritwave_testbench"
# The source is not named `.v`, so that `*.v` remains the synthesisable design.
SOURCE_NAME = f"{TESTBENCH}.vt"
VECTOR_NAMES = {kind: f"{TESTBENCH}_{kind}.hex" for kind in ("image", "events", "scores")}
# The sensor ports that the testbench can drive, and the number of coordinates of each.
_PORT_SIZES = {
    "stream": 1 << SENSOR_BITS,
    "dvs128": min(dvs128.SENSOR_SIZE),
    "evt2": 1 << evt2.COORDINATE_BITS,
}
_MAX_TEST_EVENTS = 20_000
_EVENT, _FRAME_END, _REGISTER_WRITE = (kind << 28 for kind in range(3))  # in the event file


def is_testable(network: Network) -> bool:
    """Return whether the testbench can read the results of `network`."""
    return "scores" in network.graph.outputs or network.task is not None


def create_test_clip(network: Network, view: View | None, result_count: int = 2) -> BaseClip:
    """Return seeded frames, or the events of an ON and an OFF patch that move inside the crop.

    The clip's network skips no window, so that it gives results with any `min_activity`. A
    detector's also lists its highest peaks, whatever their scores.
    """
    network = replace(network, rejection=replace(network.rejection, skip_idle=False))
    if isinstance(network.task, Detection):
        rejection = replace(network.rejection, min_activity=0)
        task = replace(network.task, threshold=LOGIT_RANGE[0])
        network = replace(network, rejection=rejection, task=task)
    rng, encoder = np.random.default_rng(0), network.input
    if isinstance(encoder, AudioInput):
        return create_audio_test_clip(network, 2 * result_count)
    if view is None:
        return open_image_clip(create_seeded_images(encoder.shape, result_count), network)
    frame_count = network.span + (result_count - 1) * encoder.stride
    frame_events = min(encoder.width * encoder.height // 16, _MAX_TEST_EVENTS // frame_count)
    frame = np.arange(frame_count + 1).repeat(max(frame_events, 4))
    is_on = rng.random(len(frame)) < 0.5
    centres = 0.5 + 0.35 * np.sin(np.outer([0.5, 0.8], frame) + 2 * is_on)
    x, y = centres + rng.uniform(-0.12, 0.12, centres.shape)
    x, y = (view.left + x * view.width).astype("u2"), (view.top + y * view.height).astype("u2")
    events = Events(get_frame_start_us(frame, encoder.fps), x, y, is_on)
    size = view.left + view.width, view.top + view.height
    recording = Recording("simulated patches", lambda: iter([events]), size, start_us=0)
    return Clip(recording, network, view, summarise_recording(recording), frame_count)


def choose_ports(config: Config, clip: BaseClip) -> list[str] | None:
    """Return the sensor ports to send `clip` through, or none if the host must write its frames.

    Return `None` if neither is possible: only events can fill a polynomial stage, or the frames of
    a core without `host_tiles`.
    """
    if isinstance(clip, AudioClip):
        return ["stream"] if "stream" in config.ports else None
    if not isinstance(clip, Clip):
        return []
    size = 1 + max(max(e.x.max(initial=0), e.y.max(initial=0)) for e in clip.recording.chunks())
    ports: list[str] = [port for port in config.ports if _PORT_SIZES.get(port, 0) >= size]
    host_can_write = config.host_tiles and type(clip.network.input) is FrameInput
    return ports if ports or host_can_write else None


def generate_testbench_files(
    config: Config, clip: BaseClip, result_count: int | None = None, prefix: str = ""
) -> dict[str, str]:
    """Return the testbench and its vector files by name. It ends after `result_count` results.

    It uses only the core's pins. Successive frames enter through successive sensor ports.
    """
    network, ports = clip.network, choose_ports(config, clip)
    if ports is None:
        raise InputError(f"the testbench cannot send {clip.name} through {config.ports}")
    program = compile_network(network, config)
    sequence_register, result_registers = _list_result_registers(network)
    results = _encode_boxes(config, clip) if config.boxes else _encode_scores(clip)
    scores = dict(islice(results, result_count))
    if not scores:
        raise InputError(f"{clip.name}: the network gives no result to check")
    frames = _encode_input(config, clip, ports)
    event_words = []
    for frame_count, (words, output_words) in enumerate(islice(frames, max(scores)), 1):
        event_words += [*words, _FRAME_END | (frame_count in scores), *output_words]
    vectors: dict[str, list[int]] = {
        "image": program.image.tolist(),
        "events": event_words,
        "scores": [word for words in scores.values() for word in words],
    }
    view = clip.view if isinstance(clip, Clip) else None
    names = {kind: add_prefix(name, prefix) for kind, name in VECTOR_NAMES.items()}
    source = render_template(
        SOURCE_NAME,
        name=add_prefix(TESTBENCH, prefix),
        top=add_prefix(TOP, prefix),
        config=config,
        ports=ports,
        pins=list(iterate_ports(signature(config).create())),
        registers=registers(config),
        settings=setting_words(config, network.input, view, Mode(sensor=bool(ports))),
        vectors={kind: (names[kind], len(words)) for kind, words in vectors.items()},
        sequence_register=sequence_register,
        result_registers=result_registers,
        worst_cycles=program.worst_cycles,
    )
    texts = {names[kind]: _format_hex(words) for kind, words in vectors.items()}
    return {add_prefix(SOURCE_NAME, prefix): source, **texts}


def _list_result_registers(network: Network) -> tuple[str, list[str]]:
    """Return the register that counts the results, and the registers that hold one."""
    if isinstance(network.task, Detection):
        ranks = range(network.task.max_boxes)
        boxes = [f"box_{rank}_{name}" for rank in ranks for name in BOX_REGISTERS]
        return "detection_list", ["detection_list", *boxes]
    return "result", [f"score_{index}" for index in range(network.graph.output.shape[0])]


def _encode_scores(clip: BaseClip) -> Iterator[tuple[int, list[int]]]:
    """Yield each result's frame count, and the expected words of its registers."""
    steps = golden.run(clip.network, clip.frames())
    if isinstance(clip.network.task, Denoising):  # the scores are its codes
        return ((step.frame, step.outputs[-1].ravel().tolist()) for step in steps)
    return ((step.frame, step.scores.tolist()) for step in steps if step.scores is not None)


def _encode_boxes(config: Config, clip: BaseClip) -> Iterator[tuple[int, list[int]]]:
    """Do as `_encode_scores` for a detector. The registers after the last box are zero."""
    register_map, word_count = registers(config), len(_list_result_registers(clip.network)[1])
    box_registers = [register_map[f"box_0_{name}"] for name in BOX_REGISTERS]
    for sequence, result in enumerate(detect_clip(clip), 1):
        boxes, overflow = result.box_list.boxes, result.box_list.overflow
        summary = {"sequence": sequence, "count": len(boxes), "overflow": overflow}
        words = [register_map["detection_list"].pack(summary)] + [
            register.pack({name: getattr(box, name) % 2**16 for name in register.unpack(0)})
            for box in boxes
            for register in box_registers
        ]
        yield result.frame, words + [0] * (word_count - len(words))


def _encode_input(
    config: Config, clip: BaseClip, ports: list[str]
) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the words before and after the end of each frame."""
    if isinstance(clip, AudioClip):
        return encode_hops(clip)
    has_events = ports and isinstance(clip, Clip)
    frames = _encode_events(cast(Clip, clip)) if has_events else _encode_frames(config, clip)
    return ((words, []) for words in frames)


def _encode_events(clip: Clip) -> Iterator[list[int]]:
    """Yield the words of each complete frame's events."""
    words: list[int] = []
    for events, ended_count in split_frames(clip.recording, clip.network.input.fps):
        for _ in range(ended_count):
            yield words
            words = []
        x, y, on = (field.astype(int) for field in (events.x, events.y, events.on))
        words += (_EVENT | on << 2 * SENSOR_BITS | y << SENSOR_BITS | x).tolist()


def _encode_frames(config: Config, clip: BaseClip) -> Iterator[list[int]]:
    """Yield the register writes with which the driver fills each frame."""
    for frame in clip.frames():
        driver = Driver(bus := _RecordingBus(), config)
        asyncio.run((driver.write_frame if isinstance(clip, Clip) else driver.write_image)(frame))
        yield bus.words


class _RecordingBus:
    """Encodes the writes to an idle core, whose registers all read as zero."""

    def __init__(self) -> None:
        self.words: list[int] = []

    async def read(self, address: int) -> int:
        return 0

    async def write(self, address: int, words: Sequence[int]) -> None:
        for word in words:
            self.words += [_REGISTER_WRITE | address, word]


def _format_hex(words: Iterable[int]) -> str:
    return "".join(f"{word & 0xFFFF_FFFF:08x}\n" for word in words)
