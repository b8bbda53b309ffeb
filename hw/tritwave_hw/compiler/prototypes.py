"""A network's requirements on the prototype head, and that head's rows of the image."""

from collections.abc import Iterator

from tritwave_sw.network import Network

from ..config import Config
from ..target.prototypes import ROW, SETTINGS, RowKind
from .limits import Requirement


def can_learn(network: Network) -> bool:
    """Return whether `network` has a ternary hidden layer, whose output is its embedding."""
    return len(network.layers) > 1 and not network.graph.is_quantised


def iterate_prototype_requirements(network: Network, config: Config) -> Iterator[Requirement]:
    """Yield the requirements of the learned classes, and of learning more on a core that can."""
    if learned_count := len(network.learned_classes):
        alternative = None if config.learned_classes else "add +learn, as in --config nano+learn"
        subject, unit = "the prototype head", "learned classes"
        yield Requirement("learned_classes", learned_count, subject, unit, alternative)
    if can_learn(network) and (learned_count or config.learned_classes):
        _, position_count = network.embedding_shape
        subject = f"an embedding of {position_count} steps or pixels"
        yield Requirement("embedding_bits", position_count.bit_length() + 1, subject, "bits")


def build_prototype_rows(network: Network, has_embedding: bool) -> list[int]:
    """Return the rows that follow the `rejection` registers, for a legalised `network`."""
    learning, settings = network.learning, {"first_class": len(network.built_in_classes)}
    if has_embedding:
        settings |= {
            "has_embedding": 1,
            "layer": len(network.layers) - 2,
            "last_channel": network.embedding_shape[0] - 1,
            "shift": learning.shift,
        }
    rows = [
        (RowKind.SETTINGS, SETTINGS.const(settings).as_bits()),
        (RowKind.OFFSET, learning.offset),
    ]
    for prototype, count in zip(
        learning.prototypes.tolist(), learning.counts.tolist(), strict=True
    ):
        rows += [*((RowKind.VALUE, value) for value in prototype), (RowKind.COUNT, count)]
    modulus = 1 << ROW["payload"].width
    return [ROW.const({"kind": kind, "payload": value % modulus}).as_bits() for kind, value in rows]
