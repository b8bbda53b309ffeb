"""A minute of each scene without a gesture, through the full-size core with default settings."""

import pytest

import tritwave
from tritwave_sw.events.simulator import EMPTY_SCENES


@pytest.mark.slow
@pytest.mark.parametrize("scene", EMPTY_SCENES)
def test_minute_without_gesture_raises_no_wakeup(scene):
    recording = tritwave.simulate_gesture(scene, seconds=60)
    clip = tritwave.open_clip(recording, tritwave.load_network("gesture"))
    outcome = tritwave.cosimulate(clip, "fast")
    assert outcome.difference is None and len(outcome.decisions) == clip.inferences > 590
    assert not any(decision.wakeup for decision in outcome.decisions)
