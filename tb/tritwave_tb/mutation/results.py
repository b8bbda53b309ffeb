"""Classification of mutants, and the pass criteria and the report of a mutation run."""

import json
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tritwave_sw.errors import InputError, ToolError

from .selection import Mutant

# A full run with fewer has a faulty equivalence check or too many listed survivors.
MIN_CAUGHT_FRACTION = 0.75

type Status = Literal["caught", "equivalent", "listed", "survived"]


@dataclass(frozen=True)
class MutantResult:
    mutant: Mutant
    status: Status
    detail: str = ""  # the check that caught it, or its listed reason

    def __str__(self) -> str:
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.mutant.number:3} {self.status}{detail}: {self.mutant.identifier}"


@dataclass
class MutantClassifier:
    prove_equivalent: Callable[[Mutant], bool]
    run_check: Callable[[str, Mutant | None], object]  # raises `ToolError` if the check fails
    reasons: Mapping[str, str]
    _verified_checks: set[str] = field(default_factory=set)  # they pass without a mutant

    def classify(
        self, mutant: Mutant, likely_checks: Sequence[str], all_checks: Sequence[str]
    ) -> MutantResult:
        """Run `likely_checks` first. Only a mutant without a listed reason also runs the rest."""
        if self.prove_equivalent(mutant):
            return MutantResult(mutant, "equivalent")
        reason = self.reasons.get(mutant.identifier)
        for name in likely_checks if reason else dict.fromkeys([*likely_checks, *all_checks]):
            if name not in self._verified_checks:
                self.run_check(name, None)
                self._verified_checks.add(name)
            try:
                self.run_check(name, mutant)
            except ToolError:
                return MutantResult(mutant, "caught", name)
        return (
            MutantResult(mutant, "listed", reason) if reason else MutantResult(mutant, "survived")
        )


def load_reasons(path: Path) -> dict[str, str]:
    """Return the reason for each accepted survivor, by its exact `Mutant.identifier`."""
    reasons = tomllib.loads(path.read_text())
    for identifier, reason in reasons.items():
        if not (isinstance(reason, str) and reason.strip()):
            raise InputError(f"{path}: the reason for `{identifier}` must be a non-empty string")
    return reasons


def filter_mutants(mutants: Sequence[Mutant], selection: str) -> list[Mutant]:
    """Return the mutants whose numbers are in `selection`, or all of them if it is empty."""
    by_number = {str(mutant.number): mutant for mutant in mutants}
    numbers = dict.fromkeys(selection.replace(",", " ").split()) or by_number
    if unknown := [number for number in numbers if number not in by_number]:
        raise InputError(f"MUTANTS must be numbers from 1 to {len(mutants)}, not {unknown[0]}")
    return [by_number[number] for number in numbers]


def find_failures(results: Sequence[MutantResult], *, is_full_run: bool) -> Iterator[str]:
    """Yield a message for each violated criterion. The run passes if there is none."""
    if not results:
        yield "no mutant was run"
    for result in results:
        if result.status == "survived":
            key = json.dumps(result.mutant.identifier)
            yield f"mutant {result.mutant.number} survived: add a test, or a reason for {key}"
    caught_count = sum(result.status == "caught" for result in results)
    if is_full_run and caught_count < MIN_CAUGHT_FRACTION * len(results):
        caught = f"{caught_count} of {len(results)} mutants were caught"
        yield f"{caught}, below {MIN_CAUGHT_FRACTION:.0%}"


def format_report(
    results: Sequence[MutantResult], reasons: Mapping[str, str], *, is_full_run: bool
) -> str:
    """Return the totals, each result, and after a full run the reasons that no mutant needed."""
    totals = Counter(result.status for result in results)
    lines = [", ".join(f"{count} {status}" for status, count in sorted(totals.items())), ""]
    lines += map(str, sorted(results, key=lambda result: result.status))
    if is_full_run:
        listed = {result.mutant.identifier for result in results if result.status == "listed"}
        lines += [f"obsolete reason: {key}" for key in reasons if key not in listed]
    return "\n".join([*lines, ""])
