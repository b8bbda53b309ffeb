"""The majority filter over the predicted classes of the last windows."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.network import MAX_VOTES

from ...config import Config
from ..lib.bits import add_wire, build_mux, build_thermometer_code
from .scores import get_class_range


class MajorityFilter(wiring.Component):
    """One cycle after `valid`, outputs the vote that has more than half of the last `vote_length`.

    Without such a majority, the outputs hold their values.

    valid         : In(1)       One window's vote.
    accepted      : In(1)       The vote is for `winner`. Otherwise it is for no gesture.
    winner        : In(range)   The window's predicted class.
    vote_length   : In(range)   The number of windows in the filter. 0 disables it.
    wake_mask     : In(classes) One bit per class.
    gesture       : Out(range)  The last class with a majority. It holds when `gesture_valid` falls.
    gesture_valid : Out(1)      The last majority was for a class.
    wakeup        : Out(1)      With `valid`: the gesture changes to a class in `wake_mask`.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                **dict.fromkeys(("valid", "accepted"), In(1)),
                "winner": In(get_class_range(config)),
                "vote_length": In(range(MAX_VOTES + 1)),
                "wake_mask": In(config.total_classes),
                "gesture": Out(get_class_range(config)),
                **dict.fromkeys(("gesture_valid", "wakeup"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, winner = Module(), self.winner
        # A vote is a class index and, in its top bit, whether the window was accepted.
        past_votes = [Signal(len(winner) + 1, name=f"vote{age}") for age in range(1, MAX_VOTES)]
        accepted_vote = Cat(winner, 1)
        length_mask = add_wire(
            m, "length_mask", build_thermometer_code(self.vote_length, MAX_VOTES)
        )

        def has_majority(name: str, past_matches: Value) -> Value:
            matches = add_wire(m, f"{name}_matches", Cat(1, past_matches) & length_mask)
            count = add_wire(m, f"{name}_count", sum(matches))
            return add_wire(m, f"{name}_majority", count > self.vote_length >> 1)

        # Only the newest vote can gain a majority. `accepted` is on the critical path, so both of
        # its cases are counted in parallel.
        winner_majority = has_majority("winner", Cat(vote == accepted_vote for vote in past_votes))
        reject_majority = has_majority("reject", Cat(~vote[-1] for vote in past_votes))
        is_new_class = add_wire(m, "is_new_class", ~self.gesture_valid | (self.gesture != winner))
        update = add_wire(m, "update", self.valid & self.accepted & is_new_class & winner_majority)
        m.d.comb += self.wakeup.eq(update & build_mux(winner, list(self.wake_mask)))
        with m.If(self.valid):
            new_vote = Mux(self.accepted, accepted_vote, 0)
            m.d.sync += Cat(past_votes).eq(Cat(new_vote, *past_votes[:-1]))
        with m.If(update):
            m.d.sync += [self.gesture.eq(winner), self.gesture_valid.eq(1)]
        with m.Elif(self.valid & ~self.accepted & reject_majority):
            m.d.sync += self.gesture_valid.eq(0)
        return m
