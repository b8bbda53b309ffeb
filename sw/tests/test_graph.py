"""Type inference and explicit state in `Network.graph`."""

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.ir.graph import History, HistoryKind, build_graph
from tritwave_sw.ir.tensors import DataType, Layout, Tensor
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, TemporalConv

ENCODER = FrameInput(frames=2, width=4, height=4)


def create_arrays(*shape):
    return np.ones(shape, np.int8), np.zeros(shape[0], np.int32), np.ones(shape[0], np.int32)


TEMPORAL_CONV = TemporalConv(*create_arrays(3, 2, 4))
CONV2D = Conv2d(*create_arrays(5, 3, 3, 3), pool=(2, 2))
CONV1D = Conv1d(*create_arrays(6, 5, 2))
CLASSIFIER = Classifier(np.ones((2, 6, 7), np.int8))


def test_graph_has_typed_tensors_and_histories():
    graph = build_graph(ENCODER, [TEMPORAL_CONV, CONV2D, CONV1D, CLASSIFIER])
    tensors = [
        Tensor("input", DataType.TERNARY, Layout.MAP, (2, 2, 2)),
        Tensor("layer1", DataType.TERNARY, Layout.MAP, (3, 2, 2)),
        Tensor("layer2", DataType.TERNARY, Layout.MAP, (5, 1, 1)),
        Tensor("layer3", DataType.TERNARY, Layout.SEQUENCE, (6, 7)),
        Tensor("layer4", DataType.INTEGER, Layout.SCORES, (2,), -42, 42),
    ]
    assert [node.input for node in graph.nodes] == tensors[:-1]
    assert [node.output for node in graph.nodes] == tensors[1:]
    assert [node.history for node in graph.nodes] == [
        History(HistoryKind.MAPS, 4, (2, 2, 2)),
        None,
        History(HistoryKind.VECTORS, 7, (5,)),
        None,
    ]
    assert (graph.outputs, graph.warm_up_count) == ({"scores": tensors[-1]}, 9)


def test_plain_cnn_has_no_state():
    graph = build_graph(ENCODER, [Classifier(np.ones((3, 2, 2, 2), np.int8))])
    assert (graph.nodes[0].history, graph.warm_up_count) == (None, 0)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([], "one classifier"),
        ([TEMPORAL_CONV, CONV2D, CONV1D, CONV2D, CLASSIFIER], "layer 4: .* cannot follow"),
        ([CONV1D, Classifier(np.ones((2, 6, 1, 1), np.int8))], "layer 1: .* classifier over steps"),
    ],
)
def test_invalid_layer_order_raises(layers, message):
    with pytest.raises(InputError, match=message):
        build_graph(ENCODER, layers)
