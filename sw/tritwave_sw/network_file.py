"""The network file: arrays in a safetensors file, and everything else as JSON in its header.

Version 1 has the header keys `input`, `layers`, `classes` and `description`. Version 2 adds
`rejection`, version 3 adds `learning`, and version 4 adds `task` and the quantised operators. The
tags and keys are in `ir.registry`, `ir.operators` and `ir.quantised`.
"""

from math import prod
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .errors import InputError
from .ir.schema import decode_keys, drop_nulls, encode_keys, map_keys
from .ir.serialisation import (
    decode_input,
    decode_operator,
    decode_task,
    encode_input,
    encode_operator,
    encode_task,
)
from .network import Layer, Learning, Network, Rejection
from .support.settings import convert_table
from .support.tensor_file import TensorFormat

FORMAT = TensorFormat("a tritwave network", "tritwave", 4, "numpy")
SHIPPED = Path(__file__).parent / "networks"
REJECTION_KEYS = map_keys(
    "background", "min_activity", "min_margin", "skip_idle", "votes", "wake_classes"
)
LEARNING_KEYS = map_keys("offset", "shift")
LEARNING_TENSORS = {"learning.prototypes": "prototypes", "learning.counts": "counts"}
_MAX_VALUES = 1 << 28  # a gigabyte as floats


def save_network(network: Network, path: str | Path) -> None:
    arrays: dict[str, NDArray] = {}
    layer_headers = []
    for index, layer in enumerate(network.layers):
        layer_header, layer_arrays = encode_operator(layer)
        layer_headers.append(layer_header)
        arrays |= {f"{index}.{key}": array for key, array in layer_arrays.items()}
    learning = network.stored_learning
    if learning and network.learned_classes:
        arrays |= encode_keys(learning, LEARNING_TENSORS)
    header = {
        "input": encode_input(network.input),
        "layers": layer_headers,
        "classes": network.classes,
        "description": network.description,
        "rejection": encode_keys(network.rejection, REJECTION_KEYS),
        "learning": learning and encode_keys(learning, LEARNING_KEYS),
        "task": network.task and encode_task(network.task),
    }
    FORMAT.save(Path(path), header, arrays)


def load_network(source: str | Path) -> Network:
    """Load a shipped network by its name, or any network by its path."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    path = shipped.get(source, Path(source)) if isinstance(source, str) else source
    if not path.is_file():
        raise InputError(f"{source}: no such file, nor a shipped network ({', '.join(shipped)})")
    with FORMAT.open_file(path) as (header, arrays):
        layers = tuple(_decode_layer(i, entry, arrays) for i, entry in enumerate(header["layers"]))
        classes, description = tuple(header["classes"]), str(header["description"])
        if not isinstance(header["classes"], list) or len(set(classes)) < len(classes):
            raise InputError("`classes` must be a list of different names")
        # For version 1, the defaults keep the scores and reject empty windows.
        rejection = _decode_rejection(header.get("rejection", {}))
        learning = _decode_learning(header.get("learning"), arrays)
        encoder = decode_input(header["input"])
        task = None if header.get("task") is None else decode_task(header["task"])
        network = Network(encoder, layers, classes, description, rejection, learning, task)
        _check_size(network)
        return network


def _decode_layer(index: int, header: dict[str, Any], arrays: dict[str, NDArray]) -> Layer:
    prefix = f"{index}."
    layer_arrays = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
    try:
        return decode_operator(header, layer_arrays)
    except InputError as error:
        raise InputError(f"layer {index + 1}: {error}") from None


def _decode_rejection(header: dict[str, Any]) -> Rejection:
    return convert_table(Rejection, decode_keys(drop_nulls(header), REJECTION_KEYS), "rejection")


def _decode_learning(header: dict[str, Any] | None, arrays: dict[str, NDArray]) -> Learning | None:
    if header is None:
        return None
    tensors = {key: arrays[key] for key in LEARNING_TENSORS if key in arrays}
    return Learning(**decode_keys(header, LEARNING_KEYS), **decode_keys(tensors, LEARNING_TENSORS))


def _check_size(network: Network) -> None:
    """Limit memory use: a header of a few bytes can describe arbitrarily large feature maps."""
    graph = network.graph
    retained_count = 0  # of a quantised graph: the outputs and states of all layers so far
    for node in graph.nodes:
        if graph.is_quantised:
            retained_count += prod(node.output.shape) + node.state_size
        value_count = max(node.operator.count_working_values(node.operand_shape), retained_count)
        if value_count > _MAX_VALUES:
            raise InputError(
                f"{node.label}: it works on {value_count} values, and the limit is {_MAX_VALUES}"
            )
