"""Procedurally generated periodic arm motions, which differ from the specific gestures.

A motion seed selects the arms, and each wrist's curve, position, size and tempo. A subject and a
take vary them slightly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy import cos, pi, sin
from numpy.typing import NDArray

from .body import LEFT, RIGHT, Body, Path, Pose, path
from .performer import Performer

_SEED_DOMAIN = 1 << 31  # separates these random streams from those of the gestures


def _trace_polygon(corner_count: int, phase: NDArray) -> NDArray:
    angles = np.linspace(0, 2 * pi, corner_count, endpoint=False)
    return np.interp(phase, angles, np.exp(1j * angles), period=2 * pi)


# Each maps a phase to a point of about unit size, as a complex number. The main axis is real.
_CURVES: dict[str, Callable[[NDArray], NDArray]] = {
    "line": lambda phase: sin(phase) + 0j,
    "swipe": lambda phase: sin(phase + 0.9 * sin(phase)) + 0j,  # fast one way, slow back
    "arc": lambda phase: sin(phase) + 0.45j * cos(2 * phase),
    "corner": lambda phase: sin(phase) + 1j * (np.abs(sin(phase)) - 0.5),
    "eight": lambda phase: sin(phase) + 0.55j * sin(2 * phase),
    "zigzag": lambda phase: sin(phase) + 0.35j * sin(4 * phase),
    "circle": lambda phase: 0.8 * np.exp(1j * phase),
    "triangle": lambda phase: _trace_polygon(3, phase),
}
_LOOPS = "circle", "triangle"
_STROKES = "line", "swipe", "arc", "corner"
_TWO_BEAT_CURVES = "eight", "zigzag", "triangle"


@dataclass(frozen=True)
class _Track:
    """One wrist's trajectory. Its x points away from the body, and its y down."""

    side: int
    curve: str
    center: complex  # in metres from the shoulder
    radius: float
    angle: float  # of the main axis
    direction: int  # -1 reverses time
    lag: float  # in radians of the phase
    depth: float  # the amplitude towards the camera
    flare: float
    hand_pitch: float

    @property
    def is_horizontal(self) -> bool:
        return self.curve in _STROKES and abs(sin(self.angle)) < 0.55

    @property
    def is_vertical(self) -> bool:
        return self.curve in _STROKES and abs(cos(self.angle)) < 0.55


@dataclass(frozen=True)
class Motion:
    tracks: tuple[_Track, ...]
    hertz: float
    fist: float

    @staticmethod
    def sample(seed: int) -> Motion:
        rng = np.random.default_rng([seed, _SEED_DOMAIN])
        while _resembles_gesture(tracks := _sample_tracks(rng)):
            pass
        is_slow = any(track.curve in _TWO_BEAT_CURVES for track in tracks)
        hertz = np.exp(rng.uniform(np.log(0.8), np.log(1.3 if is_slow else 2.2)))
        return Motion(tracks, hertz, rng.uniform())

    def perform(self, body: Body, subject_seed: list[int], take: int, t: NDArray) -> Pose:
        """Return the pose at each of the times `t`, in seconds."""
        style = np.random.default_rng([*subject_seed, _SEED_DOMAIN])
        p = Performer(body, np.random.default_rng([*subject_seed, take, _SEED_DOMAIN + 1]), t)
        hertz = self.hertz * np.exp(style.uniform(-0.15, 0.15))
        phase = p.sample_phase(0.93 * hertz, 1.07 * hertz)
        p.fist = float(np.clip(self.fist + style.uniform(-0.2, 0.2), 0, 1))
        pose = p.build_pose(
            {track.side: _pose_arm(p, style, track, phase) for track in self.tracks}
        )
        # The subject does not stand in exactly the same position in each take.
        return replace(pose, sway=pose.sway + p.uniform(-0.03, 0.03, 3) * [1, 0.3, 1])


def _sample_tracks(rng: np.random.Generator) -> tuple[_Track, ...]:
    """One arm, two arms with mirrored or parallel tracks, or two arms with unrelated ones."""
    first = _sample_track(rng, int(rng.choice([RIGHT, LEFT])))
    mirrored = replace(first, side=-first.side, lag=pi * rng.integers(2))
    # Reflection about the vertical axis undoes the mirroring, up to the curve's own symmetry.
    parallel = replace(mirrored, angle=pi - first.angle, direction=-first.direction)
    partners = (), (mirrored,), (parallel,), (_sample_track(rng, -first.side),)
    return first, *partners[rng.choice(4, p=[0.45, 0.2, 0.15, 0.2])]


def _sample_track(rng: np.random.Generator, side: int) -> _Track:
    uniform = rng.uniform
    return _Track(
        side,
        curve=str(rng.choice(list(_CURVES))),
        center=complex(uniform(-0.12, 0.18), uniform(-0.16, 0.26)),
        radius=uniform(0.13, 0.26),
        angle=uniform(0, 2 * pi),
        direction=int(rng.choice([-1, 1])),
        lag=0,
        depth=uniform(-0.08, 0.08),
        flare=uniform(0.2, 1.5),
        hand_pitch=uniform(0, 1.2),
    )


def _resembles_gesture(tracks: tuple[_Track, ...]) -> bool:
    if len(tracks) == 1:
        (track,) = tracks
        is_wave = (
            track.curve in _STROKES and abs(sin(track.angle)) < 0.75 and track.center.imag < 0.15
        )
        is_strum = track.is_vertical and track.center.imag > 0.18
        return track.curve in _LOOPS or is_wave or is_strum
    first, second = tracks
    is_clap = first.is_horizontal and second.is_horizontal and _moves_oppositely(first, second)
    is_drums_or_roll = first.is_vertical and second.is_vertical
    return is_clap or is_drums_or_roll


def _moves_oppositely(first: _Track, second: _Track) -> bool:
    """Return whether the two wrists move outwards at the same time."""
    signs = (cos(track.angle) * track.direction * cos(track.lag) for track in (first, second))
    return bool(np.prod(list(signs)) > 0)


def _pose_arm(p: Performer, style: np.random.Generator, track: _Track, phase: NDArray) -> Path:
    phase = track.direction * phase + track.lag + p.uniform(-0.15, 0.15)
    radius = track.radius * style.uniform(0.85, 1.15) * p.sample_amplitude(0.92, 1.08)
    angle = track.angle + style.uniform(-0.12, 0.12) + p.uniform(-0.06, 0.06)
    center = track.center + complex(*style.uniform(-0.035, 0.035, 2) + p.uniform(-0.015, 0.015, 2))
    point = center + radius * np.exp(1j * angle) * _CURVES[track.curve](phase)
    z = style.uniform(0.26, 0.36) + track.depth * sin(phase)
    wrist = p.body.shoulder(track.side) + path(track.side * point.real, point.imag, z)
    flare = track.flare * style.uniform(0.7, 1.3)
    return p.pose_reaching_arm(track.side, wrist, flare, path(0, -track.hand_pitch, 0))
