"""Counts of the records that one pass over a file does not deliver as events."""

from collections import Counter
from dataclasses import dataclass, field

from ..errors import InputError

MAX_DROPPED_SHARE = 0.01


@dataclass
class ReadLog:
    """Both counters are keyed by a description of the records."""

    dropped: Counter[str] = field(default_factory=Counter)  # invalid events
    skipped: Counter[str] = field(default_factory=Counter)  # valid records that are not used
    examples: dict[str, str] = field(default_factory=dict)  # the first for each key of `dropped`

    def drop(self, reason: str, count: int, example: str) -> None:
        if count:
            self.dropped[reason] += int(count)
            self.examples.setdefault(reason, example)

    def skip(self, record_type: str, count: int) -> None:
        if count:
            self.skipped[record_type] += int(count)

    def check_share(self, kept_count: int) -> None:
        """Raise `InputError` if more than `MAX_DROPPED_SHARE` of all events were dropped."""
        total = kept_count + self.dropped.total()
        if self.dropped.total() > MAX_DROPPED_SHARE * total:
            raise InputError(
                f"{self.dropped.total():,} of {total:,} events are invalid, and the limit is "
                f"{MAX_DROPPED_SHARE:.0%}: {self._format_reasons()}"
            )

    def format_notes(self, kept_count: int) -> tuple[str, ...]:
        notes = []
        if count := self.dropped.total():
            total = kept_count + count
            notes.append(f"dropped {count:,} of {total:,} events: {self._format_reasons()}")
        if self.skipped:
            types = ", ".join(f"{name}: {count:,}" for name, count in self.skipped.items())
            notes.append(f"skipped records ({types})")
        return tuple(notes)

    def _format_reasons(self) -> str:
        return "; ".join(
            f"{count:,} {reason} (first: {self.examples[reason]})"
            for reason, count in self.dropped.most_common()
        )
