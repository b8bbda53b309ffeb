"""Write the core's Verilog, its C driver, a network in C, constraints and a testbench."""

import json
import sys
from argparse import ArgumentParser, Namespace

from . import options
from .outputs import add_force_option, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out", type=options.parse_directory, required=True, metavar="DIR", help="output directory"
    )
    add_force_option(parser)
    options.add_config(parser, default=None)
    add("--network", metavar="NAME|FILE", help=f"{options.NETWORK_HELP}, if it fits the core")
    add(
        "--prefix",
        default="",
        metavar="NAME",
        help="start all Verilog module and file names with NAME_, so cores can share a design",
    )
    add("--fps", type=int, help="frames per second (default: the network's)")
    add(
        "--clock-hz",
        type=int,
        metavar="HZ",
        help=f"frequency of clk (default: sensor_hz, or {options.ENGINE_HZ} with separate clocks; "
        "for audio, the lowest that suits the network and every port)",
    )
    add(
        "--rtc-hz",
        type=int,
        metavar="HZ",
        help="frequency of rtc, to time frames by it instead of clk",
    )
    add(
        "--sensor",
        type=options.make_integers_parser(2, "640x480"),
        metavar="WxH",
        help="sensor size (default: that of the core's first port, or the network's grid)",
    )
    options.add_rejection_options(parser)
    options.add_detection_options(parser)
    options.add_view_options(parser)


def run(args: Namespace) -> None:
    from tritwave_hw.compiler import choose_config
    from tritwave_hw.verilog.prefix import add_prefix
    from tritwave_hw.verilog.writer import TOP
    from tritwave_sw.support.outputs import MANIFEST_NAME

    from ..bundle import generate_core_files, generate_default_testbench, generate_network_files
    from ..bundle.install import check_bundle, install_bundle
    from ..bundle.settings import choose_sensor_view, create_mode, resolve_clock

    top = add_prefix(TOP, args.prefix)
    required = args.network is not None
    network = options.load_network_option(args)
    config = choose_config(options.get_config_name(args, network), network)
    config, clock_hz = resolve_clock(config, network, args.clock_hz, options.ENGINE_HZ)
    mode = create_mode(config, clock_hz, args.rtc_hz)
    check_bundle(outputs := check_outputs(args), args.out, config, args.prefix)
    view = choose_sensor_view(config, network, args.sensor, options.get_view_options(args))
    network_texts, notes = generate_network_files(config, clock_hz, network, view, mode, required)
    testbench = (
        generate_default_testbench(config, network, view, args.prefix) if network_texts else {}
    )
    texts = (
        generate_core_files(config, clock_hz, args.prefix, testbench) | network_texts | testbench
    )
    bit_count = _count_storage_bits(texts)
    kept_paths = install_bundle(outputs, args.out, config, texts)

    for note in (*notes, *(f"Kept your version of {path}" for path in kept_paths)):
        print(note, file=sys.stderr)
    files = [args.out / name for name in (*texts, MANIFEST_NAME)]
    if args.json:
        verilog = [file for file in files if file.suffix == ".v"]
        sizes = {"multipliers": config.multipliers, "storage_bits": bit_count}
        report = {"top": top, "files": files, "verilog": verilog, **sizes, "clock_hz": clock_hz}
        print(json.dumps(report, default=str))
    else:
        print(*files, sep="\n")
        print(f"{top}: {config.multipliers:,} multipliers, {bit_count:,} bits of storage")


def _count_storage_bits(texts: dict[str, str]) -> int:
    """Count in the generated text, because the user may have replaced files in `--out`."""
    from tritwave_hw.verilog.writer import count_storage_bits

    return count_storage_bits(text for name, text in texts.items() if name.endswith(".v"))
