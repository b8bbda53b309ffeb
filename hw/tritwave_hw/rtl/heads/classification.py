"""The classification head."""

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.network import MAX_VOTES

from ...config import Config
from ...host.register_file import RegisterFile
from ...target.geometry import ceil_div
from ...target.prototypes import get_score_bits
from ..lib.bits import add_wire
from .interface import Head
from .majority_filter import MajorityFilter
from .score_buffer import ScoreBuffer
from .scores import ScoreRanker, get_class_range


def _get_settings_layout(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {
            "min_activity": 16,
            "min_margin": 16,
            "background": 8,
            "has_background": 1,
            "skip_idle": 1,
            "vote_length": range(MAX_VOTES + 1),
            "wake_mask": config.total_classes,
        }
    )


def _get_wake_registers(config: Config) -> list[str]:
    return [f"rejection_wake_{index}" for index in range(ceil_div(config.total_classes, 32))]


class ClassificationHead(Head):
    """Arg-max over the scores, rejection, and a majority filter over the last windows.

    Ports beyond those of `Head`:

    settings       : In(struct)  Rejection thresholds, vote length and wake mask.
    snapshot       : In(1)       The host reads `result`. Makes that result's scores readable.
    read_request, read_index, read_wait, read_score : As in `ScoreBuffer`.
    result_valid   : Out(1)      Pulse, one cycle after the last score.
    result_dropped : Out(1)      With `result_valid`: the previous result was not read.
    sequence       : Out(16)     The number of results since `clear`.
    winner         : Out(range)  The last result's predicted class.
    rejected       : Out(1)      The last result was rejected.
    was_skipped    : Out(1)      The last window was skipped.
    gesture, gesture_valid, wakeup : Out  As in `MajorityFilter`.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._low_activity = Signal(name="low_activity")

    def _get_members(self) -> dict[str, wiring.Member]:
        config = self._config
        flags = "result_valid", "result_dropped", "rejected", "was_skipped", "wakeup"
        return {
            "settings": In(_get_settings_layout(config)),
            **dict.fromkeys(("snapshot", "read_request"), In(1)),
            "read_index": In(get_class_range(config)),
            "read_wait": Out(1),
            "read_score": Out(signed(get_score_bits(config))),
            "sequence": Out(16),
            "winner": Out(get_class_range(config)),
            **dict.fromkeys(flags, Out(1)),
        }

    @staticmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        return {"gesture": Out(get_class_range(config)), "gesture_valid": Out(1)}

    @staticmethod
    def get_parameter_registers(config: Config) -> list[str]:
        return ["rejection_thresholds", "rejection_policy", *_get_wake_registers(config)]

    def bind_registers(self, m: Module, registers: RegisterFile) -> None:
        settings, mode = self.settings, registers.settings_mode.value
        thresholds, policy = registers.rejection_thresholds.value, registers.rejection_policy.value
        wake_words = [getattr(registers, name).value for name in _get_wake_registers(self._config)]
        vote_length = add_wire(m, "vote_length", Mux(mode.votes.any(), mode.votes, policy.votes))
        flags = registers.pending.hw_write_data
        m.d.comb += [
            settings.min_activity.eq(thresholds.min_activity),
            settings.min_margin.eq(thresholds.min_margin),
            settings.background.eq(policy.background),
            settings.has_background.eq(policy.has_background),
            settings.skip_idle.eq(policy.skip_idle),
            settings.vote_length.eq(Mux(mode.no_vote, 0, vote_length)),
            settings.wake_mask.eq(Cat(word.classes for word in wake_words)),
            self.snapshot.eq(registers.result.read),
            registers.result.hw_write_data.sequence.eq(self.sequence),
            registers.result.hw_write_data.winner.eq(self.winner),
            registers.result.hw_write_data.rejected.eq(self.rejected),
            registers.gesture.hw_write_data.winner.eq(self.gesture),
            registers.gesture.hw_write_data.valid.eq(self.gesture_valid),
            registers.activity.hw_write_data.count.eq(self.activity),
            registers.activity.hw_write_data.skipped.eq(self.was_skipped),
            registers.counters_unread.hw_write_data.eq(self.result_dropped),
            registers.counters_skipped.hw_write_data.eq(self.skipped),
            flags.result.eq(self.result_valid),
            flags.unread.eq(self.result_dropped),
            flags.gesture.eq(self.wakeup),
        ]
        self._bind_score_registers(m, registers)

    def _bind_score_registers(self, m: Module, registers: RegisterFile) -> None:
        ports = [
            getattr(registers, f"score_{index}") for index in range(self._config.total_classes)
        ]
        score_word = self._get_score_word(m)
        m.d.comb += [
            self.read_request.eq(Cat(port.requested for port in ports).any()),
            # `score` is aligned to its largest size, so the word address ends in the class index.
            self.read_index.eq(registers.access.address[2:]),
            *(port.wait.eq(self.read_wait) for port in ports),
            *(port.hw_write_data.value.eq(score_word) for port in ports),
        ]

    def _get_score_word(self, m: Module) -> Value:
        return self.read_score

    def elaborate(self, platform: object) -> Module:
        m, settings = Module(), self.settings
        ranker, majority = ScoreRanker(self._config), MajorityFilter(self._config)
        buffer = ScoreBuffer(self._config)
        m.submodules.ranker = ranker
        m.submodules.score_buffer = ResetInserter(self.clear)(buffer)
        m.submodules.majority_filter = ResetInserter(self.clear)(majority)

        low_activity = self._low_activity
        is_background = settings.has_background & (ranker.best_index == settings.background)
        is_background = add_wire(m, "is_background", is_background)
        reject = add_wire(m, "reject", low_activity | ranker.low_margin | is_background)
        m.d.comb += [
            ranker.score.eq(self.output_score),
            low_activity.eq(self.activity < settings.min_activity),
            ranker.min_margin.eq(settings.min_margin),
            buffer.score.eq(self.output_score),
            buffer.commit.eq(ranker.done),
            buffer.snapshot.eq(self.snapshot),
            buffer.read_request.eq(self.read_request),
            buffer.read_index.eq(self.read_index),
            self.read_wait.eq(buffer.read_wait),
            self.read_score.eq(buffer.read_score),
            self.result_dropped.eq(ranker.done & buffer.unread & ~self.snapshot),
            self.result_valid.eq(ranker.done),
            self.busy.eq(ranker.done),
            self.skip.eq(low_activity & settings.skip_idle),
            majority.valid.eq(self.result_valid | self.skipped),
            majority.accepted.eq(self.result_valid & ~reject),
            majority.winner.eq(ranker.best_index),
            majority.vote_length.eq(settings.vote_length),
            majority.wake_mask.eq(settings.wake_mask),
            self.gesture.eq(majority.gesture),
            self.gesture_valid.eq(majority.gesture_valid),
            self.wakeup.eq(majority.wakeup),
        ]

        with m.If(self.result_valid):
            m.d.sync += [
                self.sequence.eq(self.sequence + 1),
                self.winner.eq(ranker.best_index),
                self.rejected.eq(reject),
            ]
        with m.If(self.clear):
            m.d.sync += Cat(self.sequence, self.winner, self.rejected).eq(0)
        with m.If(self.clear | self.tensor_valid | self.skipped):
            m.d.sync += self.was_skipped.eq(self.skipped)
        return m
