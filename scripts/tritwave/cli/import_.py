"""Convert a QONNX model, as Brevitas exports it, and check the result against it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import options
from .outputs import add_force_option, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL.onnx")
    add("--out", type=Path, metavar="FILE", help="default: MODEL.safetensors")
    add(
        "--classes",
        type=options.parse_names,
        metavar="A,B,...",
        help="class names, in order (default: indices)",
    )
    add(
        "--check",
        nargs="+",
        default=[],
        metavar="RECORDING",
        help="compare on these recordings or images, in addition to random inputs",
    )
    add_force_option(parser)
    options.add_config(parser)
    add = parser.add_argument_group("the model's input").add_argument
    add(
        "--input",
        choices=("events", "image"),
        help="trits or 8-bit pixels (default: by the model's input quantiser and shape)",
    )
    add(
        "--input-shape",
        type=int,
        nargs=3,
        metavar=("CHANNELS", "ROWS", "COLUMNS"),
        help="of a flat input (default: a square image)",
    )
    add(
        "--pixel-range",
        type=float,
        nargs="+",
        metavar="VALUE",
        help="the model's input for pixel 0 and for pixel 255, or such a pair for each channel "
        "(default: 0 1)",
    )
    add = parser.add_argument_group(
        "the frame settings that the model was trained with"
    ).add_argument
    add("--fps", type=int, default=30, help="default: %(default)s")
    add("--stride", type=int, default=3, help="frames between windows (default: %(default)s)")
    add("--no-downsample", action="store_true", help="the model's input is the full capture grid")
    add("--any-polarity", action="store_true", help="also accept recordings without polarity")
    options.add_read_options(parser)
    options.add_view_options(parser)


def run(args: Namespace) -> None:
    from tritwave_sw.network import FrameInput

    from ..reports.importing import print_import
    from ..workflows.importing import import_model

    output_path = args.out or args.model.parent / f"{args.model.stem}.safetensors"
    frame_input = FrameInput(
        args.fps,
        stride=args.stride,
        downsample=not args.no_downsample,
        needs_polarity=not args.any_polarity,
    )
    result = import_model(
        args.model,
        output_path,
        check_outputs(args, output_path),
        classes=args.classes,
        frame_input=frame_input,
        input_kind=args.input,
        input_shape=args.input_shape and tuple(args.input_shape),
        pixel_range=args.pixel_range,
        config_name=args.config,
        recordings=args.check,
        read_options=options.get_read_options(args),
        view_options=options.get_view_options(args),
    )
    print_import(result, args.json)
