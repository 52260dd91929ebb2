"""AdamW, as in the paper, or Muon for the blocks' matrices, which learns faster in a short run."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from .settings import OptimizerSettings

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Keller Jordan's Newton-Schulz coefficients
_ITERATIONS = 5
_ADAMW_RMS = 0.2  # updates are scaled to this, so that both optimisers take one learning rate
# A block's linear layers, less those that only choose experts or gate heads.
_HIDDEN = re.compile(r"(transformer_)?blocks\.(?!.*(\.router\.|gate_logits|scale_shift_table))")


class Muon(Optimizer):
    """torch.optim.Muon always works in bfloat16, which is a hundred times slower on many CPUs."""

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Matrices of one shape are orthogonalised together, in a few large products."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                updates = _orthogonalised(self._nesterov(matrices)).contiguous()
                size = group["lr"] * _ADAMW_RMS * math.sqrt(max(shape))
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(matrices, updates.unbind(), alpha=size)

    def _nesterov(self, matrices: list[Any]) -> Tensor:
        """Advance the momenta, and give the look-ahead gradients as one stack."""
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
        momenta = [self.state[matrix]["momentum"] for matrix in matrices]
        gradients = [matrix.grad for matrix in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        return torch.stack(gradients).lerp(torch.stack(momenta), _MOMENTUM)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = _QUINTIC
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def optimizers(model: nn.Module, settings: OptimizerSettings) -> list[Optimizer]:
    def for_muon(name: str, parameter: Tensor) -> bool:
        return settings.optimizer == "muon" and parameter.ndim == 2 and bool(_HIDDEN.match(name))

    named = [(name, each) for name, each in model.named_parameters() if each.requires_grad]
    rest = [parameter for name, parameter in named if not for_muon(name, parameter)]
    matrices = [parameter for name, parameter in named if for_muon(name, parameter)]
    rate, decay = settings.learning_rate, settings.weight_decay
    adamw = AdamW(rest, rate, weight_decay=decay, fused=True)
    return [adamw, Muon(matrices, rate, decay)] if matrices else [adamw]


def learning_rate(step: int, settings: OptimizerSettings) -> float:
    """A linear warm-up, then a linear decay. Steps count from 0."""
    warmup = max(round(settings.warmup * settings.steps), 1)
    share = min((step + 1) / warmup, (settings.steps - step) / max(settings.steps - warmup, 1))
    return settings.learning_rate * min(share, 1)
