"""Denoising a file, and scoring a denoiser on a directory of pairs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tritwave_sw.audio import Audio, read_audio
from tritwave_sw.audio.denoising import (
    align_output,
    denoise_audio,
    get_denoising,
    open_denoising_clip,
)
from tritwave_sw.audio.write import get_container, write_audio
from tritwave_sw.datasets.audio_pairs import open_pairs
from tritwave_sw.errors import InputError
from tritwave_sw.network import Network
from tritwave_sw.support.outputs import OutputFiles

if TYPE_CHECKING:
    from tritwave_sw.evaluation.speech_quality import QualityEvaluation
    from tritwave_tb.cosim.outcome import Outcome


@dataclass(frozen=True)
class DenoisingResult:
    audio: Audio  # the input
    output_path: Path
    delay_ms: float
    outcome: Outcome | None  # of the co-simulation


def denoise_file(
    input_path: str,
    output_path: Path,
    network: Network,
    outputs: OutputFiles,
    config_name: str | None = None,
    port: str | None = None,
) -> DenoisingResult:
    """Write the golden model's output, or with `config_name` the RTL's."""
    denoising = get_denoising(network)
    get_container(output_path)
    if port and config_name is None:
        raise InputError("--port needs --config")
    audio = read_audio(input_path)
    clip, outcome = open_denoising_clip(audio, network), None
    if config_name is None:
        denoised = denoise_audio(audio, network)
    else:
        from ..simulation import cosimulate

        outcome = cosimulate(clip, config_name, port=port or "stream")
        chunks = outcome.decisions
        denoised = Audio(audio.name, lambda: align_output(clip, chunks), audio.sample_count)
    with outputs.write(output_path) as temporary_path:
        write_audio(denoised, temporary_path)
    return DenoisingResult(audio, output_path, denoising.compute_delay_ms(clip.encoder), outcome)


def evaluate_pairs(
    network: Network, directory: Path | None, split: str | None, held_out: float | None, jobs: int
) -> tuple[QualityEvaluation, str]:
    """Return the scores for the options of `eval`, and a description of the pairs.

    With `held_out`, the test pairs are those of the last training speakers.
    """
    from tritwave_sw.evaluation.speech_quality import evaluate_denoiser

    if directory is None:
        raise InputError("a denoiser needs a directory of clean and noisy pairs")
    if split == "validation":
        raise InputError("pairs have no validation split: --held-out selects training speakers")
    pairs = open_pairs(directory)
    if held_out is not None:
        pairs = pairs.hold_out_speakers(held_out)
    split = split or ("test" if pairs.test else "all")
    selected, description = {
        "test": (pairs.test, "test pairs" if held_out is None else "held-out speakers"),
        "train": (pairs.train, "training pairs"),
        "all": (pairs.train + pairs.test, "all pairs"),
    }[split]
    if not selected:
        raise InputError(f"{directory}: there are no {description}")
    return evaluate_denoiser(network, selected, jobs), f"{directory}, {description}"
