"""The loss that makes per-frame scores give one pulse of its class after each word."""

import torch
from torch import Tensor

from .sampler import Pulse

_SMOOTHING = 0.03  # the weight of a uniform target in a pulse
_FRAME_WEIGHT = 1 / 5  # of one frame's false output, relative to one word's missing pulse


def compute_pulse_loss(
    scores: Tensor, permitted: Tensor, words: Tensor, pulse: Pulse
) -> dict[str, Tensor]:
    """Return the loss per word, and the share of the words whose best pulse has their class.

    `scores` is (streams, frames, classes), with silence last. The others are from `draw_streams`.
    Every frame must give silence or its permitted class. Each word must give its class throughout
    one run of `pulse.length` frames, at whichever position in its range the network prefers.
    A second pulse in that range is penalised.
    """
    log_probabilities = scores.log_softmax(-1)
    silence = log_probabilities[..., -1]
    either = silence.logaddexp(log_probabilities.gather(-1, permitted[..., None])[..., 0])
    frame_loss = -torch.where(permitted == scores.shape[-1] - 1, silence, either).sum()
    streams, first_frames, labels = words.unbind(1)
    frames = first_frames[:, None] + torch.arange(pulse.frame_count, device=scores.device)
    runs = log_probabilities[streams[:, None], frames].unfold(1, pulse.length, 1).mean(-1)
    indices = torch.arange(len(words), device=scores.device)
    best = runs[indices, runs[indices, :, labels].argmax(1)]
    word_loss = -(best[indices, labels] + _SMOOTHING * best.mean(1)).sum()
    # A curve with one peak rises by no more than its maximum.
    curves = log_probabilities[streams[:, None], frames, labels[:, None]].exp()
    rises = curves[:, 0] + curves.diff().relu().sum(1)
    word_loss += (rises - curves.amax(1)).sum()
    word_count = max(len(words), len(scores))
    return {
        "loss": (word_loss + _FRAME_WEIGHT * frame_loss) / word_count,
        "accuracy": (best.argmax(1) == labels).sum() / max(len(words), 1),
    }
