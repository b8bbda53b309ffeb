"""Measure a network's accuracy, false wake-ups, misses and latency on labelled recordings."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tritwave_sw.errors import InputError

from . import options
from .eval_detector import add_detector_arguments, run_detector
from .outputs import add_force_option, check_outputs

if TYPE_CHECKING:
    from tritwave_sw.evaluation import Streaming
    from tritwave_sw.network import Network

_DENOISER_OPTIONS = "directory", "split", "held_out", "jobs", "force", "network"
_AUDIO_OPTIONS = (
    *_DENOISER_OPTIONS,
    *("negatives", "stream", "min_activity", "min_margin", "votes", "wake_on"),
)


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "directory",
        nargs="?",
        type=Path,
        help="IBM's layout, tonic's, Speech Commands', `clean` and `noisy` audio, or one "
        "subdirectory per class; `background` holds negatives",
    )
    source.add_argument(
        "--simulated",
        type=int,
        metavar="COUNT",
        help="unseen simulated subjects, or a detector's scenes",
    )
    parser.add_argument(
        "--simulated-background",
        type=float,
        metavar="MINUTES",
        help="add this many minutes of unseen simulated scenes without a gesture",
    )
    parser.add_argument(
        "--scenes",
        type=options.parse_names,
        metavar="NAME,...",
        help="the scenes of --simulated-background, or of a detector's --simulated (default: all)",
    )
    parser.add_argument(
        "--negatives",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="audio files or directories without keywords: count their false wake-ups",
    )
    parser.add_argument(
        "--split",
        choices=("test", "validation", "train", "all"),
        help="default: test where the data has its own split or with --held-out, else all",
    )
    parser.add_argument(
        "--held-out",
        type=float,
        metavar="SHARE|COUNT",
        help="test on the last subjects, or else the last files of each class (default: 0.2)",
    )
    parser.add_argument(
        "--plot",
        type=_parse_plot_path,
        metavar="FILE",
        help="draw the confusion matrix, accuracy over time and the trade-off, as PNG, SVG or PDF",
    )
    parser.add_argument(
        "--stream",
        action="store_true",
        help="also join the clips into one stream, and measure accuracy after each change of "
        "class, or for audio the interrupts",
    )
    parser.add_argument(
        "--majority", type=int, default=1, metavar="N", help="majority filter over N results"
    )
    parser.add_argument(
        "--noise-hz", type=float, default=0, metavar="HZ", help="add noise events at each pixel"
    )
    parser.add_argument(
        "--offset",
        type=_parse_offset,
        default=(0, 0),
        metavar="X,Y",
        help="move every event this many sensor pixels right and down",
    )
    parser.add_argument(
        "--jobs",
        type=options.make_integer_parser(1),
        default=os.process_cpu_count() or 1,
        metavar="N",
        help="worker processes (default: one for each usable core)",
    )
    add_force_option(parser)
    options.add_network(parser)
    options.add_recording_options(parser)
    add_detector_arguments(parser)


def run(args: Namespace) -> None:
    from tritwave_sw.datasets.audio_pairs import find_paired_directories
    from tritwave_sw.datasets.speech import holds_audio, holds_speech_commands
    from tritwave_sw.ir.audio import AudioInput

    is_audio = bool(args.negatives or (args.directory and holds_audio(args.directory)))
    if is_audio and args.network is None:
        has_words = args.negatives or holds_speech_commands(args.directory)
        is_paired = not has_words and find_paired_directories(args.directory)
        args.network = "denoise" if is_paired else "keywords"
    elif args.network is None and args.directory:
        from tritwave_sw.datasets.detection.layout import holds_boxes

        args.network = "people" if holds_boxes(args.directory) else None
    network = _load_network(args)
    if isinstance(network.input, AudioInput):
        _evaluate_audio(args, cast("Network", network))
    elif is_audio:
        path = args.negatives[0] if args.negatives else args.directory
        raise InputError(f"{path}: it is audio, and the network does not take audio")
    else:
        _evaluate_events(args, network)


def _evaluate_audio(args: Namespace, network: Network) -> None:
    from tritwave_sw.ir.denoising import Denoising

    from ..reports.audio import print_keyword_evaluation
    from ..reports.denoising import print_quality
    from ..workflows.denoising import evaluate_pairs
    from ..workflows.keywords import run_keyword_evaluation

    is_denoiser = isinstance(network.task, Denoising)
    allowed = _DENOISER_OPTIONS if is_denoiser else _AUDIO_OPTIONS
    add_arguments(parser := ArgumentParser())
    for name, default in vars(parser.parse_args([])).items():
        if name not in allowed and getattr(args, name) != default:
            kind = "a denoiser" if is_denoiser else "a network for audio"
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}")
    if is_denoiser:
        scores = evaluate_pairs(network, args.directory, args.split, args.held_out, args.jobs)
        print_quality(*scores, args.json)
        return
    selection = args.directory, args.split, args.held_out, args.negatives
    report = run_keyword_evaluation(network, *selection, args.stream, args.jobs)
    print_keyword_evaluation(report, args.json)


def _evaluate_events(args: Namespace, network: Network | Streaming) -> None:
    from tritwave_sw.evaluation import Perturbation
    from tritwave_sw.ir.detection import Detection
    from tritwave_sw.network import Network

    from ..reports.evaluation import print_evaluation
    from ..workflows.evaluation import ClipSources, run_evaluation

    outputs = check_outputs(args, args.plot)
    sources = ClipSources(
        directory=args.directory,
        read_options=options.get_read_options(args),
        split=args.split,
        held_out=args.held_out,
        simulated_subjects=args.simulated,
        background_minutes=args.simulated_background,
        scenes=args.scenes,
    )
    if isinstance(network, Network) and isinstance(network.task, Detection):
        run_detector(args, network, sources)
        return
    if args.split == "validation":
        raise InputError("--split validation is for audio and detection: choose test, train or all")
    if args.label_names:
        raise InputError("--label-names applies only to a detector")
    result = run_evaluation(
        network,
        sources,
        options.get_view_options(args),
        perturbation=Perturbation(args.noise_hz, args.offset),
        majority=args.majority,
        measure_stream=args.stream,
        jobs=args.jobs,
    )
    print_evaluation(result.evaluation, result.description, args.json, result.extra_keys)
    if args.plot:
        from ..reports.plots.evaluation import plot_evaluation

        with outputs.write(args.plot) as plot_path:
            plot_evaluation(result.evaluation, result.description, plot_path)


def _load_network(args: Namespace) -> Network | Streaming:
    from tritwave_sw.support.extras import require_extra
    from tritwave_sw.training.baselines.float_network import FORMAT

    if args.network is None or not FORMAT.matches_file(Path(args.network)):
        return options.load_network_option(args)
    for name in ("min_activity", "min_margin", "votes", "wake_on"):
        if getattr(args, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to a float network")
    require_extra("train", "torch")
    from tritwave_sw.training.baselines.float_model import load_float

    return load_float(Path(args.network), args.fps)


def _parse_plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ArgumentTypeError(f"{text!r} must end in .png, .svg or .pdf")
    return Path(text)


def _parse_offset(text: str) -> tuple[int, int]:
    try:
        x, y = map(int, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not two integers, as in 20,-5") from None
    return x, y
