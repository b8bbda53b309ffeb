"""Real Brevitas exports. Expected scores come from PyTorch, never from the ONNX file."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from brevitas.quant import SignedBinaryActPerTensorConst as Binary
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tritwave_sw.errors import InputError
from tritwave_sw.importing.check import compute_layer_outputs, generate_random_windows
from tritwave_sw.importing.qonnx import import_qonnx, read_qonnx
from tritwave_sw.importing.quantised.inputs import InputOptions
from tritwave_sw.importing.sensitivity import find_responsive_input
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network
from tritwave_sw.reference import golden

pytestmark = pytest.mark.filterwarnings("ignore")
WINDOW, SEQUENCE = (1, 2, 8, 8), (1, 4, 2, 8, 8)


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def make_ternary(layer_type):
    return lambda *sizes, **options: layer_type(
        *sizes, **{"weight_bit_width": 2, "bias": False, **options}
    )


conv, conv1d, linear = map(make_ternary, (qnn.QuantConv2d, qnn.QuantConv1d, qnn.QuantLinear))


def make_activation(bits=2):
    return qnn.QuantHardTanh(bit_width=bits, narrow_range=True, min_val=-0.9, max_val=0.9)


def make_norm(layer_type=nn.BatchNorm2d):
    """Of six channels. Some are decreasing, and one is constant."""
    layer = layer_type(6, momentum=None)
    layer.weight.data = torch.tensor([1.0, -1.1, 0.0, -0.7, 0.8, 1.4])
    layer.bias.data = torch.tensor([-0.3, 0.1, 0.7, -0.6, -0.5, 0.2])
    return layer


def make_head(size):
    return [nn.Flatten(), linear(size, 5)]


def make_first_conv(**options):
    return conv(2, 6, 3, padding=1, **options)


def make_sequence_layers(*layers):
    """From `SEQUENCE` to (batch, 6, 4)."""
    cnn = make_first_conv(), nn.AdaptiveAvgPool2d(1), make_norm(), make_activation()
    rows = Lambda(lambda x: x.reshape(-1, 4, 6).transpose(1, 2))
    return [Lambda(lambda x: x.flatten(0, 1)), *cnn, rows, *layers]


def make_causal_block():
    return (
        nn.ConstantPad1d((2, 0), 0),
        conv1d(6, 6, 2, dilation=2),
        make_norm(nn.BatchNorm1d),
        make_activation(),
    )


PLAIN = {
    "pool after norm": lambda: [
        make_first_conv(),
        make_norm(),
        nn.MaxPool2d(2),
        make_activation(),
        *make_head(96),
    ],
    "pool before norm": lambda: [
        make_first_conv(),
        nn.MaxPool2d(2),
        make_norm(),
        make_activation(),
        *make_head(96),
    ],
    "pool after activation": lambda: [
        make_first_conv(),
        make_norm(),
        make_activation(),
        nn.MaxPool2d((2, 3)),
        *make_head(48),
    ],
    "average pool": lambda: [
        make_first_conv(),
        make_norm(),
        nn.AvgPool2d(3),
        make_activation(),
        *make_head(24),
    ],
    "bias and channel scales": lambda: [
        make_first_conv(bias=True, weight_scaling_per_output_channel=True),
        *(make_activation(), *make_head(384)),
    ],
    "stride and groups": lambda: [
        make_first_conv(stride=2, groups=2),
        make_norm(),
        make_activation(),
        *make_head(96),
    ],
    "even kernel": lambda: [
        conv(2, 6, (2, 3), padding="same"),
        make_norm(),
        make_activation(),
        *make_head(384),
    ],
    "own padding": lambda: [
        nn.ZeroPad2d(1),
        make_activation(),
        conv(2, 6, 3),
        make_norm(),
        make_activation(),
        *make_head(384),
    ],
    "binary activation": lambda: [
        make_first_conv(),
        make_norm(),
        qnn.QuantIdentity(Binary),
        *make_head(384),
    ],
    "relu": lambda: [
        make_first_conv(),
        make_norm(),
        nn.ReLU(),
        make_activation(),
        nn.Dropout(),
        *make_head(384),
    ],
    "mean of activations": lambda: [
        make_first_conv(),
        make_norm(),
        make_activation(),
        nn.AdaptiveAvgPool2d(1),
        *make_head(6),
    ],
    "channels last": lambda: [
        make_first_conv(),
        make_activation(),
        Lambda(lambda x: x.permute(0, 2, 3, 1)),
        *make_head(384),
    ],
    "hidden linear": lambda: [
        *(
            make_first_conv(),
            make_norm(),
            make_activation(),
            nn.Flatten(),
            linear(384, 6, bias=True),
        ),
        *(make_norm(nn.BatchNorm1d), make_activation(), linear(6, 5)),
    ],
    "convolution as classifier": lambda: [
        make_first_conv(),
        make_activation(),
        conv(6, 5, 8),
        nn.Flatten(),
    ],
    "softmax": lambda: [*make_head(128), nn.Softmax(1)],
    "classifier alone": lambda: make_head(128),
}
TEMPORAL = {
    "causal padding": lambda: make_sequence_layers(
        *make_causal_block(), *make_causal_block(), *make_head(24)
    ),
    "cut padding": lambda: make_sequence_layers(
        conv1d(6, 6, 3, padding=2),
        Lambda(lambda x: x[:, :, :-2]),
        make_activation(),
        *make_head(24),
    ),
    "last step": lambda: make_sequence_layers(
        *make_causal_block(), Lambda(lambda x: x[:, :, -1]), linear(6, 5)
    ),
    "mean over steps": lambda: make_sequence_layers(
        *make_causal_block(), Lambda(lambda x: x.mean(2)), linear(6, 5)
    ),
    "kernel over all steps": lambda: make_sequence_layers(conv1d(6, 5, 4), nn.Flatten()),
    "steps first": lambda: make_sequence_layers(
        Lambda(lambda x: x.transpose(1, 2)), *make_head(24)
    ),
}
REFUSED = {
    "Softmax node.*as the last node": lambda: [nn.Softmax(1), *make_head(128)],
    "Elu node.*use a QuantReLU": lambda: [make_first_conv(), nn.ELU(), *make_head(384)],
    "Conv node.*weights are not integers": lambda: [
        nn.Conv2d(2, 6, 3),
        make_activation(),
        *make_head(216),
    ],
    "MatMul node.*input is not quantised": lambda: [make_first_conv(), nn.ReLU(), *make_head(384)],
    "at most 8 bits": lambda: [
        *(make_first_conv(), make_norm(), make_activation(12), *make_head(384))
    ],
    "leave out the last activation": lambda: [*make_head(128), nn.ReLU()],
    "Mul node.*only by addition": lambda: [Lambda(lambda x: x * x.relu()), *make_head(128)],
    "stride equal to its kernel": lambda: [
        make_first_conv(),
        nn.MaxPool2d(2, 1),
        make_activation(),
        *make_head(294),
    ],
    "before the activation": lambda: [
        make_first_conv(),
        nn.ReLU(),
        nn.AvgPool2d(2),
        *make_head(96),
    ],
    "zeros on each side": lambda: [
        conv(2, 6, 3, padding=(1, 0)),
        make_activation(),
        *make_head(288),
    ],
    "only a causal 1-D one may be dilated": lambda: [
        make_first_conv(dilation=2),
        make_activation(),
        *make_head(216),
    ],
    "must end in one score for each class": lambda: [make_first_conv(), nn.Flatten()],
    "all and in order": lambda: [*make_head(128), Lambda(lambda x: x[:, 1:])],
    "one for each channel": lambda: [
        make_first_conv(),
        Lambda(lambda x: x + torch.arange(8.0)),
        *make_head(384),
    ],
    "does not depend on its input: layer 1 ": lambda: [
        *(make_first_conv(), make_norm(), qnn.QuantReLU(bit_width=1), *make_head(384))
    ],
    "does not depend on its input: layer 2 ": lambda: [
        *(
            make_first_conv(),
            make_activation(),
            conv(6, 6, 1),
            Lambda(lambda x: x * 0.01),
            make_activation(),
            *make_head(384),
        )
    ],
    # The norm makes the padding non-zero, which only the numerical check detects.
    "not the same model: in layer 1": lambda: [
        *(make_first_conv(), nn.ZeroPad2d(1), make_norm(), make_activation()),
        *(conv(6, 6, 3), make_activation(), *make_head(384)),
    ],
}


def make_random_trits(shape, count):
    density = torch.rand(count, *[1] * (len(shape) - 1))
    return torch.randint(-1, 2, (count, *shape[1:])) * (torch.rand(count, *shape[1:]) < density)


def export(layers, shape, directory, **options):
    torch.manual_seed(0)
    model = nn.Sequential(*layers())
    model(make_random_trits(shape, 64).float())  # gives the norms their statistics
    export_qonnx(model.eval(), torch.zeros(shape), directory / "m.onnx", dynamo=False, **options)
    return model, directory / "m.onnx"


def assert_same(model, path, shape):
    network, inputs = import_qonnx(path, stride=2), make_random_trits(shape, 40)
    assert not network.graph.is_quantised
    scorer = model[:-1] if isinstance(model[-1], nn.Softmax) else model
    expected = scorer(inputs.float()).detach().numpy()
    clips = inputs.numpy().astype(np.int8).reshape(40, -1, 8, 8)
    actual = np.array([list(golden.run(network, frames))[-1].scores for frames in clips])
    assert len(np.unique(actual, axis=0)) > 20
    np.testing.assert_allclose(
        expected / abs(expected).max() * abs(actual).max(), actual, atol=0.01
    )


@pytest.mark.parametrize("name", [*PLAIN, *TEMPORAL])
def test_scores_match_pytorch(name, tmp_path):
    shape = WINDOW if name in PLAIN else SEQUENCE
    assert_same(*export((PLAIN | TEMPORAL)[name], shape, tmp_path), shape)


@pytest.mark.parametrize(
    ("batch", "options"),
    [
        (1, {"opset_version": 11}),
        (1, {"opset_version": 13}),
        (3, {}),
        (1, {"input_names": ["x"], "dynamic_axes": {"x": [0]}}),
    ],
)
def test_export_options(batch, options, tmp_path):
    shape = batch, *WINDOW[1:]
    assert_same(*export(PLAIN["own padding"], shape, tmp_path, **options), shape)


@pytest.mark.parametrize("opset", [11, 12])
@pytest.mark.parametrize("name", ["view", *TEMPORAL])
def test_old_opsets_with_dynamic_batch(name, opset, tmp_path):
    def make_view_layers():
        flatten = Lambda(lambda x: x.view(x.shape[0], -1).unsqueeze(1).squeeze(1))
        return [make_first_conv(), make_norm(), make_activation(), flatten, linear(384, 5)]

    shape = SEQUENCE if name in TEMPORAL else WINDOW
    options = {"opset_version": opset, "input_names": ["x"], "dynamic_axes": {"x": [0]}}
    assert_same(*export(TEMPORAL.get(name, make_view_layers), shape, tmp_path, **options), shape)


@pytest.mark.parametrize("layer_index", range(3))
def test_model_that_ignores_random_inputs_is_accepted(layer_index):
    """One layer's threshold is the largest possible sum, which only one input pattern reaches."""
    rng = np.random.default_rng(0)

    def make_weights(is_selective, *shape):
        if is_selective:
            weights = rng.choice(np.array([-1, 1], np.int8), shape)
            threshold = np.full(16, weights[0].size, np.int32)
        else:
            weights, threshold = np.zeros(shape, np.int8), np.ones(16, np.int32)
            weights.reshape(16, 16, -1)[..., -1] = np.eye(16)
        return weights, 1 - threshold, threshold

    layers = (
        Conv2d(*make_weights(layer_index == 0, 16, 16, 3, 3), stride=(2, 2), pool=(2, 2)),
        Conv2d(*make_weights(layer_index == 1, 16, 16, 2, 2), padding="valid"),
        Conv1d(*make_weights(layer_index == 2, 16, 16, 2), dilation=2),
        Classifier(rng.choice(np.array([-1, 1], np.int8), (2, 16, 3))),
    )
    if layer_index != 0:  # Keep every input pixel's sign, which a maximum would not.
        first_layer = replace(layers[0], stride=(3, 3), padding="valid", pool=(1, 1))
        layers = first_layer, *layers[1:]
    network = Network(FrameInput(frames=16, width=16, height=16), layers, ("a", "b"))
    random_inputs = generate_random_windows(network)
    assert not any(compute_layer_outputs(network, x)[-1].any() for x in random_inputs)
    assert compute_layer_outputs(network, find_responsive_input(network))[-1].any()


