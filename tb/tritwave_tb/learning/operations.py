"""The host's operations on the prototype head, and their execution in the testbench."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import astuple
from typing import Any, NamedTuple

from tritwave_hw.driver import BusError, Driver, Prototype
from tritwave_sw.errors import InputError

LEARNING_FLAGS = ("learned", "no_activity", "table_full")
REFUSED = "refused"  # the result of an operation that the driver or the core rejects


class Operation(NamedTuple):
    """A method of `OperationPlayer`, called once `frame` frames have ended."""

    frame: int
    name: str
    arguments: tuple[Any, ...] = ()


class OperationPlayer:
    """Runs operations through the driver, and reports each result as a JSON value."""

    def __init__(
        self, driver: Driver, operations: Iterable[Operation], report: Callable[[object], None]
    ) -> None:
        self._driver, self._report = driver, report
        self._calls: dict[int, list[tuple[str, tuple[Any, ...]]]] = defaultdict(list)
        for frame, name, arguments in operations:
            self._calls[frame].append((name, arguments))

    async def run_operations(self, frame: int) -> None:
        for name, arguments in self._calls.pop(frame, ()):
            if name != "read_while_busy":
                await self._driver.wait_until_idle()
            try:
                self._report(await getattr(self, name)(*arguments))
            except BusError, InputError:
                self._report(REFUSED)

    async def learn(self, class_index: int, window_count: int) -> None:
        await self._driver.learn(class_index, window_count)

    async def end_example(self) -> bool:
        return await self._driver.end_example()

    async def delete(self, class_index: int) -> None:
        await self._driver.delete_class(class_index)

    async def load(self, class_index: int, values: list[int], count: int) -> None:
        await self._driver.load_prototype(class_index, Prototype(tuple(values), count))

    async def read(self, class_index: int) -> tuple[Any, ...]:
        return astuple(await self._driver.read_prototype(class_index))

    async def read_while_busy(self, class_index: int) -> list[tuple[Any, ...]]:
        """Return the distinct read-outs until the last window is done, which compete with it."""
        await self._driver.settle()
        prototypes = {await self.read(class_index)}
        while (await self._driver.read("status"))["busy"]:
            prototypes.add(await self.read(class_index))
        return list(prototypes)

    async def write_register(self, name: str, fields: dict[str, int]) -> None:
        """Write without the driver's checks, to test the core's own."""
        await self._driver.write(name, **fields)

    async def read_example(self) -> dict[str, int]:
        """Return the example's `active` bit and the learning flags, and clear those flags."""
        example, pending = [await self._driver.read(n) for n in ("learning_example", "pending")]
        flags = {name: pending[name] for name in LEARNING_FLAGS}
        await self._driver.write("pending", **flags)
        return {"active": example["active"], **flags}

    async def read_decision(self, class_count: int) -> dict[str, object]:
        """Return the outputs for the last window. `scores` is None if it was skipped."""
        driver = self._driver
        result = await driver.result(class_count)
        is_skipped = (await driver.read("activity"))["skipped"]
        return {
            "scores": None if is_skipped else result.scores,
            "winner": None if is_skipped or result.rejected else result.winner,
            "gesture": await driver.read_gesture(),
            "wakeup": bool((await driver.read("pending"))["gesture"]),
        }
