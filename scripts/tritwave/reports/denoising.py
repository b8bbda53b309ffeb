"""The text and JSON reports of `denoise`, and of `eval` on a denoiser."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tritwave_sw.evaluation.speech_quality import QualityEvaluation

    from ..workflows.denoising import DenoisingResult


def print_denoising(result: DenoisingResult, as_json: bool) -> None:
    audio, outcome = result.audio, result.outcome
    if as_json:
        values: dict[str, Any] = {
            "recording": audio.name,
            "output": str(result.output_path),
            "samples": audio.sample_count,
            "delay_ms": result.delay_ms,
            "notes": audio.notes,
        }
        if outcome:
            values["mismatches"] = outcome.mismatches
            values["first_mismatch"] = outcome.difference and str(outcome.difference)
            values["cycles"] = outcome.cycles
        print(json.dumps(values))
        return
    print(f"Wrote {result.output_path}: {audio.seconds:.2f} s, aligned with {audio.name}")
    for note in audio.notes:
        print(f"  note: {note}")
    print(f"  the delay in real time is {result.delay_ms:g} ms")
    if outcome:
        print(f"  {outcome.describe_matches()}")
        if outcome.difference:
            print(f"  first mismatch: {outcome.difference}")


def print_quality(evaluation: QualityEvaluation, description: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"data": description, **evaluation.to_json()}))
        return
    noisy, denoised = evaluation.noisy, evaluation.denoised
    print(f"{description}: {evaluation.pair_count} scored")
    for name, before, after in (
        ("PESQ", noisy.pesq, denoised.pesq),
        ("STOI", noisy.stoi, denoised.stoi),
        ("SI-SDR, dB", noisy.si_sdr_db, denoised.si_sdr_db),
    ):
        print(f"  {name:10}  noisy {before:6.3f}  denoised {after:6.3f}  ({after - before:+.3f})")
    for name in evaluation.skipped:
        print(f"  skipped, with too little speech: {name}")
