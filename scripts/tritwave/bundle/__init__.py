"""The files for integrating a core: Verilog, driver, network, constraints and documentation."""

from collections.abc import Iterable
from importlib.metadata import version
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

from peakrdl_cheader.c_standards import CStandard
from peakrdl_cheader.exporter import CHeaderExporter

from tritwave_hw.compiler import DoesNotFit, compile_network
from tritwave_hw.compiler.clock import check_clock
from tritwave_hw.compiler.limits import check_requirement
from tritwave_hw.config import Config
from tritwave_hw.config_file import format_config
from tritwave_hw.core import signature
from tritwave_hw.driver import Mode, setting_words
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_hw.rtl.signoff.dft import get_test_pins
from tritwave_hw.target.audio import MICROPHONE_PORTS
from tritwave_hw.target.registers import compile_address_map
from tritwave_hw.verilog.prefix import add_prefix, prefix_modules
from tritwave_hw.verilog.writer import TOP, generate_core_verilog
from tritwave_sw.frames.builder import View
from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import FrameInput, Network

from .audio import count_half_period
from .rendering import render_template
from .testbench import choose_ports, create_test_clip, generate_testbench_files, is_testable
from .upf import generate_upf


def generate_core_files(
    config: Config, clock_hz: int, prefix: str = "", testbench_names: Iterable[str] = ()
) -> dict[str, str]:
    """Return the core's files by name, the Verilog first. FuseSoC also lists `testbench_names`."""
    verilog, top = prefix_modules(generate_core_verilog(config), prefix), add_prefix(TOP, prefix)
    package = {"name": add_prefix("tritwave", prefix), "version": version("tritwave")}
    driver_names = ["tritwave.h", "tritwave.c", *["tritwave_spi.h"] * (config.bus == "spi")]
    has_power_domain = config.power_gating and config.engine
    return {
        **verilog,
        "config.toml": format_config(config),
        **_render(
            "tritwave.core",
            top=top,
            verilog=verilog,
            package=package,
            testbench=list(testbench_names),
        ),
        "tritwave.sdc": generate_sdc(config, clock_hz, config.sensor_hz, top=top),
        **({"tritwave.upf": generate_upf(verilog, top)} if has_power_domain else {}),
        **_render("registers.md", top=top, registers=compile_address_map(config)),
        **_generate_register_header(config),
        **{name: (Path(__file__).parent / "firmware" / name).read_text() for name in driver_names},
    }


def generate_sdc(
    config: Config, clock_hz: int, sensor_hz: int, unit_ps: float = 1000, top: str = TOP
) -> str:
    """Return the SDC, for a library whose unit of time is `unit_ps`."""
    others = {"sensor_clk": sensor_hz, "bus_clk": clock_hz} if config.separate_clocks else {}
    clocks = {"clk": clock_hz, **others}
    values = {"clocks": clocks, "pins": _group_pins_by_clock(config, clocks), "unit_ps": unit_ps}
    return _render("tritwave.sdc", top=top, config=config, **values)["tritwave.sdc"]


def generate_network_files(
    config: Config, clock_hz: int, network: Network, view: View | None, mode: Mode, required: bool
) -> tuple[dict[str, str], list[str]]:
    """Return the network in C by file name, and notes for the user.

    A network that does not fit the core raises `DoesNotFit` if `required`, else gives only a note.
    """
    try:
        return _render_network(config, clock_hz, network, view, mode), []
    except DoesNotFit as error:
        if required:
            raise
        return {}, [f"No network in C is written: {error}"]


def generate_default_testbench(
    config: Config, network: Network, view: View | None, prefix: str
) -> dict[str, str]:
    """Return a testbench with simulated input, or nothing if no result can be tested."""
    if not (config.engine and is_testable(network)):
        return {}
    clip = create_test_clip(network, view)
    if choose_ports(config, clip) is None:
        return {}
    return generate_testbench_files(config, clip, prefix=prefix)


def _render_network(
    config: Config, clock_hz: int, network: Network, view: View | None, mode: Mode
) -> dict[str, str]:
    """For a core without an engine, the file has only the frame settings."""
    input_units = {"frames": "frames in a window", "height": "rows", "width": "columns"}
    for (setting, unit), size in zip(input_units.items(), network.input.shape, strict=True):
        check_requirement(config, setting, size, "the input", unit)
    program = compile_network(network, config) if config.engine else None
    settings = setting_words(config, network.input, view, mode)
    if program:
        check_clock(program, clock_hz, "raise --clock-hz, or choose a faster --config")
    image = program.image.tolist() if program else []
    values = {"network": network, "image": image, "settings": settings, "mode": mode}
    sizes = _get_sizes(network)
    if config.frontend == "audio":
        sizes["half_period"] = count_half_period(config, clock_hz)
    return _render("tritwave_network.c", config=config, sizes=sizes, **values)


def _get_sizes(network: Network) -> dict[str, int]:
    """Return the fields of `tritwave_network_t` that only some cores have."""
    encoder, sizes = network.input, {}
    if isinstance(encoder, ImageInput):
        sizes["frame_bytes"] = prod(encoder.shape)
    if isinstance(network.task, Detection):
        is_downsampled = isinstance(encoder, FrameInput) and encoder.downsample
        sizes["cell_size"] = network.task.stride << is_downsampled
    return sizes


def _render(name: str, **values: object) -> dict[str, str]:
    return {name: render_template(name, **values)}


def _generate_register_header(config: Config) -> dict[str, str]:
    with TemporaryDirectory() as directory:
        path = Path(directory, "tritwave_registers.h")
        # C99, because the later standards' header needs the C library's assert.h.
        options = {"std": CStandard.gnu99, "reuse_typedefs": False}
        CHeaderExporter().export(compile_address_map(config), str(path), **options)
        # A compiler reads a packed word byte by byte, and the core rejects partial accesses.
        return {path.name: path.read_text().replace("__packed__", "__aligned__(4)")}


def _group_pins_by_clock(config: Config, clocks: Iterable[str]) -> dict[str, dict[str, list[str]]]:
    """Return the input and output pins of each clock."""
    port_clocks: dict[str, str] = dict.fromkeys(
        set(config.ports) - set(MICROPHONE_PORTS), "sensor_clk"
    )
    port_clocks |= dict.fromkeys(("bus", "export", "irq"), "bus_clk")
    pins: dict[str, dict[str, list[str]]] = {clock: {"input": [], "output": []} for clock in clocks}
    pins["clk"]["input"].append("rst")
    for name, is_input, _ in iterate_ports(signature(config).create()):
        if name not in (*pins, *get_test_pins(config)):
            clock = port_clocks.get(name.split("_")[0], "clk") if config.separate_clocks else "clk"
            pins[clock]["input" if is_input else "output"].append(name)
    return pins
