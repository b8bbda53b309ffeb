"""The two classes that the testbench needs for a kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:  # neither process imports the other's modules
    from tritwave_hw.config import Config

    from ..options import DriveOptions
    from ..vector_run import VectorRun


class Source(ABC):
    """Writes a clip's stimulus, in the runner's process.

    The testbench needs only a `BaseClip`. The source may require a subclass.
    """

    driver_name: ClassVar[str]  # its `SourceDriver`, as MODULE:CLASS in this package

    @abstractmethod
    def validate_options(self, options: DriveOptions, clip: Any, config: Config) -> None:
        """Raise `InputError` unless `clip` can be driven with `options` into the core."""

    @abstractmethod
    def write_stimulus(self, directory: Path, clip: Any, options: DriveOptions) -> dict[str, Any]:
        """Write files into `directory`, and return the driver's settings as JSON values."""

    def get_driven_clip(self, clip: Any, options: DriveOptions, logged: Mapping[str, list]) -> Any:
        """Return `clip` with the frame boundaries that the core used."""
        return clip

    def compare_inputs(self, clip: Any, logged: Mapping[str, list]) -> Iterable[tuple[int, str]]:
        """Return the window and a message for each wrong output of the front end."""
        return ()

    def get_expected_counts(self, clip: Any, counts: Mapping[str, Any]) -> dict[str, int]:
        """Return the expected increments of the front end's counters, for the regression."""
        return {}


class SourceDriver(ABC):
    """Drives one vector's stimulus, in the simulator's process."""

    def __init__(self, run: VectorRun, settings: dict[str, Any]) -> None:
        self.run, self.settings = run, settings

    @abstractmethod
    async def drive_stimulus(self) -> None:
        """Start the core, and return once it has accepted the whole stimulus.

        Call `run.handle_frame_end` whenever the core ends a frame. If the host reads each
        result, await `run.prepare_frame_end` before causing the end of a frame.
        """

    @property
    @abstractmethod
    def progress(self) -> object:
        """A value that changes whenever the core accepts input, for the watchdog."""

    @property
    def stall_cycles(self) -> int:
        """The longest expected time without `progress`, in addition to one inference."""
        return 0

    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        """Return coroutines that run from before the core starts until the vector ends."""
        return []

    def get_counts(self) -> dict[str, int]:
        """Return the values that join the core's counters in `Outcome.counts`."""
        return {}
