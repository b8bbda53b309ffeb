"""The power of an audio core, from each port."""

from dataclasses import replace

import pytest

from tritwave.flow.asic.measure import Measurement
from tritwave_hw.compiler.fit import fit
from tritwave_sw.audio.clip import open_audio_clip
from tritwave_sw.audio.example import create_seeded_noise
from tritwave_sw.errors import InputError
from tritwave_tb.stimulus.audio import AUDIO_CORE, draw_audio_case

NETWORK = draw_audio_case(AUDIO_CORE, 1, 4).clip.network
CONFIG = fit(NETWORK, replace(AUDIO_CORE, counters=False))
CLOCK_HZ = 8_192_000


@pytest.mark.slow
def test_every_port_gives_the_golden_samples_and_costs_its_own_energy(asap7):
    clip, energies = open_audio_clip(create_seeded_noise(6 * NETWORK.input.hop), NETWORK, 0), []
    for port in "stream", "i2s", "pdm":
        report = Measurement(CONFIG, NETWORK, asap7, CLOCK_HZ, port=port).measure_clip(clip, 6)
        assert (report["inferences"], report["mismatches"], report["port"]) == (6, 0, port)
        assert min(report["blocks"][name]["energy_nj"] for name in ("filter bank", "synthesis")) > 0
        energies.append(report["blocks"]["sensor port"]["energy_nj"])
    assert energies == sorted(set(energies))


def test_a_clock_that_suits_no_microphone_is_refused(asap7):
    with pytest.raises(InputError, match="such as 10240000 Hz"):
        Measurement(CONFIG, NETWORK, asap7, 10_000_000)
