"""A Brevitas model for `tritwave import`. It writes model.onnx, with untrained weights."""

import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from torch import nn

STEPS = 3
WEIGHTS = {"weight_bit_width": 2, "bias": False}


def create_activation():
    return qnn.QuantHardTanh(bit_width=2, narrow_range=True, min_val=-1.0, max_val=1.0)


def create_block(inputs, outputs, padding):
    convolution = qnn.QuantConv2d(inputs, outputs, 3, padding=padding, **WEIGHTS)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2), create_activation())


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.cnn = nn.Sequential(
            create_block(4, 8, 1), create_block(8, 12, 1), create_block(12, 12, 0)
        )
        causal = nn.ConstantPad1d((1, 0), 0), qnn.QuantConv1d(12, 12, 2, **WEIGHTS)
        self.tcn = nn.Sequential(*causal, nn.BatchNorm1d(12), create_activation())
        self.classifier = qnn.QuantLinear(12 * STEPS, 3, **WEIGHTS)

    def forward(self, windows):  # (batch, steps, frames, rows, columns)
        vectors = self.cnn(windows.flatten(0, 1)).reshape(len(windows), STEPS, -1)
        return self.classifier(self.tcn(vectors.transpose(1, 2)).flatten(1))


if __name__ == "__main__":
    export_qonnx(Model(), torch.zeros(1, STEPS, 4, 16, 16), "model.onnx")
