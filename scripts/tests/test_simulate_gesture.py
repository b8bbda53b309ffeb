import pytest

import tritwave
from tritwave_sw.errors import InputError


def test_background_scene_is_accepted_by_name():
    *_, last_chunk = tritwave.simulate_gesture("walking", seconds=0.1).chunks()
    assert last_chunk.t[-1] == 99_999


def test_misspelled_scene_gets_suggestion():
    with pytest.raises(InputError, match="walking"):
        tritwave.simulate_gesture("walkin")
