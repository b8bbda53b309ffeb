"""The Brevitas models that the import tests convert, and their export."""

import sys
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from brevitas_examples.bnn_pynq.models import resnet
from brevitas_examples.bnn_pynq.models.CNV import CNV
from brevitas_examples.bnn_pynq.models.common import CommonActQuant
from brevitas_examples.bnn_pynq.models.FC import FC
from torch import nn

SAMPLE_COUNT = 24


class Lambda(nn.Module):
    """`function` takes the input and then the `modules`."""

    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x):
        return self.function(x, *self.parts)


def create_cnv(bits, divisor=16):
    """FINN's CNV, with its channel counts divided by `divisor`."""
    with patch.multiple(
        sys.modules[CNV.__module__],
        CNV_OUT_CH_POOL=[((64 << i // 2) // divisor, i in (1, 3)) for i in range(6)],
        INTERMEDIATE_FC_FEATURES=[(256 // divisor, 512 // divisor), (512 // divisor,) * 2],
        LAST_FC_IN_FEATURES=512 // divisor,
    ):
        return CNV(10, bits, bits, 8, 3)


def create_conv(inputs, outputs, kernel=3, bits=2, **options):
    options = {"padding": kernel // 2, "bias": False, "weight_bit_width": bits} | options
    return nn.Sequential(
        qnn.QuantConv2d(inputs, outputs, kernel, **options), nn.BatchNorm2d(outputs)
    )


def create_conv1d(inputs, outputs, taps, dilation=1, **options):
    padding = nn.ConstantPad1d(((taps - 1) * dilation, 0), 0)
    conv = qnn.QuantConv1d(inputs, outputs, taps, dilation=dilation, weight_bit_width=3, **options)
    return nn.Sequential(padding, conv, nn.BatchNorm1d(outputs))


def create_relu(bits=2):
    return qnn.QuantReLU(bit_width=bits)


def add_branches(main_branch, shortcut=None, bits=3):
    shortcut = shortcut or nn.Identity()
    return Lambda(lambda x, a, b, c: c(a(x) + b(x)), main_branch, shortcut, create_relu(bits))


def create_resnet(shortcut_quantiser):
    def create_branch(inputs, outputs, stride):
        first = create_conv(inputs, outputs, stride=stride)
        return nn.Sequential(first, create_relu(), create_conv(outputs, outputs))

    shortcut = nn.Sequential(create_conv(4, 6, 1, stride=2), shortcut_quantiser)
    return nn.Sequential(
        *(qnn.QuantIdentity(), create_conv(3, 4, bits=8), create_relu(3)),
        *(add_branches(create_branch(4, 4, 1)), add_branches(create_branch(4, 6, 2), shortcut)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), qnn.QuantLinear(6, 5, bias=True), nn.Softmax(1)),
    )


def create_brevitas_resnet():
    """The blocks and the head of Brevitas's own ResNet, at 8 bits."""
    relu = qnn.QuantReLU(return_quant_tensor=True)
    block = resnet.QuantBasicBlock(4, 4, shared_quant_act=relu)
    head = resnet.qnn.TruncAvgPool2d(
        4, trunc_quant=resnet.TruncTo8bit, float_to_int_impl_type="FLOOR"
    )
    return nn.Sequential(
        *(create_conv(3, 4, bits=8), relu, block, resnet.QuantBasicBlock(4, 6, 2), head),
        *(nn.Flatten(), qnn.QuantLinear(6, 5, bias=True, bias_quant=resnet.Int32Bias)),
    )


def create_state_space(channel_count, step_count):
    rates = 0.5 ** torch.tensor([[0.0], [1], [3]])
    responses = rates * (1 - rates) ** torch.arange(step_count).flip(0)
    kernels = (torch.randint(-13, 14, (channel_count, 1, 3)) * 0.1) @ responses
    return Lambda(lambda x: F.conv1d(F.pad(x, (step_count - 1, 0)), kernels, groups=channel_count))


def create_event_tcn(*head):
    return nn.Sequential(
        Lambda(lambda x: x.flatten(0, 1)),
        *(create_conv(2, 6), create_relu(), nn.AvgPool2d(4), qnn.QuantIdentity(bit_width=4)),
        Lambda(lambda x: x.reshape(-1, 4, 6).transpose(1, 2)),
        add_branches(create_conv1d(6, 6, 2, 2)),
        *(create_conv1d(6, 6, 3), create_relu(3), *head),
    )


def select_last_step():
    return Lambda(lambda x: x[:, :, -1])


@dataclass
class Case:
    create_model: object
    shape: tuple
    layer_count: int
    is_exact: bool = True
    is_image: bool = True
    options: dict = field(default_factory=dict)


CASES = {
    "cnv w1a1": Case(lambda: create_cnv(1), (3, 32, 32), 9),
    "cnv w2a2": Case(lambda: create_cnv(2), (3, 32, 32), 9),
    "tfc w1a1": Case(lambda: FC(10, 1, 1, 1, 1, [16, 16], (8, 8)), (64,), 3),
    "mlp": Case(
        lambda: nn.Sequential(
            *(qnn.QuantIdentity(), qnn.QuantLinear(20, 12, bias=True), create_relu()),
            qnn.QuantLinear(12, 5, bias=True, weight_scaling_per_output_channel=True),
        ),
        (20,),
        2,
        is_exact=False,
        options={"pixel_range": (-1, 2)},
    ),
    "resnet": Case(lambda: create_resnet(qnn.QuantIdentity(bit_width=3)), (3, 8, 8), 7),
    "resnet with a float shortcut": Case(
        lambda: create_resnet(nn.Identity()), (3, 8, 8), 7, is_exact=False
    ),
    "resnet at 8 bits": Case(create_brevitas_resnet, (3, 8, 8), 10, is_exact=False),
    "separable on events": Case(
        lambda: nn.Sequential(
            *(
                qnn.QuantConv2d(2, 6, 3, padding=1),
                nn.MaxPool2d(2),
                nn.BatchNorm2d(6),
                create_relu(),
            ),
            *(create_conv(6, 6, groups=6, bias=True), create_relu(4), nn.MaxPool2d(2)),
            *(add_branches(create_conv(6, 6, 1)), nn.MaxPool2d((1, 2)), nn.Flatten()),
            qnn.QuantLinear(12, 5, bias=True, weight_bit_width=2),
        ),
        (2, 8, 8),
        6,
        is_image=False,
    ),
    "streaming": Case(
        lambda: nn.Sequential(
            *(qnn.QuantIdentity(), create_conv1d(3, 6, 3), create_relu(3)),
            add_branches(create_conv1d(6, 6, 2, 3, groups=6)),
            *(select_last_step(), qnn.QuantLinear(6, 5, bias=True)),
        ),
        (3, 6),
        3,
    ),
    "state space": Case(
        lambda: nn.Sequential(
            *(qnn.QuantIdentity(), create_conv1d(3, 6, 1), create_relu(4)),
            *(create_state_space(6, 12), nn.BatchNorm1d(6), create_relu(4)),
            *(select_last_step(), qnn.QuantLinear(6, 5, bias=True)),
        ),
        (3, 12),
        3,
        is_exact=False,
    ),
    "all steps": Case(
        lambda: create_event_tcn(nn.Flatten(), qnn.QuantLinear(24, 5, bias=True)),
        (4, 2, 4, 4),
        7,
        is_image=False,
    ),
    "mean over steps": Case(
        lambda: create_event_tcn(Lambda(lambda x: x.mean(2)), qnn.QuantLinear(6, 5, bias=True)),
        (4, 2, 4, 4),
        8,
        is_image=False,
    ),
}


def create_binary_resnet():
    first, second = (qnn.QuantIdentity(CommonActQuant, bit_width=1) for _ in range(2))
    block = Lambda(lambda x, branch: branch(x) + x, create_conv(4, 4))
    return nn.Sequential(create_conv(3, 4), first, block, second, *create_head(64))


def create_conv_with_minimum_weight():
    block = create_conv(3, 4, bits=8, weight_narrow_range=False)
    block[0].weight.data[0, 0, 0, 0] = -1  # `export_case` gives this channel a negative gain
    return block


def create_pruned_head():
    flatten, linear = create_head(16)
    linear.weight.data[0] = 0
    return nn.Sequential(flatten, linear)


def create_head(input_count, class_count=5):
    return nn.Flatten(), qnn.QuantLinear(input_count, class_count, bias=True)


# These produce no operator that `CASES` lacks, so they do not run on the RTL.
CONVERSION_CASES = {
    "binary resnet": Case(create_binary_resnet, (3, 4, 4), 3),
    "class without weights": Case(create_pruned_head, (16,), 1),
    "long vector": Case(lambda: nn.Sequential(*create_head(330)), (330,), 1),
    "global pool with stride 1": Case(
        lambda: nn.Sequential(
            create_conv(3, 4), create_relu(), nn.AvgPool2d(4, 1), *create_head(4)
        ),
        (3, 4, 4),
        2,
    ),
    "normalisation without a quantiser": Case(
        lambda: nn.Sequential(
            nn.BatchNorm2d(3), create_conv(3, 4), create_relu(6), *create_head(64)
        ),
        (3, 4, 4),
        2,
        is_exact=False,
    ),
    "negative gain after a max pool at 8 bits": Case(
        lambda: nn.Sequential(
            *(qnn.QuantConv2d(3, 4, 1), nn.MaxPool2d(2), nn.BatchNorm2d(4), create_relu(8)),
            *create_head(16),
        ),
        (3, 4, 4),
        3,
        is_exact=False,
    ),
    "negative gain with weight -128": Case(
        lambda: nn.Sequential(create_conv_with_minimum_weight(), create_relu(), *create_head(64)),
        (3, 4, 4),
        3,
    ),
    "max pool of an unquantised sum": Case(
        lambda: nn.Sequential(
            *(create_conv(3, 4), create_relu()),
            Lambda(lambda x, conv, relu: x + relu(conv(x)), create_conv(4, 4), create_relu(3)),
            *(nn.MaxPool2d(2), *create_head(16)),
        ),
        (3, 4, 4),
        5,
        is_exact=False,
    ),
    "non-causal 1-D": Case(
        lambda: nn.Sequential(
            qnn.QuantConv1d(3, 4, 3, padding=1, weight_bit_width=2),
            *(nn.BatchNorm1d(4), create_relu(), nn.MaxPool1d(2)),
            qnn.QuantConv1d(4, 4, 2, stride=2, weight_bit_width=2),
            *(nn.BatchNorm1d(4), create_relu(), nn.AvgPool1d(2), *create_head(8)),
        ),
        (3, 16),
        3,
    ),
}


def export_case(case, path):
    """Return the samples, as pixels or trits, and PyTorch's scores for them."""
    torch.manual_seed(0)
    model = case.create_model()
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.momentum = 1
            module.weight.data.uniform_(0.5, 1.5)[::3] *= -1
            module.bias.data.normal_(0, 0.3)
    shape = SAMPLE_COUNT, *case.shape
    gains = torch.rand(*shape[:2], *[1] * (len(shape) - 2)) ** 0.5
    if case.is_image:
        samples = (torch.rand(shape) * gains * 256).floor()
        first, last = case.options.get("pixel_range", (0, 1))
        inputs = first + samples * (last - first) / 255
    else:
        inputs = samples = torch.randint(-1, 2, shape).float() * (torch.rand(shape) < gains)
    with torch.no_grad():
        model(inputs)  # sets the statistics of the norms and the quantisers
        export_qonnx(model.eval(), inputs[:1], path, dynamo=False)
        has_softmax = isinstance(model, nn.Sequential) and isinstance(model[-1], nn.Softmax)
        scores = (model[:-1] if has_softmax else model)(inputs).numpy()
    return samples.numpy().astype(np.uint8 if case.is_image else np.int8), scores
