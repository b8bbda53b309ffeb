"""Denoising a recording, with the output aligned to the input."""

from collections.abc import Iterable, Iterator

from ..errors import InputError
from ..ir.denoising import Denoising
from ..network import Network
from .clip import AudioClip, open_audio_clip
from .stream import Audio, Samples


def get_denoising(network: Network) -> Denoising:
    if not isinstance(network.task, Denoising):
        raise InputError("the network is not a denoiser (the shipped network `denoise` is)")
    return network.task


def open_denoising_clip(audio: Audio, network: Network) -> AudioClip:
    """Return the core's input: `audio`, and the zeros that bring its last sample to the output."""
    return open_audio_clip(audio, network, get_denoising(network).delay)


def align_output(clip: AudioClip, chunks: Iterable[Samples]) -> Iterator[Samples]:
    """Remove the delay and the padding from `chunks`, the core's output for `clip`."""
    start = get_denoising(clip.network).delay
    end = start + clip.recording.sample_count
    for chunk in chunks:
        yield chunk[max(start, 0) : max(end, 0)]
        start, end = start - len(chunk), end - len(chunk)


def denoise_audio(audio: Audio, network: Network) -> Audio:
    """Return the golden model's output for `audio`. It is computed while it is read."""
    clip = open_denoising_clip(audio, network)
    from ..reference.synthesis import synthesise_chunks

    return Audio(
        audio.name,
        lambda: align_output(clip, synthesise_chunks(network, clip.chunks())),
        audio.sample_count,
    )
