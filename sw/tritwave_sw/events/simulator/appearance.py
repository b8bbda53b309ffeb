"""A subject's skin and clothes, and the shapes of the body parts that every scene draws."""

from dataclasses import dataclass

import numpy as np

from .body import Body, Path
from .renderer import Surface

Segment = tuple[Path, Path, float, Surface]  # start, end, radius in metres, surface
HEAD_RADIUS = 0.078


@dataclass(frozen=True)
class Appearance:
    skin: Surface
    hand: Surface
    face: Surface
    sleeve: Surface
    torso: Surface
    sleeve_bone_count: int  # 0: sleeveless, 1: upper arm, 2: both bones

    @staticmethod
    def sample(rng: np.random.Generator) -> Appearance:
        uniform = rng.uniform
        skin_level = uniform(0.55, 1.6) * (1 if uniform() < 0.6 else -1)
        skin = Surface.sample(rng, skin_level, 0.2)
        hand_level = skin_level + uniform(-0.1, 0.4)
        hand_shading, hand_contrast = uniform(-0.5, 0), uniform(0.1, 0.7)
        hand = Surface(hand_level, hand_shading, hand_contrast, 1, uniform(4, 8), skin.top_light)
        face = Surface.sample(rng, skin_level - uniform(0, 0.5), 0.6)
        shirt_level = skin_level + uniform(0.3, 1.6) * (1 if uniform() < 0.3 else -1)
        sleeve = Surface.sample(rng, shirt_level, 0.5)
        torso = Surface(shirt_level, -0.2, sleeve.texture_contrast, uniform(3, 14), uniform(3, 14))
        return Appearance(skin, hand, face, sleeve, torso, int(rng.choice(3, p=[0.15, 0.5, 0.35])))

    def build_arm(self, body: Body, joints: Path, fist: float) -> list[Segment]:
        """The upper arm, forearm and hand, from the shoulder, elbow, wrist and fingertips."""
        shoulder, elbow, wrist, fingertips = joints
        upper, lower = (self.sleeve if i < self.sleeve_bone_count else self.skin for i in (0, 1))
        hand = fingertips - wrist
        palm, knuckles = wrist + 0.25 * hand, wrist + (0.8 - 0.4 * fist) * hand
        return [
            (shoulder, elbow, 0.045 * body.girth, upper),
            (elbow, wrist, 0.035 * body.girth, lower),
            (palm, knuckles, 0.038 + 0.008 * body.girth, self.hand),
        ]


def get_torso_radius(body: Body) -> float:
    return body.half_shoulders * (0.65 + 0.25 * body.girth)
