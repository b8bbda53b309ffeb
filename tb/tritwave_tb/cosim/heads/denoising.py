"""The scoreboard of a denoiser: its output samples, and its codes on the pins `score`."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from tritwave_sw.audio.clip import AudioClip
from tritwave_sw.audio.stream import Samples
from tritwave_sw.network import Network

from ..options import DriveOptions
from ..scoreboard import Difference
from .interface import Comparison, Scoreboard
from .maps import Maps, MapScoreboard, compare_maps


class Denoised(NamedTuple):
    codes: Maps
    samples: Samples  # shaped (hops, hop)


class DenoisingScoreboard(Scoreboard):
    """Gives each hop's output samples as an int16 array. They lag by the task's `delay`."""

    monitor_name = "denoising_monitor:DenoisingMonitor"

    def get_settings(self, network: Network) -> dict[str, Any]:
        return {"hop": network.input.hop}

    def compute_expected(self, clip: AudioClip) -> Denoised:
        from tritwave_sw.reference.synthesis import synthesise_chunks  # imports numba

        samples = np.concatenate(list(synthesise_chunks(clip.network, clip.chunks())))
        codes = MapScoreboard().compute_expected(clip)
        return Denoised(codes, samples.reshape(-1, clip.encoder.hop))

    def compare_outputs(
        self, clip: AudioClip, options: DriveOptions, logged: Mapping[str, list], expected: Denoised
    ) -> Comparison:
        failures: list[tuple[int, Difference | str]] = []
        if logged["end"][0]["has_levels"]:  # and so the other pins of `Config.trace`
            differences = compare_maps(
                clip.network, logged["map"][: clip.frame_count], expected.codes
            )
            failures += [(each.window, each) for each in differences]
        hops = zip_longest(logged["pcm"], expected.samples.tolist(), fillvalue=())
        for window, (actual_samples, expected_samples) in enumerate(hops):
            for index, pair in enumerate(zip_longest(actual_samples, expected_samples)):
                if pair[0] != pair[1]:
                    text = f"output sample {index}: actual {pair[0]}, expected {pair[1]}"
                    failures.append((window, f"window {window}, {text}"))
                    break
        return Comparison([np.array(hop, np.int16) for hop in logged["pcm"]], failures)
