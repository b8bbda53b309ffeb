"""The page's data for scores and the vote."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.reference.decision import Decision, summarise_decisions
from tritwave_tb.cosim.outcome import Outcome

from . import plots


class ClassificationView:
    template_name = "classification.html"

    def __init__(self, outcome: Outcome) -> None:
        self._is_audio = isinstance(outcome.clip.network.input, AudioInput)
        self._class_count = len(outcome.clip.network.classes)
        self._expected = list(outcome.clip.golden_decisions())
        self._actual: list[Decision] = outcome.decisions[: len(self._expected)]
        self.colours = plots.get_class_colours(self._class_count)
        self.skipped = [decision.scores is None for decision in self._actual]

    def describe_clip(self, axis: plots.TimeAxis) -> dict[str, Any]:
        golden, rtl = self._stack_scores(self._expected), self._stack_scores(self._actual)
        differs = ~np.isclose(golden, rtl, rtol=0, equal_nan=True).all(1)
        return {
            "class_noun": "word" if self._is_audio else "gesture",
            "result": summarise_decisions(self._actual),
            "scores_plot": plots.draw_scores(axis, golden, rtl, differs, self.colours),
            "vote_plot": plots.draw_vote(axis, self._actual, self._class_count),
        }

    def describe_window(self, index: int) -> dict[str, Any]:
        decision = self._actual[index]
        scores = {"rtl": decision.scores, "golden": self._expected[index].scores}
        return {
            **{side: [] if row is None else row.tolist() for side, row in scores.items()},
            "activity": decision.activity,
            "winner": decision.winner,
            "gesture": decision.gesture,
            "wakeup": decision.wakeup,
        }

    def _stack_scores(self, decisions: list[Decision]) -> NDArray:
        """Return a row for each window, which is NaN where there are no scores."""
        rows = np.full((len(self._expected), self._class_count), np.nan)
        for row, decision in zip(rows, decisions, strict=False):
            if decision.scores is not None:
                row[:] = decision.scores
        return rows
