"""The proof of the SPI subordinate, which holds for any activity on its pins."""

from amaranth import Cat

from tritwave_hw.host import spi
from tritwave_hw.host.register_map import ADDRESS_BITS

from .handshakes import add_unconstrained, build_access_rules
from .prover import Proof, implies


def build_subordinate_proof() -> Proof:
    proof = Proof()
    component = add_unconstrained(proof, spi.Subordinate(ADDRESS_BITS))
    bus, internal = component.bus, component.access
    initiator, target = build_access_rules(proof, internal)
    proof.assume(target.values())
    deselected_history = [bus.cs_n]
    for _ in range(3):
        deselected_history.append(proof.get_previous(deselected_history[-1]))
    starts = internal.valid & ~proof.get_previous(internal.valid)
    proof.assert_always(initiator)
    proof.assert_always(
        {
            "a request ends when it is done": ~(proof.get_previous(internal.done) & internal.valid),
            "no request starts while CS is high": implies(starts, ~deselected_history[-1]),
            "SDO is low while CS is high": implies(Cat(deselected_history).all(), ~bus.sdo),
        }
    )
    proof.add_cover("a read", internal.done)
    return proof
