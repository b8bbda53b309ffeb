"""Play a recording through the board, after `stty -F /dev/ttyUSB0 1000000 raw -echo`."""

from argparse import ArgumentParser
from collections.abc import Iterator
from typing import BinaryIO

from protocol import NO_GESTURE, encode_frames

from tritwave_sw.clip import Clip, open_clip
from tritwave_sw.events import read_recording
from tritwave_sw.network_file import load_network


def stream_clip(clip: Clip, sink: BinaryIO, source: BinaryIO) -> Iterator[str]:
    """Send `clip` to `sink`, and yield the class name that `source` returns for each frame."""
    for frame in encode_frames(clip):
        sink.write(frame)
        sink.flush()
        (response,) = source.read(1)
        yield "none yet" if response == NO_GESTURE else clip.network.classes[response]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("recording")
    parser.add_argument("--network", default="gesture", help="the network in the bitstream")
    args = parser.parse_args()
    clip = open_clip(read_recording(args.recording), load_network(args.network))
    with open(args.device, "rb") as source, open(args.device, "wb") as sink:
        for number, gesture in enumerate(stream_clip(clip, sink, source), 1):
            print(f"frame {number}: {gesture}")
