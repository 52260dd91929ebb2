"""The model under training, its average and its optimisers: one step, and saving them all."""

from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...errors import StemweaveError
from ...tensor_files import Format, prefixed, tensors_in
from ..dit import DiT
from .objective import Problem, losses
from .optimizers import learning_rate, optimizers
from .settings import Settings

STATE = Format(
    "stemweave.training",
    1,
    "training state",
    "`stemweave train`",
    "Fine-tune from the run's checkpoint, into a new folder.",
)
LOSSES = ("total", "flow", "contrastive", "balance")


class Learner:
    def __init__(self, model: DiT, settings: Settings, accelerator: Any) -> None:
        self._settings, self._accelerator = settings, accelerator
        self._model = model.to(accelerator.device)
        self._shared = accelerator.prepare(self._model)
        self._optimizers = optimizers(self._model, settings)
        self.average = {name: w.clone() for name, w in self._model.state_dict().items()}
        self.history: list[list[float]] = []  # each step's LOSSES

    @property
    def steps(self) -> int:
        return len(self.history)

    def step(self, problems: list[Problem]) -> None:
        settings, accelerator = self._settings, self._accelerator
        seen = torch.zeros(len(LOSSES), device=accelerator.device)
        for problem in problems:
            with nullcontext() if problem is problems[-1] else accelerator.no_sync(self._shared):
                parts = losses(self._shared, problem, settings, accelerator.device)
                accelerator.backward(parts["total"] / len(problems))
            seen += torch.stack([parts[name].detach() for name in LOSSES]) / len(problems)
        norm = accelerator.clip_grad_norm_(self._model.parameters(), settings.clip_norm)
        if not norm.isfinite():
            raise StemweaveError(
                f"Step {self.steps + 1} gave non-finite gradients. The last saved state is "
                "untouched. Fine-tune from its checkpoint with a lower learning_rate."
            )
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate(self.steps, settings)
            optimizer.step()
            optimizer.zero_grad()
        decay = settings.ema_decay if self.steps >= settings.ema_after else 0.0
        for name, weight in self._model.state_dict().items():
            self.average[name].lerp_(weight, 1 - decay)
        self.history.append(accelerator.reduce(seen, "mean").tolist())

    def save(self, path: Path, about: dict[str, str]) -> None:
        tensors = prefixed("model.", self._model.state_dict()) | prefixed("average.", self.average)
        tensors["history"] = torch.tensor(self.history)
        for number, optimizer in enumerate(self._optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= prefixed(f"optimizer.{number}.{index}.", state)
        STATE.write(path, tensors, about)

    def load(self, path: Path) -> None:
        with STATE.opened(path) as file:
            self._model.load_state_dict(tensors_in(file, "model."))
            for name, weight in tensors_in(file, "average.").items():
                self.average[name].copy_(weight)
            self.history = file.get_tensor("history").tolist()
            for number, optimizer in enumerate(self._optimizers):
                state: dict[int, dict[str, Tensor]] = defaultdict(dict)
                for name, tensor in tensors_in(file, f"optimizer.{number}.").items():
                    index, key = name.split(".")
                    state[int(index)][key] = tensor
                optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
