"""The interface between a driver and a bus."""

from collections.abc import Sequence
from typing import Protocol


class BusError(RuntimeError):
    """The core refused a transfer."""


class Bus(Protocol):
    """32-bit transfers, which raise `BusError` if the core refuses them."""

    async def read(self, address: int) -> int: ...

    async def write(self, address: int, words: Sequence[int]) -> None:
        """Write each word in turn to the one address."""
