"""Train a PyTorch model of tritwave's layers on simulated subjects, and fold it.

It writes waves.safetensors, the small network of the other examples, to the current directory.
"""

from pathlib import Path

import numpy as np
import torch

import tritwave

CLASSES = ("hand_clapping", "right_hand_wave", "left_hand_wave")
ENCODER = tritwave.FrameInput(frames=4, stride=2, width=32, height=32)
STEPS = 3


class Waves(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cnn = torch.nn.Sequential(
            tritwave.TernaryConv2d(4, 8, pool=2),
            tritwave.TernaryConv2d(8, 8, pool=2),
            tritwave.TernaryConv2d(8, 8, padding="valid", pool=2, quiet=False),
        )
        self.tcn = tritwave.TernaryConv1d(8, 8)
        self.classifier = tritwave.TernaryClassifier((8, STEPS), len(CLASSES))

    def forward(self, windows):  # (batch, steps, frames, rows, columns)
        vectors = self.cnn(windows.flatten(0, 1)).reshape(len(windows), STEPS, -1)
        return self.classifier(self.tcn(vectors.transpose(1, 2)))


def load_samples(subjects):
    pairs = [
        (inputs, label)
        for subject in subjects
        for label, gesture in enumerate(CLASSES)
        for inputs in tritwave.windows(
            tritwave.simulate_gesture(gesture, subject, 1), ENCODER, STEPS
        )
    ]
    inputs, labels = zip(*pairs, strict=True)
    return torch.tensor(np.stack(inputs)).float(), torch.tensor(labels)


torch.manual_seed(3)
model, (inputs, labels) = Waves(), load_samples(range(10, 34))
optimiser = torch.optim.Adam(model.parameters(), 0.01)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
for batch in torch.randint(len(labels), (300, 32)):
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
    optimiser.step()
    schedule.step()

inputs, labels = load_samples(range(4))
accuracy = (model.eval()(inputs).argmax(1) == labels).float().mean()
print(f"{accuracy:.0%} right on other simulated people")
tritwave.save_network(tritwave.fold(model, ENCODER, CLASSES), Path("waves.safetensors"))
