"""The clock, frame timing and region of interest that a bundle is generated for."""

from dataclasses import replace

from tritwave_hw.config import Config
from tritwave_hw.driver import Mode
from tritwave_hw.rtl.frontends.sensor.ports import SENSOR_SIZES
from tritwave_sw.errors import InputError
from tritwave_sw.events.stream import MAX_SENSOR, Recording, Summary
from tritwave_sw.frames.builder import View
from tritwave_sw.frames.views import ViewOptions, adapt_view_options, choose_view
from tritwave_sw.network import FrameInput, Network

from .audio import choose_audio_clock_hz


def resolve_clock(
    config: Config, network: Network, clock_hz: int | None, engine_hz: int
) -> tuple[Config, int]:
    """Return the configuration and the frequency of `clk`: `engine_hz` by default, if separate.

    With a single clock, the sensor ports count their delays in its cycles, so it sets `sensor_hz`.
    """
    if config.frontend == "audio":
        return config, choose_audio_clock_hz(config, network, clock_hz)
    if clock_hz is None:
        return config, engine_hz if config.separate_clocks else config.sensor_hz
    if not 0 < clock_hz < 2**32:
        raise InputError(f"--clock-hz must be from 1 to {2**32 - 1}, not {clock_hz}")
    if config.separate_clocks or set(config.ports) <= {"stream", "evt2"}:
        return config, clock_hz
    try:
        return replace(config, sensor_hz=clock_hz), clock_hz
    except InputError as error:
        raise InputError(f"--clock-hz is sensor_hz on a core with one clock: {error}") from None


def create_mode(config: Config, clock_hz: int, rtc_hz: int | None) -> Mode:
    """Return a mode whose frame timer counts `rtc` if `rtc_hz` is given, else `clk`."""
    if rtc_hz is not None and config.frontend == "audio":
        raise InputError("--rtc-hz does not apply to audio: the sample clock ends the frames")
    if rtc_hz is not None and not 0 < rtc_hz <= clock_hz // 4:
        raise InputError(
            f"--rtc-hz must be from 1 to a quarter of clk's {clock_hz} Hz, not {rtc_hz}"
        )
    return Mode(rtc_hz or clock_hz, infer=config.engine, rtc=rtc_hz is not None)


def choose_sensor_view(
    config: Config, network: Network, sensor_size: tuple[int, int] | None, options: ViewOptions
) -> View | None:
    """Choose a view of a sensor whose default size is the first port's, or the network's."""
    if not isinstance(network.input, FrameInput):
        if sensor_size or options != ViewOptions():
            raise InputError("--sensor, --crop, --bin and the flips need a network for events")
        return None
    first_port, grid = config.ports[0] if config.ports else "", network.input
    size = sensor_size or SENSOR_SIZES.get(first_port, grid.sensor or (grid.width, grid.height))
    if not 0 < min(size) <= max(size) <= MAX_SENSOR:
        raise InputError(
            f"--sensor must be from 1x1 to {MAX_SENSOR}x{MAX_SENSOR}, not {size[0]}x{size[1]}"
        )
    sensor = Recording("the sensor", lambda: iter(()), size)
    return choose_view(
        sensor, Summary(0, 0, 0, 0, 0, 0), grid, adapt_view_options(options, network)
    )
