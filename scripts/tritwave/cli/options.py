"""Options that several commands share."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .outputs import add_force_option

if TYPE_CHECKING:
    from tritwave_sw.clip import Clip
    from tritwave_sw.events import ReadOptions, Recording
    from tritwave_sw.frames.views import ViewOptions
    from tritwave_sw.network import Network, Rejection
    from tritwave_sw.support.workers import Workers

    from ..workflows.clips import ClipOpener

ENGINE_HZ = 17_600_000  # the engine clock in the paper
NETWORK_HELP = "default: keywords for audio, gesture-nano for --config nano, else gesture"


def add_network(parser: ArgumentParser) -> None:
    parser.add_argument("--network", metavar="NAME|FILE", help=NETWORK_HELP)
    add_rejection_options(parser)


def add_rejection_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("rejection (default: the network's settings)").add_argument
    for option, help_text in {
        "--min-activity": "reject a window with fewer than N non-zero trits",
        "--min-margin": "reject a result whose best score leads the second by less than N",
        "--votes": "the gesture follows the majority of the last N windows; 0 disables the vote",
    }.items():
        add(option, type=make_integer_parser(0), metavar="N", help=help_text)
    add(
        "--wake-on",
        type=parse_names,
        metavar="CLASS,...",
        help="only these classes raise the gesture interrupt",
    )


def add_detection_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("detection (default: the network's settings)").add_argument
    add("--threshold", type=float, metavar="P", help="the lowest score of a box, between 0 and 1")
    add("--max-boxes", type=make_integer_parser(1), metavar="N", help="the capacity of the list")


def add_config(parser: ArgumentParser, default: str | None = "fast") -> None:
    parser.add_argument(
        "--config",
        default=default,
        metavar="PRESET|FILE",
        help="fast, nano, paper, compact, tenn, tiny, audio, detect, fit (to the network), or a "
        f"file (default: {default or 'fast; for quantised operators, a preset that fits, or fit'})",
    )


def get_config_name(args: Namespace, network: Network, default: str = "fast") -> str:
    """Return --config, or else `default` for a ternary network, or a core that runs `network`."""
    if args.config or not network.graph.is_quantised:
        return args.config or default
    from tritwave_hw.compiler import compile_network
    from tritwave_hw.config import PRESETS
    from tritwave_sw.errors import InputError

    for name, config in PRESETS.items():
        with suppress(InputError):
            compile_network(network, config)
            return name
    return "fit"


def add_read_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("recording properties (for files that omit them)").add_argument
    add(
        "--time-unit", type=str.lower, choices=("s", "ms", "us", "ns"), help="for tables and arrays"
    )
    add("--columns", metavar="t,x,y,p", help="the column order of a table; _ skips a column")
    add(
        "--sensor", type=make_integers_parser(2, "640x480"), metavar="WxH", help="the sensor's size"
    )
    encodings = ("evt2", "evt2.1", "evt3")
    add("--encoding", type=str.lower, choices=encodings, help="for a headerless RAW file")
    add("--decimal-mark", choices=("point", "comma"), help="for text with times like 80,048")
    add("--swap-polarity", action="store_true", help="read ON as OFF, and OFF as ON")


def add_view_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("from sensor to network (default: centred to fit)").add_argument
    add(
        "--crop",
        type=make_integers_parser(4, "80,0,480,480"),
        metavar="LEFT,TOP,W,H",
        help="in sensor pixels",
    )
    add("--flip-x", action="store_true", help="mirror left and right")
    add("--flip-y", action="store_true", help="mirror top and bottom")
    add("--bin", type=int, metavar="N", help="merge N x N pixels: 1, 2, 4 ... 128")


def add_recording_options(parser: ArgumentParser) -> None:
    """Add the options that `open_clip_option` reads."""
    parser.add_argument("--fps", type=int, help="frames per second (default: the network's)")
    add_read_options(parser)
    add_view_options(parser)


def get_read_options(args: Namespace) -> ReadOptions:
    from tritwave_sw.events import ReadOptions

    return ReadOptions(
        args.time_unit,
        args.columns,
        args.sensor,
        args.swap_polarity,
        args.encoding,
        args.decimal_mark,
    )


def get_view_options(args: Namespace) -> ViewOptions:
    from tritwave_sw.frames.views import ViewOptions

    return ViewOptions(args.crop, args.flip_x, args.flip_y, args.bin)


def get_network_name(args: Namespace) -> str:
    """Return --network, or else the shipped network for the input files or for --config."""
    from tritwave_sw.audio import is_audio_file

    if args.network is not None:
        return args.network
    if any(map(is_audio_file, getattr(args, "recordings", ()))):
        return "keywords"
    config = getattr(args, "config", None) or ""
    preset = config.removeprefix("fit:").removesuffix("+learn")
    return {"nano": "gesture-nano", "detect": "people", "audio": "keywords"}.get(preset, "gesture")


def load_network_option(args: Namespace) -> Network:
    """Load --network, and apply --fps and the rejection options."""
    from tritwave_sw.errors import InputError
    from tritwave_sw.ir.audio import AudioInput
    from tritwave_sw.network_file import load_network

    network = load_network(get_network_name(args))
    network = replace(network, rejection=override_rejection(args, network.rejection))
    network = _override_detection(args, network)
    if getattr(args, "fps", None) is None:
        return network
    if isinstance(network.input, AudioInput):
        raise InputError("--fps does not apply to audio: the network's hop sets the frame rate")
    return replace(network, input=replace(network.input, fps=args.fps))


def _override_detection(args: Namespace, network: Network) -> Network:
    probability, max_boxes = (getattr(args, name, None) for name in ("threshold", "max_boxes"))
    if probability is None and max_boxes is None:
        return network
    from tritwave_sw.detector import override_detection

    return override_detection(network, probability, max_boxes)


def override_rejection(args: Namespace, rejection: Rejection) -> Rejection:
    """Return `rejection` with the values of the rejection options that were given."""
    values = {name: getattr(args, name, None) for name in ("min_activity", "min_margin", "votes")}
    values["wake_classes"] = getattr(args, "wake_on", None)
    return replace(rejection, **{key: value for key, value in values.items() if value is not None})


def open_clip_option(args: Namespace, source: Path | str | Recording, network: Network) -> Clip:
    """Open a file or a recording of events as an input of `network`."""
    from tritwave_sw.clip import Clip
    from tritwave_sw.errors import InputError

    clip = make_clip_opener(args, network).open_clip(source)
    if not isinstance(clip, Clip):
        raise InputError(f"{clip.name}: `tritwave {args.command}` takes only event recordings")
    return clip


def make_clip_opener(args: Namespace, network: Network) -> ClipOpener:
    from ..workflows.clips import ClipOpener

    return ClipOpener(network, get_read_options(args), get_view_options(args))


def make_workers(args: Namespace) -> Workers:
    from tritwave_sw.support.workers import Workers

    return Workers(args.jobs, args.cluster)


def parse_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def make_integer_parser(minimum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise ArgumentTypeError(f"{text!r} is not an integer of at least {minimum}")
        return int(text)

    return parse


def add_batch_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("batch runs").add_argument
    add("--jobs", type=make_integer_parser(1), default=1, metavar="N", help="worker processes")
    add("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add("--junit", type=Path, metavar="FILE", help="write the results as JUnit XML")
    add_force_option(parser)


def parse_directory(text: str) -> Path:
    """Parse the path of a directory that exists or can be created."""
    path = Path(text)
    if any(part.exists() and not part.is_dir() for part in (path, *path.parents)):
        raise ArgumentTypeError(f"{text}: not a directory")
    return path


def make_integers_parser(count: int, example: str) -> Callable[[str], tuple[int, ...]]:
    def parse(text: str) -> tuple[int, ...]:
        parts = re.split(r"\s*[x,\u00d7]\s*", text.strip().lower())
        if len(parts) != count or not all(part.isdecimal() for part in parts):
            raise ArgumentTypeError(f"{text!r} is not {count} integers, as in {example}")
        return tuple(map(int, parts))

    return parse
