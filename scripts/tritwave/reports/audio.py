"""The reports of an audio file, of a network's audio input and of a keyword evaluation."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tritwave_sw.audio import SAMPLE_RATE, Audio
from tritwave_sw.audio.stream import FULL_SCALE
from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.network import Network


def collect_audio_info(audio: Audio) -> dict[str, Any]:
    """The sample count and the levels are those after conversion. Silence has no level."""
    peak = energy = 0.0
    for chunk in audio.chunks():
        signal = chunk / FULL_SCALE
        peak, energy = max(peak, np.abs(signal).max()), energy + float(signal @ signal)
    return {
        "recording": audio.name,
        "format": audio.source.container,
        "encoding": audio.source.encoding,
        "sample_rate": audio.source.sample_rate,
        "channels": audio.source.channel_count,
        "samples": audio.sample_count,
        "duration_us": audio.sample_count * 1_000_000 // SAMPLE_RATE,
        "peak_dbfs": round(20 * np.log10(peak), 1) if peak else None,
        "rms_dbfs": round(10 * np.log10(energy / audio.sample_count), 1) if peak else None,
        "notes": audio.notes,
    }


def collect_denoising_info(network: Network) -> dict[str, Any]:
    if isinstance(network.task, Denoising) and isinstance(network.input, AudioInput):
        return {"delay_ms": network.task.compute_delay_ms(network.input)}
    return {}


def format_audio_info(info: dict[str, Any]) -> str:
    level = "peak {peak_dbfs} dBFS, RMS {rms_dbfs} dBFS"
    lines = [
        "{recording}",
        "  format    {format}, {encoding}, {sample_rate:,} Hz",
        "  channels  {channels}",
        "  duration  {duration_us:,} us: {samples:,} samples at 16 kHz",
        "  level     " + ("digital silence" if info["peak_dbfs"] is None else level),
    ]
    return "\n  note: ".join(["\n".join(lines).format_map(info), *info["notes"]])


def format_audio_input(encoder: dict[str, Any]) -> list[str]:
    """Describe the stored form of an `AudioInput`."""
    bands, hop_ms = encoder["bands"], 1000 * encoder["hop"] / SAMPLE_RATE
    return [
        f"  audio    16 kHz; {len(bands)} bands of {len(bands[0])} sections; "
        f"levels from {encoder['low']} to {encoder['high']}, every {hop_ms:g} ms"
    ]


def print_keyword_evaluation(report: Mapping[str, Any], as_json: bool) -> None:
    from .evaluation import print_clip_list, print_count_table

    if as_json:
        print(json.dumps(report))
        return
    if "clips" in report:
        print(report["data"], *(f"  note: {note}" for note in report["notes"]), sep="\n")
        print("clips    {clip_accuracy:.1%} of {clips:,}, by vote".format_map(report))
    if stream := report.get("stream"):
        print(
            "stream   {detected:,} of {keywords:,} keywords raise their interrupt; "
            "{other_wakeups:,} other interrupts in {seconds:,.0f} s".format_map(stream)
        )
    if (wakeups := report.get("false_wakeups")) and wakeups["hours"]:
        text = "false    {per_hour:,.1f} wake-ups an hour: {count:,} in {hours:.3g} hours"
        print(text.format_map(wakeups))
    if "clips" in report:
        classes = report["classes"]
        rows = zip(classes, report["confusion"], report["rejected_clips"], strict=True)
        print("\nclips of each class (rows) by label (columns); R is rejected")
        print_count_table(classes, [(name, [*row, count]) for name, row, count in rows])
        labels = report["wrong_clips"].items()
        print_clip_list("wrong clips", [f"{name}: {label or 'rejected'}" for name, label in labels])
