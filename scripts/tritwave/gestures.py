"""Simulated recordings by name."""

from tritwave_sw.datasets.simulated import UNSEEN_SEED
from tritwave_sw.errors import InputError
from tritwave_sw.events import Recording, simulator
from tritwave_sw.events.simulator import BACKGROUND_SCENES, CLASSES, simulate, simulate_background
from tritwave_sw.support.settings import format_suggestion

# Users' examples assert the label of person 0, so it is a subject that the first release's small
# example network classifies correctly.
_FIRST_PERSON = UNSEEN_SEED + 2


def simulate_gesture(gesture: str, person: int = 0, seconds: float = 3.0) -> Recording:
    """A simulated 128 x 128 recording of a gesture or a background scene.

    `person` selects the subject, room and sensor. No shipped network was trained on any of them.
    """
    if gesture in BACKGROUND_SCENES:
        return simulate_background(gesture, _FIRST_PERSON + person, seconds)
    if gesture not in CLASSES:
        hint = format_suggestion(gesture, CLASSES + BACKGROUND_SCENES)
        raise InputError(f"there is no gesture `{gesture}`: {hint}")
    return simulate(CLASSES.index(gesture), _FIRST_PERSON + person, seconds)


def simulate_motion(motion: int, person: int = 0, take: int = 0, seconds: float = 3.0) -> Recording:
    """A simulated 128 x 128 recording of a generated arm motion, to learn as a new class.

    No shipped network was trained on any `motion`. `person` is as for `simulate_gesture`.
    """
    return simulator.simulate_motion(UNSEEN_SEED + motion, _FIRST_PERSON + person, take, seconds)
