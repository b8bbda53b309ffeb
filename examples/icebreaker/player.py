"""Running a network on the board: the host sends each frame's events, and then closes the frame."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass

from link import Link, SerialPort
from protocol import BAUD, CLOCK_HZ, COORDINATE_BITS

from tritwave_hw.compiler import Program
from tritwave_hw.driver import BusError, Driver, Mode
from tritwave_hw.host.register_map import registers
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, Recording
from tritwave_sw.frames import View, split_frames

EVENT_CYCLES = 20 * CLOCK_HZ // BAUD  # on the serial line
TICK_CYCLES = 2000  # an upper bound from a tick to the engine's start
MAX_POLLS = 100


@dataclass(frozen=True)
class FrameResult:
    """The core's state after it has processed a frame."""

    gesture: int | None  # the vote's class
    scores: list[int] | None  # None unless the frame ended an inference


class Player:
    def __init__(self, port: SerialPort, program: Program) -> None:
        self._link, self._program, self._sequence = Link(port), program, 0
        self._registers = registers(program.config)
        score_names = [f"score_{index}" for index in range(len(program.network.classes))]
        self._result_names = ["status", "gesture", "result", *score_names]

    async def start(self, view: View) -> None:
        """Load the network, and start the core."""
        right, bottom, limit = view.left + view.width, view.top + view.height, 1 << COORDINATE_BITS
        if max(right, bottom) > limit:
            raise InputError(
                f"the board takes a sensor of at most {limit} x {limit} pixels, "
                f"but the view extends to {right} x {bottom}"
            )
        driver = Driver(self._link, self._program.config, MAX_POLLS)
        await driver.load(self._program.image.tolist())
        await driver.start(self._program.network.input, view, Mode())
        self._sequence = 0

    async def play(
        self, recording: Recording, wait_until: Callable[[float], Awaitable[None]]
    ) -> AsyncIterator[FrameResult]:
        """Yield each frame's result. `wait_until` gets the frame's end time, in seconds.

        A frame's result is read among the next frame's events, so the line is never idle for a
        reply. The next tick follows that reply, so a tick never waits and stalls the events.
        """
        link, command = self._link, self._registers["command"]
        fps, frame_count = self._program.network.input.fps, 0
        busy_event_count = (self._program.worst_cycles + TICK_CYCLES) // EVENT_CYCLES
        for frame_count, events in enumerate(_join_frames(recording, fps), 1):
            await wait_until(frame_count / fps)
            link.send_events(events[:busy_event_count])
            self._request_result()
            link.send_events(events[busy_event_count:])
            result = await self._collect_result()
            link.request_writes(command.address, [command.pack({"tick": 1})])
            if frame_count > 1:
                yield result
        if frame_count:
            self._request_result()
            yield await self._collect_result()

    def _request_result(self) -> None:
        for name in self._result_names:
            self._link.request_read(self._registers[name].address)

    async def _collect_result(self) -> FrameResult:
        """Receive the requested registers, and request them again while the core is busy."""
        for _ in range(MAX_POLLS):
            words = await self._link.collect_replies()
            status, gesture, result = (
                self._registers[name].unpack(word)
                for name, word in zip(self._result_names[:3], words, strict=False)
            )
            if not (status["busy"] or status["tick_waiting"]):
                break
            self._request_result()
        else:
            raise BusError(f"the core is still busy after {MAX_POLLS} reads of `status`")
        is_new, self._sequence = result["sequence"] != self._sequence, result["sequence"]
        scores = [word - (word >> 31 << 32) for word in words[3:]] if is_new else None
        return FrameResult(gesture["winner"] if gesture["valid"] else None, scores)


def _join_frames(recording: Recording, fps: int) -> Iterator[Events]:
    """Yield the events of each complete frame."""
    runs: list[Events] = []
    for events, ended_frame_count in split_frames(recording, fps):
        if ended_frame_count:
            yield Events.join(runs)
            yield from [events[:0]] * (ended_frame_count - 1)
            runs.clear()
        runs.append(events)