@pytest.mark.parametrize("message", REFUSED)
def test_unsupported_model_is_refused(message, tmp_path):
    with pytest.raises(InputError, match=f"m.onnx: .*{message}"):
        import_qonnx(export(REFUSED[message], WINDOW, tmp_path)[1])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export(TEMPORAL["causal padding"], SEQUENCE, tmp_path_factory.mktemp("model"))[1]


@pytest.mark.parametrize("index", range(4))
def test_check_detects_one_wrong_channel(exported, index):
    model = read_qonnx(exported, None, InputOptions())
    layers = list(model.network.layers)
    layers[index] = replace(layers[index], weights=layers[index].weights.copy())
    layers[index].weights[0] *= -1
    with pytest.raises(InputError, match=f"in layer {index + 1},"):
        replace(model, network=replace(model.network, layers=tuple(layers))).check()


@given(st.data())
def test_damaged_graph_raises_only_input_error(exported, data):
    model = onnx.load(exported)
    node = data.draw(st.sampled_from(list(model.graph.node)))
    part = data.draw(st.sampled_from([node.input, node.output, node.attribute, model.graph.node]))
    if len(part):
        del part[data.draw(st.integers(0, len(part) - 1))]
    onnx.save(model, path := exported.with_name("damaged.onnx"))
    try:
        assert import_qonnx(path).classes == tuple("01234")
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
