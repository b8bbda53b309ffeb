"""Learning a class through the RTL."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from tritwave_hw.compiler.fit import choose_config, satisfy_requirements
from tritwave_hw.compiler.prototypes import iterate_prototype_requirements
from tritwave_hw.config import Config
from tritwave_hw.config_file import add_prototype_head
from tritwave_sw.clip import Clip
from tritwave_sw.errors import ToolError
from tritwave_sw.learning import learn_entry
from tritwave_sw.network import Network, Sums
from tritwave_tb.learning.runner import learn_on_core


def choose_learning_config(choice: str, network: Network, entry: int) -> Config:
    """Do as `choose_config`. A core without a head, or from `fit`, gets one that has `entry`."""
    config = choose_config(choice, network)
    if config.learned_classes and choice.partition(":")[0] != "fit":
        return config
    config = add_prototype_head(config)
    config = replace(config, learned_classes=max(config.learned_classes, entry + 1))
    return satisfy_requirements(config, iterate_prototype_requirements(network, config))


def learn_entry_in_rtl(
    config_name: str, network: Network, entry: int, clips: Sequence[Clip]
) -> tuple[Sums, int]:
    """Return the prototype and the count that the core learns, which must be the golden model's."""
    config = choose_learning_config(config_name, network, entry)
    expected_values, expected_count = learn_entry(network, entry, clips)
    frame_count = sum(clip.frame_count for clip in clips)
    with tqdm(total=frame_count, unit="frame", leave=False, delay=0.5, disable=None) as progress:
        values, count = learn_on_core(network, config, entry, clips, progress.update)
    if count != expected_count or not np.array_equal(values, expected_values):
        raise ToolError(
            f"the core learned {values.tolist()} from {count} windows, and the golden model "
            f"{expected_values.tolist()} from {expected_count}"
        )
    return values, count
