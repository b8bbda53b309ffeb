"""The options for driving a clip into the core, and the constraints of each input port."""

from dataclasses import dataclass, replace

from tritwave_hw.config import Config
from tritwave_hw.target.audio import DEFAULT_GAIN
from tritwave_sw.audio.clip import AudioClip
from tritwave_sw.clip import BaseClip, Clip
from tritwave_sw.network import Network

from ..bfm.scanning import convert_to_scan_order
from ..learning.operations import Operation

TRACED_WINDOW_COUNT = 150  # the first windows, whose frames and layers the HTML report shows


@dataclass(frozen=True)
class DriveOptions:
    """The options for driving one clip into the core."""

    port: str = "stream"  # a sensor port, or `host` to write frames over the bus
    clock_hz: int | None = None  # if set, the frame timer runs for this clock and the host is idle
    stall_seed: int | None = None  # the seed of the sensor model's random delays
    trace_range: tuple[int, int] = (0, 0)  # the half-open range of windows whose layers are traced
    operations: tuple[Operation, ...] = ()  # on the prototype head, if the host ends the frames
    gain: int = DEFAULT_GAIN  # this and the next two are fields of `AudioMode`
    right: bool = False
    speaker: bool = False

    @property
    def uses_timer(self) -> bool:
        return bool(self.clock_hz)

    @property
    def is_traced(self) -> bool:
        return self.trace_range[1] > 0


def adapt_config_to_port(config: Config, port: str) -> Config:
    """Return `config` with `evt2` or `dvs132s` added, the latter without idle time."""
    if port == "evt2" and port not in config.ports:
        return replace(config, ports=(*config.ports, "evt2"))
    if port != "dvs132s":
        return config
    ports = tuple(dict.fromkeys((*config.ports, "dvs132s")))
    return replace(config, ports=ports, scan_period_us=0, scan_restart_us=1)


def adapt_clip_to_port(clip: BaseClip, config: Config, port: str) -> BaseClip:
    """Return `clip` as the sensor on `port` reports it."""
    if port == "pdm" and port in config.ports and isinstance(clip, AudioClip):
        from ..bfm.sigma_delta import convert_to_pdm  # imports numba

        return convert_to_pdm(clip, DEFAULT_GAIN)
    if port == "dvs132s" and isinstance(clip, Clip):
        return convert_to_scan_order(clip, config)
    return clip


def get_trace_range(network: Network, config: Config) -> tuple[int, int]:
    """Return the range of windows to trace, so that the HTML report can show their layers."""
    return 0, network.steps - 1 + TRACED_WINDOW_COUNT if config.trace else 0
