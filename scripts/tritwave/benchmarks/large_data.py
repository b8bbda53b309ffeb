"""The memory that `train` and `eval` use on a generated data set as large as DVS128 Gesture.

    python -m tritwave.benchmarks.large_data

It needs 6 GB of temporary disk space and a few minutes, so `tritwave bench` omits it.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from tritwave_sw.events.writers import WRITERS, generate_random_events

from .meter import measure_command

_SUBJECT_COUNT = 29
_LABELS = (1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 10, 11)
_CLIP_US, _PAUSE_US = 6_000_000, 1_000_000
# The paper's network and batch size, with epochs so short that a stage is a few batches.
_RECIPE = 'base = "paper"\nepoch = 2\n'


def measure_large_dataset(trial_count: int = 117, gigabytes: float = 5) -> dict[str, object]:
    """Return the data set's size and each command's resource use, from an empty cache."""
    with TemporaryDirectory() as name:
        directory, cache = Path(name), {"TRITWAVE_CACHE": f"{name}/cache"}
        _write_dataset(directory / "data", trial_count, round(gigabytes * 1e9 / trial_count / 8))
        (directory / "short.toml").write_text(_RECIPE)
        return {
            "clips": trial_count * len(_LABELS),
            "data_gb": _measure_gigabytes(directory / "data"),
            "train": measure_command("train short.toml --data data --out run", directory, **cache),
            "eval": measure_command(
                "eval data --jobs 1 --network run/network.safetensors", directory, **cache
            ),
            "cache_gb": _measure_gigabytes(directory / "cache"),
        }


def _write_dataset(directory: Path, trial_count: int, event_count: int) -> None:
    """Write IBM's layout, with the same random events in every trial."""
    directory.mkdir()
    period = _CLIP_US + _PAUSE_US
    rows = (f"{label},{i * period},{i * period + _CLIP_US}\n" for i, label in enumerate(_LABELS))
    labels = "class,startTime_usec,endTime_usec\n" + "".join(rows)
    first, *others = paths = [
        directory / f"user{trial % _SUBJECT_COUNT + 1:02}_{trial // _SUBJECT_COUNT}.aedat"
        for trial in range(trial_count)
    ]
    WRITERS["aedat3.aedat"](first, generate_random_events(event_count, len(_LABELS) * period / 1e6))
    for path in others:
        shutil.copyfile(first, path)
    for path in paths:
        path.with_name(f"{path.stem}_labels.csv").write_text(labels)


def _measure_gigabytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) / 1e9


if __name__ == "__main__":
    print(json.dumps(measure_large_dataset()))
