"""The proofs hold, and the prover refutes false properties."""

import pytest
from amaranth import Signal

from tritwave.cli import main
from tritwave_tb.formal import PROOFS, engine, run_proof
from tritwave_tb.formal.prover import Proof

SLOW_PROOFS = (
    *(f"frame_buffer_{name}" for name in ("0_0", "1_2", "4_3", "one_port", "serial")),
    "register_file",
)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow if name in SLOW_PROOFS else ()) for name in PROOFS],
)
def test_proof_holds_and_is_not_vacuous(name):
    results = run_proof(name)
    assert [result.goal for result in results if not result.holds] == []
    assert {"always", "can"} <= {result.kind for result in results}


def test_each_property_kind_can_fail():
    proof, count, unreset_bit = Proof(), Signal(4), Signal(reset_less=True)
    proof.m.d.sync += [
        count.eq(count + (proof.add_input(1) & (count < 9))),
        unreset_bit.eq(unreset_bit),
    ]
    proof.assert_always(
        {"true": count < 10, "false": count < 9, "false without a reset": ~unreset_bit}
    )
    proof.add_cover("true", count == 9)
    proof.add_cover("false", count == 10)
    proof.assert_recurs("true", proof.check_stable(count))
    proof.assert_recurs("false", count == 9)
    proof.assert_increasing("false", proof.add_input(1), 0, count)
    proof.assert_within("false", 20, 1, count == 9)
    assert all(result.holds is (result.goal == "true") for result in proof.check_goals())


def test_termination_proof_fails_without_descriptor_check(monkeypatch, capsys):
    monkeypatch.setattr(engine, "is_legal_descriptor", lambda layer, config: layer.taps.any())
    assert main(["formal", "jobs"]) == 1
    assert "FALSE     jobs: a block's micro-ops are in increasing order" in capsys.readouterr().out
