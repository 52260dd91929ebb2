"""The model under training, its average and its optimisers: one step, and saving them all."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from ..errors import StemweaveError
from ..tensor_files import Format, prefixed, tensors_in
from .optimizers import learning_rate, optimizers
from .settings import OptimizerSettings

STATE = Format(
    "stemweave.training",
    1,
    "training state",
    "`stemweave train`",
    "Fine-tune from the run's checkpoint, into a new folder.",
)
_PREPARATION = timedelta(days=2)  # for which the other processes may wait on the first

B = TypeVar("B")  # a batch
Objective = Callable[[nn.Module, B], Mapping[str, Tensor]]  # its "total" is minimised


class Trainer(Generic[B]):
    def __init__(
        self,
        model: nn.Module,
        objective: Objective[B],
        settings: OptimizerSettings,
        accelerator: Any,
    ) -> None:
        self._objective, self._settings, self._accelerator = objective, settings, accelerator
        self._model = model.to(accelerator.device)
        self._shared = accelerator.prepare(self._model)
        self._optimizers = optimizers(self._model, settings)
        self._weights = self._model.state_dict()
        self.average = {name: weight.clone() for name, weight in self._weights.items()}
        self.history: list[list[float]] = []  # each step's losses, in the objective's order

    @property
    def steps(self) -> int:
        return len(self.history)

    def step(self, parts: Sequence[B]) -> None:
        """One update, from the gradients of all the parts of a batch."""
        settings, accelerator = self._settings, self._accelerator
        seen = []
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self._shared):
                losses = self._objective(self._shared, part)
                accelerator.backward(losses["total"] / len(parts))
            seen.append(torch.stack(list(losses.values())).detach())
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
        torch._foreach_lerp_(list(self.average.values()), list(self._weights.values()), 1 - decay)
        self.history.append(accelerator.reduce(torch.stack(seen).mean(dim=0), "mean").tolist())

    def save(self, path: Path, about: dict[str, str]) -> None:
        tensors = prefixed("model.", self._weights) | prefixed("average.", self.average)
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


def new_accelerator() -> Any:
    try:
        from accelerate import Accelerator, InitProcessGroupKwargs
    except ImportError:
        raise StemweaveError("Training needs Accelerate: pip install accelerate") from None
    cpu = not torch.accelerator.is_available()  # several processes work together only if told
    group = InitProcessGroupKwargs(timeout=_PREPARATION)
    # The objective sets its own precision, which is part of what makes two runs the same.
    return Accelerator(cpu=cpu, mixed_precision="no", kwargs_handlers=[group])
