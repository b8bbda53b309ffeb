"""Arm kinematics for each class of the DVS128 Gesture set, with random style parameters."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import cos, pi, sin
from numpy.typing import NDArray

from .body import LEFT, RIGHT, Body, Path, Pose, path
from .performer import Performer

Arms = dict[int, Path]  # by side; an omitted arm is at rest


def _clap_hands(p: Performer) -> Arms:
    """The hands separate briefly, and stay close together for most of each period."""
    gap = np.abs(sin(p.sample_phase(1.7, 4.4) / 2)) ** p.uniform(1.7, 3.2)
    gap *= p.sample_amplitude(0.12, 0.45)
    contact = path(p.uniform(-0.07, 0.07), p.uniform(0, 0.3), p.uniform(0.22, 0.4))
    tilt, asymmetry = p.rng.normal(0, 0.25), p.uniform(-0.6, 0.6) * p.uniform(0.3, 1)
    flare, hand_pitch, arc = p.uniform(0.1, 0.9), p.uniform(0, 1.5), p.uniform(-0.4, 0.25)
    p.fist *= 0.4
    arms = {}
    for side in (RIGHT, LEFT):
        offset = gap * (1 + side * asymmetry) / 2
        x, y = side * (0.035 + offset * cos(tilt)), offset * (side * sin(tilt) + arc)
        bend = path(side * (0.3 + p.uniform(0, 4) * offset), -hand_pitch, 0.3)
        arms[side] = p.pose_reaching_arm(side, contact + path(x, y, 0), flare, bend)
    return arms


def _pose_waving_arm(p: Performer, side: int, phase: NDArray) -> Path:
    """The higher the elbow, the more the forearm tilts inwards, so the hand stays in view."""
    abduction = p.rng.triangular(0.15, 0.6, 1.7)
    tilt = p.uniform(-0.05, 0.4) - 0.25 * abduction
    abduction = abduction + p.uniform(-0.05, 0.1) * sin(phase) + p.sample_noise(0.1)
    swing, flick = p.sample_amplitude(0.12, 0.5), p.sample_amplitude(0.15, 0.6)
    forearm_angle = tilt + swing * sin(phase)
    hand_angle = forearm_angle + flick * sin(phase - p.uniform(0, 0.9))
    return p.body.point(
        side,
        path(side * sin(abduction), cos(abduction), p.uniform(0, 1.2)),
        path(side * sin(forearm_angle), -cos(forearm_angle), p.uniform(0, 0.8)),
        path(side * sin(hand_angle), -cos(hand_angle), p.uniform(-0.1, 0.4)),
    )


def _wave_hand(p: Performer, side: int) -> Arms:
    p.fist *= 0.3
    return {side: _pose_waving_arm(p, side, p.sample_phase(1.3, 3.5))}


def _circle_arm(p: Performer, side: int, clockwise: bool) -> Arms:
    # Clockwise as the subject sees it, which is counter-clockwise in the image.
    angle = p.sample_phase(0.65, 2.0) * (-1 if clockwise else 1)
    radius, aspect = p.sample_amplitude(0.14, 0.36), p.uniform(0.8, 1.25)
    x = side * p.uniform(-0.05, 0.13) + radius / aspect * cos(angle + p.uniform(-0.3, 0.3))
    y = p.uniform(-0.12, 0.26) + radius * aspect * sin(angle)
    length = (p.body.upper_arm + p.body.forearm) * p.uniform(0.7, 1.05)
    z = np.sqrt(np.maximum(length**2 - x**2 - y**2, 0) + 0.01)
    wrist = p.body.shoulder(side) + path(x, y, z)
    flare, bend = p.uniform(0.1, 1), path(0, -p.uniform(0, 0.6), 0)
    return {side: p.pose_reaching_arm(side, wrist, flare, bend)}


def _roll_arms(p: Performer) -> Arms:
    """The forearms lie across the chest and orbit each other, elbows included."""
    angle = p.sample_phase(1.4, 3.2) * p.sample_side()
    radius = p.sample_amplitude(0.055, 0.12)
    elbow_gain = p.uniform(0.1, 0.9)
    elevation = p.uniform(0.85, 1.5)
    abduction = p.uniform(0.1, 0.7)
    slope = p.uniform(-0.2, 0.2)
    forward = p.uniform(0, 0.6)
    p.fist = max(p.fist, p.uniform(0.3, 1))
    arms = {}
    for side in (RIGHT, LEFT):
        orbit = side * p.uniform(0.8, 1.2) * path(0, radius * sin(angle), radius * cos(angle))
        upper_arm = path(
            side * sin(abduction) * sin(elevation), cos(elevation), cos(abduction) * sin(elevation)
        )
        upper_arm = upper_arm + elbow_gain * orbit / p.body.upper_arm + p.sample_drift(0.08)
        forearm = path(-side, -slope, forward) + (1 - elbow_gain) * orbit / p.body.forearm
        arms[side] = p.body.point(side, upper_arm, forearm, forearm + p.uniform(-0.3, 0.3, 3))
    return arms


def _play_drums(p: Performer) -> Arms:
    """The forearms strike alternately in front of the chest, pivoting at the elbows."""
    phase, lag = p.sample_phase(1.8, 4), pi + p.uniform(-0.4, 0.4)
    stroke = p.sample_amplitude(0.45, 0.95)
    pitch = p.uniform(0, 0.6)
    half_spacing = p.uniform(0.05, 0.15)
    sweep = p.sample_noise(p.uniform(0, 0.4))
    abduction = p.uniform(0.1, 0.7)
    flexion = p.uniform(0.1, 0.9)
    shoulder_gain = p.uniform(0.1, 0.6)
    flick = p.uniform(0, 0.5)
    elbow_x = p.body.half_shoulders + p.body.upper_arm * abduction / np.hypot(1, abduction)
    yaw = np.tan(np.arcsin(min((elbow_x - half_spacing) / (p.body.forearm + 0.07), 0.8)))
    p.fist = max(p.fist, p.uniform(0.5, 1))
    arms = {}
    for side in (RIGHT, LEFT):
        side_phase = phase + lag * (side == LEFT)
        lift = stroke * p.uniform(0.85, 1.15) * sin(side_phase)
        upper_pitch = flexion + shoulder_gain * lift
        forearm_pitch = pitch + p.uniform(-0.1, 0.1) + lift
        hand_pitch = forearm_pitch + flick * sin(side_phase - 0.6)
        x = sweep - side * yaw
        arms[side] = p.body.point(
            side,
            path(side * abduction, cos(upper_pitch), sin(upper_pitch)),
            path(x, -sin(forearm_pitch), cos(forearm_pitch)),
            path(x, -sin(hand_pitch), cos(hand_pitch)),
        )
    return arms


def _play_guitar(p: Performer) -> Arms:
    neck = LEFT if p.uniform() < 0.88 else RIGHT
    strum = sin(p.sample_phase(1.6, 4.5)) * p.sample_amplitude(0.05, 0.13)
    slide = p.sample_noise(p.uniform(0.03, 0.2), 1.3)
    frets = path(neck * (p.uniform(0.3, 0.52) + slide), p.uniform(-0.05, 0.28) - 0.4 * slide, 0.22)
    frets += path(0, p.uniform(0, 0.2) * strum, 0) + p.sample_drift(0.015, 4)
    x = -neck * (p.uniform(0, 0.17) + p.uniform(-0.1, 0.6) * strum)
    strings = path(x, p.uniform(0.25, 0.42) + strum, p.uniform(0.15, 0.26))
    p.fist = max(p.fist, 0.5)
    return {
        neck: p.pose_reaching_arm(neck, frets, p.uniform(0, 0.4), path(0, -0.7, 0)),
        -neck: p.pose_reaching_arm(
            -neck, strings, p.uniform(0.6, 2), path(0, p.uniform(0, 7) * strum, 0)
        ),
    }


def _flap_arms(p: Performer) -> Arms:
    lift = p.uniform(0.9, 1.8) + p.sample_amplitude(0.3, 0.9) * sin(p.sample_phase(0.6, 1.8))
    directions = {
        side: path(side * sin(lift), cos(lift), p.uniform(0, 0.4)) for side in (RIGHT, LEFT)
    }
    return {
        side: p.body.point(side, direction, direction, direction)
        for side, direction in directions.items()
    }


def _wave_both_hands(p: Performer) -> Arms:
    phase = p.sample_phase(1, 2.8)
    return {
        side: _pose_waving_arm(p, side, phase + pi * p.rng.integers(2)) for side in (RIGHT, LEFT)
    }


def _raise_arms(p: Performer) -> Arms:
    phase, lag, half_spacing = p.sample_phase(0.7, 2), pi * p.rng.integers(2), p.uniform(0.15, 0.4)
    arms = {}
    for side in (RIGHT, LEFT):
        y = -0.25 + p.sample_amplitude(0.1, 0.22) * sin(phase + lag * (side == LEFT))
        arms[side] = p.pose_reaching_arm(
            side, path(side * half_spacing, y, p.uniform(0.1, 0.25)), 1.5
        )
    return arms


def _move_arms_randomly(p: Performer) -> Arms:
    return {
        side: p.pose_reaching_arm(
            side, path(side * 0.3, p.uniform(-0.25, 0.2), 0.3) + p.sample_drift(0.55, 1.6), 0.7
        )
        for side in (RIGHT, LEFT)
    }


def _perform_other_gesture(p: Performer) -> Arms:
    return (_flap_arms, _wave_both_hands, _raise_arms, _move_arms_randomly)[p.rng.integers(4)](p)


GESTURES: dict[str, Callable[[Performer], Arms]] = {
    "hand_clapping": _clap_hands,
    "right_hand_wave": partial(_wave_hand, side=RIGHT),
    "left_hand_wave": partial(_wave_hand, side=LEFT),
    "right_arm_clockwise": partial(_circle_arm, side=RIGHT, clockwise=True),
    "right_arm_counter_clockwise": partial(_circle_arm, side=RIGHT, clockwise=False),
    "left_arm_clockwise": partial(_circle_arm, side=LEFT, clockwise=True),
    "left_arm_counter_clockwise": partial(_circle_arm, side=LEFT, clockwise=False),
    "arm_roll": _roll_arms,
    "air_drums": _play_drums,
    "air_guitar": _play_guitar,
    "other_gestures": _perform_other_gesture,
}


def perform(gesture: str, body: Body, rng: np.random.Generator, t: NDArray) -> Pose:
    """The pose at each of the times `t`, in seconds."""
    p = Performer(body, rng, t)
    return p.build_pose(GESTURES[gesture](p))
