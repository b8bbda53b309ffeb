"""Play a recording or a live stream through the board, and print each change of the gesture."""

import asyncio
import time
from argparse import ArgumentParser

import serial
from player import Player
from protocol import BAUD
from top import CONFIG

from tritwave.cli import options
from tritwave.workflows.clips import is_live_source
from tritwave_hw.compiler import compile_network
from tritwave_hw.driver import BusError
from tritwave_sw.clip import Clip
from tritwave_sw.errors import InputError

TIMEOUT_SECONDS = 2


class UsbSerialPort:
    """Opens `device`, and resets the board with a break."""

    def __init__(self, device: str) -> None:
        self._serial = serial.Serial(device, BAUD, timeout=TIMEOUT_SECONDS)
        self._serial.send_break()
        self._serial.reset_input_buffer()

    def send(self, data: bytes) -> None:
        self._serial.write(data)

    async def receive(self, count: int) -> bytes:
        if len(data := self._serial.read(count)) < count:
            raise BusError(
                f"{self._serial.name} sent {len(data)} of {count} bytes in {TIMEOUT_SECONDS} s: "
                "check that it is the board's second serial port, and that the bitstream is loaded"
            )
        return data


async def play_clip(clip: Clip, device: str, is_live: bool) -> None:
    network = clip.network
    program = compile_network(network, CONFIG)
    await (player := Player(UsbSerialPort(device), program)).start(clip.view)
    start_time, frame_count, gesture = time.monotonic(), 0, None

    async def wait_until(seconds: float) -> None:
        if not is_live:  # a live stream has its own pace
            await asyncio.sleep(start_time + seconds - time.monotonic())

    async for result in player.play(clip.recording, wait_until):
        frame_count += 1
        if result.gesture != gesture:
            gesture = result.gesture
            name = "no gesture" if gesture is None else network.classes[gesture]
            print(f"{frame_count / network.input.fps:.2f} s: {name}", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("device", help="the board's serial port, such as /dev/ttyUSB1")
    parser.add_argument("recording", help="a file, or - for a live stream on standard input")
    options.add_network(parser)
    options.add_recording_options(parser)
    parser.set_defaults(network="gesture-nano")
    args = parser.parse_args(arguments)
    try:
        opener = options.make_clip_opener(args, options.load_network_option(args))
        if is_live_source(args.recording):
            with opener.open_live_clip(args.recording) as live_clip:
                asyncio.run(play_clip(live_clip.clip, args.device, is_live=True))
        else:
            asyncio.run(play_clip(opener.open_clip(args.recording), args.device, is_live=False))
    except (InputError, BusError, serial.SerialException) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
