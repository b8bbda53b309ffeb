"""The interface between an output head and the rest of the core."""

from abc import ABC, abstractmethod

from amaranth import Module, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...host.register_file import RegisterFile
from ..engine.engine import get_score_layout
from ..engine.loader import Loader
from ..frontends.interface import FrontEnd, get_activity_range


class Head(wiring.Component, ABC):
    """Converts the last layer's outputs to registers, flags and pins.

    The top level maps its domain `sync` to `ACTIVE`. It cannot stall an inference in progress.
    A subclass adds a port for each register field that it uses, and for each of its output pins.

    clear        : In(1)      One-cycle pulse at a start. It discards all earlier results.
    tensor_valid : In(1)      One-cycle pulse for each input tensor.
    activity     : In(range)  That tensor's non-zero trits, from the next cycle.
    skip         : Out(1)     In that next cycle, requests that no layer runs on the tensor.
    skipped      : In(1)      One-cycle pulse: the engine has accepted `skip`.
    score        : In(score_layout)  The last layer's raw sums, in order of their index.
    busy         : Out(1)     A result is incomplete. Sets `status.busy`, and enables the clock.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        common = {
            **dict.fromkeys(("clear", "tensor_valid", "skipped"), In(1)),
            "activity": In(get_activity_range(config)),
            "score": In(get_score_layout(config)),
            **dict.fromkeys(("skip", "busy"), Out(1)),
        }
        super().__init__({**common, **self.get_output_pins(config), **self._get_members()})

    @abstractmethod
    def _get_members(self) -> dict[str, wiring.Member]:
        """Return the ports that the subclass adds for its registers."""

    @staticmethod
    @abstractmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        """Return the core's pins that this component drives. They are on the main clock."""

    @staticmethod
    @abstractmethod
    def get_parameter_registers(config: Config) -> list[str]:
        """Return the names of the registers that the image initialises, in the image's order."""

    @abstractmethod
    def bind_registers(self, m: Module, registers: RegisterFile) -> None:
        """Connect this head's registers in the parent module `m`."""

    def bind_frontend(self, m: Module, frontend: FrontEnd) -> None:
        """Override to connect to the front end."""

    def get_clock_enables(self) -> dict[str, Value]:
        """Override to return the enable of each gated clock domain that only this head uses."""
        return {}

    def bind_engine(
        self, m: Module, writes: wiring.PureInterface, tensor: wiring.PureInterface
    ) -> None:
        """Override to observe every layer's `writes`, or to lower `tensor.ready` while busy."""

    def bind_loader(self, m: Module, loader: Loader) -> None:
        """Override to take the image's rows that follow those of the parameter registers."""

    def get_memory_ports(self) -> list[wiring.PureInterface]:
        """Override to write to system memory, in a core with `config.export`."""
        return []

    @property
    def output_score(self) -> data.View:
        """The scores that the head decides on, which the core's `score` pins show."""
        return self.score
