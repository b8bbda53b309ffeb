"""The two classes that the testbench needs for a kind of output."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:  # neither process imports the other's modules
    from tritwave_sw.network import Network

    from ..options import DriveOptions
    from ..scoreboard import Difference
    from ..vector_run import VectorRun


@dataclass(frozen=True)
class Comparison:
    """A head's actual outputs, and their mismatches with the golden model."""

    decisions: list[Any]  # becomes `Outcome.decisions`
    failures: list[tuple[int, Difference | str]]  # each with the index of its window


class Scoreboard(ABC):
    """Compares a monitor's log with the golden model, in the runner's process."""

    monitor_name: ClassVar[str]  # its `Monitor`, as MODULE:CLASS in this package

    def get_settings(self, network: Network) -> dict[str, Any]:
        """Return the monitor's settings as JSON values. They contain no expected value."""
        return {}

    @abstractmethod
    def compute_expected(self, clip: Any) -> Any:
        """Run the golden model on `clip`. The runner does so while the simulator runs."""

    @abstractmethod
    def compare_outputs(
        self, clip: Any, options: DriveOptions, logged: Mapping[str, list], expected: Any
    ) -> Comparison:
        """Compare `logged`, the logged values by kind, with the result of `compute_expected`.

        A missing or extra value is a failure. A `Difference` makes the runner repeat the clip
        with tracing, to find the first wrong layer.
        """

    def get_expected_flags(self, options: DriveOptions, expected: Any) -> dict[str, bool]:
        """Return whether each of the head's flags is pending at the end, for the regression."""
        return {}


class Monitor:
    """Logs one vector's outputs with `run.log_value`, in the simulator's process."""

    def __init__(self, run: VectorRun, settings: dict[str, Any]) -> None:
        self.run, self.settings = run, settings

    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        """Return coroutines that run from before the core starts until the vector ends."""
        return []

    def handle_window_start(self, window: int) -> None:
        """Sample pins when the input of `window` is complete, before its inference starts."""

    async def read_window(self, window: int) -> None:
        """Wait for the result of `window`, and read its registers. The source waits meanwhile."""

    async def read_final_state(self) -> dict[str, Any]:
        """Return values for `Outcome.counts`, once the core has stopped."""
        return {}
