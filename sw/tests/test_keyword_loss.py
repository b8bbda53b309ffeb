"""The pulse loss accepts a pulse anywhere in its range, and nothing else."""

import pytest
import torch
import torch.nn.functional as F

from tritwave_sw.training.keywords.loss import compute_pulse_loss
from tritwave_sw.training.keywords.sampler import Pulse


@pytest.mark.parametrize(
    ("winners", "is_valid"),
    [
        ("2200022222", True),
        ("2222200022", True),
        ("2200000022", True),
        ("2222002222", False),  # too short
        ("2200200222", False),  # interrupted
        ("2200020022", False),  # repeated
        ("2000022222", False),  # early
        ("2200012222", False),  # followed by another class
        ("2222222222", False),
    ],
)
def test_only_a_complete_pulse_has_a_low_loss(winners, is_valid):
    scores = 10.0 * F.one_hot(torch.tensor([[*map(int, winners)]]), 3)
    permitted = torch.tensor([[*map(int, "2200000022")]])
    metrics = compute_pulse_loss(scores, permitted, torch.tensor([[0, 2, 0]]), Pulse(0, 5, 3))
    assert (metrics["loss"] < 1) == is_valid
