"""The driver's methods for scores, gestures and learned classes."""

from dataclasses import dataclass

from tritwave_sw.ir.prototypes import MAX_COUNT
from tritwave_sw.ir.validation import require, require_integer

from ..target.prototypes import MAX_CLASSES, MAX_EXAMPLE_WINDOWS, get_prototype_bits
from .base import BaseDriver


@dataclass(frozen=True)
class Result:
    sequence: int
    winner: int
    scores: list[int]
    rejected: bool = False  # `winner` is no gesture, by the rejection settings


@dataclass(frozen=True)
class Prototype:
    """A learned class. It is valid only with the network that it was learned with."""

    values: tuple[int, ...]  # by channel
    count: int  # of the windows merged into it; 0 for an empty entry


class ClassificationDriver(BaseDriver):
    async def read_gesture(self) -> int | None:
        """Return the class that the vote holds, or None while there is no gesture."""
        fields = await self.read("gesture")
        return fields["winner"] if fields["valid"] else None

    async def result(self, classes: int) -> Result:
        """Return the last result. Its scores belong to it, even if another arrives meanwhile."""
        summary = await self.read("result")
        scores = await self._read_signed(f"score_{index}" for index in range(classes))
        return Result(summary["sequence"], summary["winner"], scores, bool(summary["rejected"]))

    async def learn(self, class_index: int, window_count: int) -> None:
        """Make the next `window_count` windows an example that adds or extends a class.

        It returns at once. A class beyond the table sets the flag `table_full`, and is an error.
        """
        require_integer("window_count", window_count, 1, MAX_EXAMPLE_WINDOWS)
        classes, _ = await self._read_table()
        require(class_index >= classes.start, _describe_range(class_index, classes))
        await self.write("learning_select", index=min(class_index, MAX_CLASSES))
        await self.write("learning_example", windows=window_count)
        require(
            class_index in classes, f"the table is full: {_describe_range(class_index, classes)}"
        )

    async def end_example(self) -> bool:
        """End the example early, and do as `wait_for_example`. Its merged windows remain."""
        self._check_has_head()
        await self.write("learning_example", windows=0)
        return await self.wait_for_example()

    async def wait_for_example(self) -> bool:
        """Wait until the last example has ended, and return whether it had an active window."""
        self._check_has_head()
        return bool((await self._wait_until_clear("active", "learning_example"))["merged"])

    async def delete_class(self, class_index: int) -> None:
        await self._select_entry(class_index)
        await self.write("learning_count", windows=0)

    async def read_prototype(self, class_index: int) -> Prototype:
        channel_count = await self._select_entry(class_index)
        values = await self._read_signed(["learning_prototype"] * channel_count)
        return Prototype(tuple(values), (await self.read("learning_count"))["windows"])

    async def load_prototype(self, class_index: int, prototype: Prototype) -> None:
        """Replace a class by a prototype from `read_prototype`, also while the core runs."""
        limit = 1 << get_prototype_bits(self._config) - 1
        require_integer("a prototype's count", prototype.count, 0, MAX_COUNT)
        for value in prototype.values:
            require_integer("a prototype's value", value, -limit, limit - 1)
        channel_count = await self._select_entry(class_index)
        require(
            len(prototype.values) == channel_count,
            f"the prototype has {len(prototype.values)} channels, and the network {channel_count}",
        )
        await self.write("learning_count", windows=0)
        words = [value % 2**32 for value in prototype.values]
        await self._bus.write(self._registers["learning_prototype"].address, words)
        await self.write("learning_count", windows=prototype.count)

    async def _select_entry(self, class_index: int) -> int:
        """Select a learned class, and return the channel count of a prototype."""
        classes, channel_count = await self._read_table()
        require(class_index in classes, _describe_range(class_index, classes))
        await self.write("learning_select", index=class_index)
        return channel_count

    async def _read_table(self) -> tuple[range, int]:
        """Return the table's class indices and channel count, unless it is locked."""
        self._check_has_head()
        table, example = await self.read("learning_table"), await self.read("learning_example")
        require(table["channels"] > 0, "learning needs a loaded network with a hidden layer")
        require(not example["active"], "an example is in progress: wait for it, or end it")
        first_class = table["first_class"]
        return range(first_class, first_class + self._config.learned_classes), table["channels"]

    def _check_has_head(self) -> None:
        require(self._config.learned_classes > 0, "the core cannot learn: its learned_classes is 0")


def _describe_range(class_index: int, classes: range) -> str:
    return f"a learned class's index must be from {classes[0]} to {classes[-1]}, not {class_index}"
