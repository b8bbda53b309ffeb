"""The scene of a gesture: a subject's upper body, facing the camera in front of a wall."""

from dataclasses import replace

import numpy as np

from .appearance import HEAD_RADIUS, Appearance, Segment, get_torso_radius
from .body import Body, Pose, path
from .camera import Camera
from .renderer import ARM_PARTS, Images, Part, Shape, Surface, draw_shape
from .rooms import sample_backdrop


class GestureScene:
    def __init__(self, rng: np.random.Generator) -> None:
        uniform = rng.uniform
        self.camera = Camera.sample(rng)
        self.wall = sample_backdrop(rng)
        self.appearance = Appearance.sample(rng)
        self.shadow_contrast = uniform(0.1, 0.6) if uniform() < 0.3 else 0
        self.shadow_offset = path(uniform(-0.35, 0.35), uniform(0, 0.3), -uniform(0.2, 0.8))

    def render_pose(self, body: Body, pose: Pose) -> Images:
        images = np.repeat(self.wall[None], len(pose.sway), 0)
        for shape in self.build_shapes(body, pose):
            draw_shape(images, shape, self.camera.blur)
        return images

    def build_shapes(self, body: Body, pose: Pose, sort_arms: bool = True) -> list[Shape]:
        """The shadows and body parts, from back to front and without depth.

        `sort_arms` swaps the arms' shapes whenever the other arm is nearer. Without it, each shape
        follows one arm, and the arm that is nearer on average is in front.
        """
        segments: list[Segment] = []
        right, left = pose.arms + pose.sway
        if self.shadow_contrast:
            surface = Surface(-self.shadow_contrast, 0, 0, 0, 0)
            for arm in (right, left):
                shadow = arm * [1, 1, 0] + self.shadow_offset
                segments.append((shadow[1], shadow[3], 0.05, surface))
        parts = [Part.NONE] * len(segments) + [Part.BODY] * 2
        chest, hips = path(0, 0.1, 0) + pose.sway, path(0, 0.8, 0) + 0.3 * pose.sway
        segments.append((chest, hips, get_torso_radius(body), self.appearance.torso))
        head = pose.sway * 1.3 + pose.nod
        crown, chin = head - [0, 0.22, 0], head - [0, 0.16, 0]
        segments.append((crown, chin, HEAD_RADIUS, self.appearance.face))

        right_is_nearer = right[2, :, 2:] > left[2, :, 2:]
        if not sort_arms:
            right_is_nearer = right_is_nearer.mean() > 0.5
        arms = np.where(right_is_nearer, left, right), np.where(right_is_nearer, right, left)
        far, near = (self.appearance.build_arm(body, arm, pose.fist) for arm in arms)
        segments += [far[0], near[0], *far[1:], *near[1:]]
        parts += [ARM_PARTS[index] for index in (0, 3, 1, 2, 4, 5)]
        return [
            replace(self.camera.project_segment(*segment), depth=None, part=part)
            for segment, part in zip(segments, parts, strict=True)
        ]
