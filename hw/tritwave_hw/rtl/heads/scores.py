"""The arg-max and the margin of an inference's scores."""

from amaranth import Module, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.prototypes import get_score_bits
from ..engine.engine import get_score_layout
from ..lib.bits import add_register, add_wire


def get_class_range(config: Config) -> range:
    """Return the range of a class index. It has at least one bit."""
    return range(max(config.total_classes, 2))


def get_ranked_score_layout(config: Config) -> data.StructLayout:
    """Return the engine's score layout, widened for the learned classes."""
    fields = {name: field.shape for name, field in get_score_layout(config)}
    wider = {"index": range(config.total_classes + 1), "value": signed(get_score_bits(config))}
    return data.StructLayout(fields | wider)


class ScoreRanker(wiring.Component):
    """Accepts one score per cycle, and tracks the best and whether its margin is too small.

    score      : In(score_layout)  The scores, in order of their class index.
    min_margin : In(16)      The smallest difference between the two best scores that is accepted.
    done       : Out(1)      Pulse, one cycle after the last score.
    best_index : Out(range)  With `done`: the class with the highest score, the lowest of a tie.
    low_margin : Out(1)      With `done`: the margin is below `min_margin`. Low for one class.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "score": In(get_ranked_score_layout(config)),
                "min_margin": In(16),
                "done": Out(1),
                "best_index": Out(get_class_range(config)),
                "low_margin": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, score = Module(), self.score
        best_score = Signal.like(score.value, name="best_score", reset_less=True)
        is_first = add_wire(m, "is_first", score.index == 0)
        deficit = add_wire(m, "deficit", best_score - score.value)
        is_best = add_wire(m, "is_best", score.valid & (is_first | deficit[-1]))
        m.d.sync += self.done.eq(score.valid & score.last)
        with m.If(is_best):
            m.d.sync += [best_score.eq(score.value), self.best_index.eq(score.index)]

        # A new best score leads all earlier ones by at least its lead over the previous best, so
        # one flag replaces the second-best score.
        last_deficit = add_register(m, "sync", "last_deficit", deficit, score.valid)
        has_second = add_register(m, "sync", "has_second", ~is_first, score.valid)
        was_low = add_register(m, "sync", "was_low", self.low_margin, score.valid)
        last_distance = add_wire(m, "last_distance", abs(last_deficit)[:-1])
        is_low = add_wire(
            m, "is_low", was_low & ~last_deficit[-1] | (last_distance < self.min_margin)
        )
        m.d.comb += self.low_margin.eq(has_second & is_low)
        return m
