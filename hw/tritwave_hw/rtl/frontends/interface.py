"""The interface between a front end and the rest of the core."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from amaranth import Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...host.register_file import RegisterFile
from ..lib.layouts import get_frame_port_signature, get_occupancy_signature
from ..memory_port import MemoryPortSignature


def get_activity_range(config: Config) -> range:
    """Return the range of an input tensor's activity: for events, its non-zero trits."""
    if config.frontend == "audio":
        return range(1 << 16)
    return range(config.frames * config.height * config.width + 1)


class TensorStreamSignature(wiring.Signature):
    """A stream of input tensors that the consumer reads in place, as the producer sees it.

    valid     : Out(1)  One-cycle pulse for a new tensor, which is readable from the next cycle.
    ready     : In(1)   The consumer is idle. `valid` rises only in the cycle after `ready`.
    locked    : In(1)   The consumer owns `frames`, and the tensor must not change.
    frames    : In(frame_port)  Read port for a window of pixels, with a latency of one cycle.
    occupancy : In(occupancy)   The rows and columns that may contain non-zero trits.
    activity  : Out(range)      The tensor's non-zero trits, from the cycle after `valid`.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "ready": In(1),
                "locked": In(1),
                "frames": In(get_frame_port_signature(config)),
                "occupancy": In(get_occupancy_signature(config)),
                "activity": Out(get_activity_range(config)),
            }
        )


class NetworkInput(NamedTuple):
    """What the loaded image specifies about the network's input."""

    loaded: Value  # the other fields are valid
    shape: tuple[Value, Value, Value]  # channels, height, width
    parameters: data.View  # the image's record for the front end
    row_valid: Value  # pulse, while the domain `STORE` runs: `row` is a row of that record
    row_index: Value
    row: Value


class FrontEnd(wiring.Component, ABC):
    """Converts a stream of events from a source to a stream of input tensors.

    The source (`create_source`) implements the pin protocol and can run on the sensor clock. The
    component itself runs on the main clock, and its domain `sync` runs while `wake` is high.
    A subclass adds a port for each register field that it uses, and for each of its output pins.

    events         : In(stream(EVENT_LAYOUT))  The source's output, on the main clock.
    rtc            : In(1)   The asynchronous real-time clock pin.
    running        : In(1)   `control.run`. While it is low, `events` is not ready.
    clear          : In(1)   One-cycle pulse at a start. It discards all buffered input.
    tensor         : Out(TensorStreamSignature)  The input tensors.
    memory         : Out(MemoryPortSignature)    Only with `config.export`.
    settings_valid : Out(1)  While it is low, a start is rejected.
    busy           : Out(1)  Sets `status.busy`, and enables the domains `ACTIVE` and `ENGINE`.
    active_enable  : Out(1)  Enables the domain `ACTIVE`.
    wake           : Out(1)  Asynchronous enable of the domain `sync`.
    """

    EVENT_LAYOUT: ClassVar[data.Layout]

    def __init__(self, config: Config) -> None:
        self._config = config
        common = {
            "events": In(stream.Signature(self.EVENT_LAYOUT)),
            **dict.fromkeys(("rtc", "running", "clear"), In(1)),
            "tensor": Out(TensorStreamSignature(config)),
            **dict.fromkeys(("settings_valid", "busy", "active_enable", "wake"), Out(1)),
        }
        if config.export:
            common["memory"] = Out(MemoryPortSignature())
        super().__init__({**common, **self.get_output_pins(config), **self._get_members()})

    @abstractmethod
    def _get_members(self) -> dict[str, wiring.Member]:
        """Return the ports that the subclass adds for its registers."""

    @staticmethod
    @abstractmethod
    def get_source_pins(config: Config) -> dict[str, wiring.Member]:
        """Return the core's pins that belong to the source. They are on the sensor clock."""

    @staticmethod
    @abstractmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        """Return the core's pins that this component drives. They are on the main clock."""

    @staticmethod
    @abstractmethod
    def create_source(config: Config) -> wiring.Component | None:
        """Return a component with the source pins, `events` and `wake`, or None without pins."""

    @abstractmethod
    def get_clock_enables(self) -> dict[str, Value]:
        """Return the enable of each gated clock domain that only this front end uses."""

    @abstractmethod
    def bind_registers(self, m: Module, registers: RegisterFile, write_protect: Value) -> None:
        """Connect this front end's registers in the parent module `m`.

        `write_protect` is high while the core is running or busy.
        """

    @abstractmethod
    def bind_network(self, m: Module, registers: RegisterFile, network: NetworkInput) -> Value:
        """Connect `network.parameters`, and return whether the settings match the network.

        It is called after `bind_registers`, and only for a core with an engine.
        """
