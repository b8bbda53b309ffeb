"""The text and JSON report of the downloaded data set."""

import json
from pathlib import Path

from tritwave_sw.datasets import DataSet


def print_dataset(directory: Path, data: DataSet, as_json: bool) -> None:
    train_count, test_count = len(data.train), len(data.test)
    if as_json:
        keys = {"folder": str(directory), "train_clips": train_count, "test_clips": test_count}
        print(json.dumps(keys))
    else:
        print(f"{directory}: {train_count:,} training clips and {test_count:,} test clips")
        print("DVS128 Gesture, recorded and labelled by Amir et al. (IBM, CVPR 2017), CC BY 4.0")


def print_scene_counts(directory: Path, counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        print(json.dumps({"directory": str(directory), "scenes": counts}))
    else:
        splits = ", ".join(f"{count:,} in {split}" for split, count in counts.items())
        print(f"{directory}: simulated scenes, {splits}")
