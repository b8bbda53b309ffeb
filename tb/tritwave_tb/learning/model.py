"""The expected result of each operation, from the golden model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import InputError
from tritwave_sw.network import Trits
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import Decision, decide_steps
from tritwave_sw.reference.prototypes import EMPTY_SCORE, PrototypeTable

from .operations import LEARNING_FLAGS, REFUSED, Operation


class OperationModel:
    """Has the methods of `OperationPlayer`, on the golden model's table.

    decision     : The last window's, if it has one.
    was_learning : Whether an example was in progress when the last frame ended.
    """

    def __init__(self, clip: BaseClip, capacity: int) -> None:
        self._clip, self.table = clip, PrototypeTable(clip.network, capacity)
        self.first_class = len(clip.network.built_in_classes)
        self.decision: Decision | None = None
        self.was_learning = False

    def run_clip(
        self, get_operations: Callable[[int], Iterable[Operation]]
    ) -> list[tuple[Operation, object]]:
        """Return the operations for each count of ended frames, with their expected results."""
        clip, results = self._clip, []

        def run_operations(frame: int) -> None:
            for operation in get_operations(frame):
                try:
                    results.append((operation, getattr(self, operation.name)(*operation.arguments)))
                except InputError:
                    results.append((operation, REFUSED))
            self.was_learning = self.table.is_learning

        def iterate_frames() -> Iterator[Trits]:
            for index, frame in enumerate(clip.frames()):
                run_operations(index)
                yield frame
            run_operations(clip.frame_count)

        steps = golden.run(clip.network, iterate_frames(), self.table)
        for decision in decide_steps(clip.network, steps):
            self.decision = decision
        return results

    def learn(self, class_index: int, window_count: int) -> object:
        entry = self._get_entry(class_index)
        self.table.start_example(entry, window_count)
        return None if entry < len(self.table.counts) else REFUSED

    def end_example(self) -> bool:
        """The operation is valid only while an example is in progress and `learned` is clear."""
        self.table.end_example()
        return self.table.learned

    def delete(self, class_index: int) -> None:
        self.table.delete_entry(self._get_entry(class_index))

    def load(self, class_index: int, values: list[int], count: int) -> None:
        self.table.load_entry(self._get_entry(class_index), np.array(values), count)

    def read(self, class_index: int) -> list[Any]:
        values, count = self.table.read_entry(self._get_entry(class_index))
        return [(values * bool(count)).tolist(), count]

    def read_while_busy(self, class_index: int) -> list[list[Any]]:
        return [self.read(class_index)]

    def write_register(self, name: str, fields: dict[str, int]) -> object:
        """The operation is used only for writes that the register map lists as locked."""
        return REFUSED

    def read_example(self) -> dict[str, int]:
        table = self.table
        flags = {name: int(getattr(table, name)) for name in LEARNING_FLAGS}
        table.learned = table.no_activity = table.table_full = False
        return {"active": int(table.is_learning), **flags}

    def read_decision(self, class_count: int) -> dict[str, object]:
        decision = self.decision
        assert decision is not None
        scores = None if decision.scores is None else decision.scores.tolist()
        return {
            "scores": scores and scores + [EMPTY_SCORE] * (class_count - len(scores)),
            **{name: getattr(decision, name) for name in ("winner", "gesture", "wakeup")},
        }

    def _get_entry(self, class_index: int) -> int:
        if self.table.is_learning:
            raise InputError("an example is in progress")
        return class_index - self.first_class
