"""The updates of one stage: its optimisers, schedule and loss."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor

from .baselines.float_model import FloatModel
from .batches import UNKNOWN
from .model import Model
from .optimisers import Optimisers, Tensors, select_by_prefix
from .recipe import Stage


class Learner:
    def __init__(self, model: Model | FloatModel, stage: Stage, previous: Stage | None) -> None:
        """`model` is as the `previous` stage left it, unless `restore` follows."""
        self.model, self.stage = model, stage
        self.teacher = None
        if previous and stage.distil:
            self.teacher = deepcopy(model)
            self.teacher.configure(previous)
            self.teacher.requires_grad_(False)
            for block in self.teacher.blocks:
                block.fixed_statistics = True
        if stage.weights == "inq" and not (previous and previous.weights == "inq"):
            for weights in model.weights:
                weights.begin_inq()
        model.configure(stage)
        self.optimisers = Optimisers(model, model.hidden, stage.optimiser, stage.decay)

    def update(self, windows: Tensor, labels: Tensor, epoch: float) -> Tensors:
        """Apply one optimiser step for a batch, and return the metrics to log."""
        model, stage = self.model, self.stage
        self.freeze(epoch)
        output = model(windows)
        logits, class_count = output.joint_logits, output.logits.shape[1]
        # Rows are masked, not selected, since a selection would synchronise a GPU with the host.
        is_known = labels != UNKNOWN
        targets = hard_targets = F.one_hot(labels.clamp(min=0), logits.shape[-1]).float()
        if self.teacher:
            targets = targets.lerp(self.teacher(windows).joint_logits[0].softmax(1), stage.distil)
        loss = _average(self._compute_losses(logits, targets, class_count), is_known)
        if stage.window_loss:
            window_logits = output.window_logits.transpose(0, 1)
            losses = self._compute_losses(window_logits, hard_targets, class_count)
            loss += stage.window_loss * _average(losses, is_known)
        metrics = {}
        if stage.motion_loss and isinstance(model, Model) and output.maps:
            motion_loss = model.compute_motion_loss(windows, output)
            loss += stage.motion_loss * motion_loss
            metrics["motion_loss"] = motion_loss.detach()
        if stage.activity and output.maps:
            # Flattened in the order of their memory, so that the gradient needs no transposing.
            maps = (trits.movedim(1, -1).flatten() for trits in output.maps)
            activity = torch.stack([(trits * trits).mean().float() for trits in maps])
            loss += stage.activity * activity.mean()

        model.zero_grad()
        loss.backward()
        rate = stage.get_rate(epoch)
        self.optimisers.step(rate)
        for block in model.blocks:
            block.constrain()
        if stage.latent_limit:
            for weights in model.weights:
                if weights.latent.requires_grad:
                    weights.clamp_latent(stage.latent_limit)
        is_transfer = labels >= class_count
        accuracy = _average(output.logits.argmax(1) == labels, is_known & ~is_transfer)
        metrics |= {"loss": loss.detach(), "accuracy": accuracy, "rate": torch.tensor(rate)}
        if isinstance(model, Model) and model.transfer:
            metrics["transfer_accuracy"] = _average(logits[0].argmax(1) == labels, is_transfer)
            if output.embeddings is not None:
                model.transfer.update_means(output.embeddings, labels)
        # One window per batch is sufficient for a curve.
        for number, trits in enumerate(output.maps, 1):
            metrics[f"activity/layer{number}"] = trits[0].detach().abs().float().mean()
        return metrics

    def _compute_losses(self, logits: Tensor, targets: Tensor, class_count: int) -> Tensor:
        """Return each row's cross-entropy, averaged over the first axis of `logits`.

        Label smoothing covers only the first `class_count` classes, which are the network's.
        """
        log_probabilities = logits.float().log_softmax(-1).mean(0)
        uniform = log_probabilities[:, :class_count].mean(1)
        return -(targets * log_probabilities).sum(1).lerp(uniform, self.stage.smoothing)

    def freeze(self, epoch: float) -> None:
        if self.stage.freeze:
            for weights in self.model.weights:
                weights.freeze(self.stage.get_frozen_share(epoch))

    def get_state(self) -> Tensors:
        """Return the tensors that `restore` loads."""
        state = self.model.state_dict(prefix="model.")
        if self.teacher:
            state |= self.teacher.state_dict(prefix="teacher.")
        return state | self.optimisers.get_state()

    def restore(self, state: Tensors) -> None:
        self.model.load_state_dict(select_by_prefix("model.", state))
        if self.teacher:
            self.teacher.load_state_dict(select_by_prefix("teacher.", state))
        self.optimisers.restore(state)


def _average(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
