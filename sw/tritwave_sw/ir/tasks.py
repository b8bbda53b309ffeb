"""The interface of the settings of tasks other than classification."""

from typing import Protocol

from .graph import Graph


class Task(Protocol):
    """How a network's output is interpreted. The class has an entry in `registry.TASK_TYPES`."""

    def check_graph(self, graph: Graph, classes: tuple[str, ...]) -> None:
        """Raise `InputError` unless the task can run `graph` with the class names `classes`."""
