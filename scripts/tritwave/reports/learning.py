"""The text and JSON report of a network's learned classes."""

import json
from collections.abc import Sequence
from pathlib import Path

from tritwave_sw.clip import Clip
from tritwave_sw.ir.prototypes import MAX_COUNT
from tritwave_sw.network import Network


def get_window_counts(network: Network) -> dict[str, int]:
    """Return the number of windows merged into each learned class."""
    return dict(zip(network.learned_classes, network.learning.counts.tolist(), strict=True))


def format_window_counts(counts: dict[str, int]) -> str:
    entries = (
        f"{name} ({count}{' or more' * (count == MAX_COUNT)} windows)"
        for name, count in counts.items()
    )
    return ", ".join(entries) or "no class"


def print_learning(network: Network, path: Path, clips: Sequence[Clip], as_json: bool) -> None:
    counts = get_window_counts(network)
    notes = list(dict.fromkeys(note for clip in clips for note in clip.notes))
    if as_json:
        keys = {"classes": network.classes, "learned": counts, "notes": notes}
        print(json.dumps({"network": str(path), **keys}))
        return
    print(f"{path}: {len(network.built_in_classes)} built-in classes")
    print(f"  learned  {format_window_counts(counts)}", *(f"  note: {n}" for n in notes), sep="\n")
