"""Opening recordings as a network's input."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tritwave_sw.audio import Audio, is_audio_file, read_audio
from tritwave_sw.audio.clip import open_audio_clip
from tritwave_sw.clip import BaseClip, open_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events import ReadOptions, Recording, read_recording
from tritwave_sw.events.read import prefix_errors, read_stream
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.images import Images, is_image_source, read_images
from tritwave_sw.images.clip import open_image_clip
from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.live_clip import LiveClip
from tritwave_sw.network import Network

STANDARD_INPUT = "-"


@dataclass(frozen=True)
class ClipOpener:
    """Everything but the file that opening a clip needs. Unlike a clip, it can be pickled."""

    network: Network
    read_options: ReadOptions
    view_options: ViewOptions

    def open_clip(self, source: Path | str | Recording | Images | Audio) -> BaseClip:
        takes_audio = isinstance(self.network.input, AudioInput)
        if isinstance(source, Path | str) and (takes_audio or is_audio_file(source)):
            source = read_audio(source)
        if isinstance(source, Audio):
            if (self.read_options, self.view_options) != (ReadOptions(), ViewOptions()):
                raise InputError(
                    f"{source.name}: options for event recordings do not apply to audio"
                )
            return open_audio_clip(source, self.network)
        takes_images = isinstance(self.network.input, ImageInput)
        if isinstance(source, Path | str) and (takes_images or is_image_source(source)):
            source = read_images(source, self.network.input.shape)
        if isinstance(source, Images):
            return open_image_clip(source, self.network, self.view_options)
        if not isinstance(source, Recording):
            source = read_recording(source, self.read_options)
        return open_clip(source, self.network, self.view_options)

    @contextmanager
    def open_live_clip(self, source: str) -> Iterator[LiveClip]:
        """Open standard input or a named pipe, and wait for the stream's header."""
        name = "standard input" if source == STANDARD_INPUT else source
        if isinstance(self.network.input, ImageInput):
            raise InputError(f"{name}: the network takes frames, which must be in files")
        if isinstance(self.network.input, AudioInput):
            raise InputError(f"{name}: the network takes audio, which must be in a file")
        with ExitStack() as stack:
            with prefix_errors(name):
                target = 0 if source == STANDARD_INPUT else source
                pipe = stack.enter_context(open(target, "rb", 0, closefd=target != 0))
                if pipe.isatty():
                    raise InputError("it is a terminal: pipe events in, as in cat FILE |")
            recording = read_stream(pipe.fileno(), name, self.read_options)
            yield LiveClip(recording, self.network, self.view_options)


def is_live_source(source: str) -> bool:
    return source == STANDARD_INPUT or Path(source).is_fifo()
