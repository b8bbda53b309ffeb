"""Mutant selection, the equivalence check and the pass criteria, without a simulator."""

import pytest

from tritwave_sw.errors import InputError, ToolError
from tritwave_tb.mutation.injection import inject_mutants
from tritwave_tb.mutation.results import (
    MutantClassifier,
    MutantResult,
    filter_mutants,
    find_failures,
    format_report,
    load_reasons,
)
from tritwave_tb.mutation.selection import Mutant

MUTANTS = [
    Mutant(n, f"core.x: and 00000{n} Y[0] inv", "m", "c", "Y", 0, "inv") for n in range(1, 9)
]
# `masked` cannot affect an output. Every fault at the other two signals does.
VERILOG = """
module tritwave_core(input a, b, input [3:0] c, d, output [3:0] sum, output parity, same, extra);
  {extra}
  wire masked = a ^ c[0];
  assign sum = c + d;
  assign parity = {parity};
  assign same = (b & masked) | b;
endmodule
"""


def inject_into_example(tmp_path, extra="", parity="(a ^ b) ^ d[0]"):
    (path := tmp_path / "core.v").write_text(VERILOG.format(extra=extra, parity=parity))
    core = inject_mutants([path], 10)
    return core, {mutant.identifier.split(":")[0]: mutant for mutant in core.mutants}


def test_only_changed_logic_gets_new_identifiers(tmp_path):
    _, before = inject_into_example(tmp_path)
    _, after = inject_into_example(tmp_path, "\n\nassign extra = (c < d) ^ a;", "(a ^ b) ^ d[1]")
    assert set(after) == {*before, "core.extra"}
    changed = [name for name in before if before[name].identifier != after[name].identifier]
    assert changed == ["core.parity"] and before["core.sum"].cell != after["core.sum"].cell


def test_identifier_ignores_generated_names(tmp_path):
    template = "wire _signal_{0} = a | b, gated_{0} = _signal_{0} & c[1];"
    template += "assign extra = ~gated_{0};"
    first, second = (inject_into_example(tmp_path, template.format(n))[1] for n in (7, 12))
    assert "core.gated" in first
    assert [m.identifier for m in first.values()] == [m.identifier for m in second.values()]


def test_equivalence_check_separates_masked_from_visible_faults(tmp_path):
    core, mutants = inject_into_example(tmp_path)
    names = "core.masked", "core.sum", "core.parity"
    assert [core.prove_equivalent(mutants[name]) for name in names] == [True, False, False]


def classify_mutant(*, equivalent=False, catching_check=None, reasons=None, baseline_fails=False):
    def run_check(name, mutant):
        if name == catching_check and (mutant or baseline_fails):
            raise ToolError("mismatch")

    classifier = MutantClassifier(lambda _: equivalent, run_check, reasons or {})
    result = classifier.classify(MUTANTS[0], ["likely"], ["other", "likely"])
    return result.status, result.detail


def test_classifier_assigns_each_status():
    reasons = {MUTANTS[0].identifier: "unreachable"}
    assert classify_mutant(equivalent=True) == ("equivalent", "")
    assert classify_mutant(catching_check="likely", reasons=reasons) == ("caught", "likely")
    assert classify_mutant(catching_check="other") == ("caught", "other")
    assert classify_mutant(reasons=reasons) == ("listed", "unreachable")
    assert classify_mutant() == ("survived", "")


@pytest.mark.parametrize("key", ["core.x", ".*", MUTANTS[1].identifier])
def test_reason_applies_only_to_exact_identifier(key):
    assert classify_mutant(reasons={key: "unreachable"}) == ("survived", "")


def test_check_that_fails_without_mutant_is_an_error():
    with pytest.raises(ToolError, match="mismatch"):
        classify_mutant(catching_check="likely", baseline_fails=True)


@pytest.mark.parametrize(
    ("statuses", "is_full_run", "expected"),
    [
        (["caught", "caught"], False, []),
        (["equivalent", "listed"], False, []),
        (["caught", "survived"], False, ["mutant 2 survived"]),
        ([], False, ["no mutant was run"]),
        (["caught"] * 6 + ["equivalent", "listed"], True, []),
        (["caught"] * 7 + ["survived"], True, ["mutant 8 survived"]),
        (["equivalent"] * 8, True, ["0 of 8 mutants were caught, below 75%"]),
    ],
)
def test_pass_criteria(statuses, is_full_run, expected):
    results = list(map(MutantResult, MUTANTS, statuses, strict=False))
    failures = find_failures(results, is_full_run=is_full_run)
    assert [message.split(":")[0] for message in failures] == expected


def test_filter_selects_by_number():
    assert filter_mutants(MUTANTS, " ") == MUTANTS
    assert filter_mutants(MUTANTS, "6 2,6") == [MUTANTS[5], MUTANTS[1]]


@pytest.mark.parametrize("selection", ["0", "2 9", "six"])
def test_filter_rejects_unknown_number(selection):
    with pytest.raises(InputError, match="from 1 to 8"):
        filter_mutants(MUTANTS, selection)


def test_blank_reason_is_rejected(tmp_path):
    (path := tmp_path / "survivors.toml").write_text('"a" = "unreachable"\n"b" = " "')
    with pytest.raises(InputError, match="reason for `b`"):
        load_reasons(path)


def test_full_report_names_obsolete_reasons():
    reasons = {MUTANTS[0].identifier: "unreachable", "removed": "unreachable"}
    report = format_report([MutantResult(MUTANTS[0], "listed")], reasons, is_full_run=True)
    assert report.startswith("1 listed\n") and report.count("obsolete") == 1
    assert report.endswith("obsolete reason: removed\n")
