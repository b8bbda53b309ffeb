"""The engine's RAMs, whose ports, clocks and depths follow from the configuration."""

from ...config import Config
from ..cells.ram import Ram
from ..domains import LOAD, STORE

MIN_MACRO_WORDS = 64  # RAM macros are at least this deep, and latches leak ten times as much


def get_ram_depth(config: Config, word_count: int) -> int:
    """Return the depth of a RAM of `word_count` words. In a serial core, it suits a macro."""
    return max(word_count, MIN_MACRO_WORDS) if config.is_serial else word_count


class ParameterRam(Ram):
    """A RAM that the image fills: weights, thresholds or layer descriptors.

    With two ports, it is written in the domain `store` and read in the domain `read`. With one,
    both are in `shared`. The engine is idle during writes, so they never collide with reads.
    """

    energy_block = "weight memory"
    always_on = True

    def __init__(
        self, config: Config, word_count: int, width: int, read: str, shared: str = LOAD
    ) -> None:
        write, read = (shared, shared) if config.ram_ports == 1 else (STORE, read)
        depth = get_ram_depth(config, word_count)
        super().__init__(depth, width, write=write, read=read, ports=config.ram_ports)
