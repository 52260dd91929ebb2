"""The noise levels of each stage, and where a step stands among them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError

_DISTILLED = (1.0, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875, 0.0)
_REFINEMENT_ANCHORS = (0.725, 0.421875, 0.0)
_REFINEMENT_STEPS = (2, 3, 3)
_SHIFT = math.exp(2.05)
_LAST_LEVEL = 0.1


def standard(steps: int) -> Tensor:
    """LTX's shifted schedule for the development model, whatever the latent's size."""
    if steps == 1:
        return torch.tensor([1.0, 0.0])
    remaining = torch.linspace(1, 0, steps + 1)[:-1]
    signal = 1 - _SHIFT / (_SHIFT + (1 / remaining - 1))
    return F.pad(1 - signal / (signal[-1] / (1 - _LAST_LEVEL)), (0, 1))


def distilled() -> Tensor:
    return torch.tensor(_DISTILLED)


def refinement(start: float) -> Tensor:
    """Equal steps between `start` and the distilled model's last levels."""
    spans = zip(pairwise((start, *_REFINEMENT_ANCHORS)), _REFINEMENT_STEPS, strict=True)
    levels = [high + (low - high) * n / steps for (high, low), steps in spans for n in range(steps)]
    return torch.tensor([*levels, 0.0])


def steps_in(sigmas: Tensor) -> int:
    if len(sigmas) < 2:
        raise StemweaveError("sigmas has no steps. Connect Scene Sigmas or Sound Sigmas.")
    return len(sigmas) - 1


def step_at(sigma: float, sigmas: Sequence[float]) -> int:
    """The step that a noise level falls in. Some samplers also evaluate between the levels."""
    return sum(level >= sigma * (1 - 1e-6) for level in sigmas[1:-1])


def is_early(step: int, steps: int, fraction: float) -> bool:
    """Whether a step is in the first `fraction` of a run, inclusive. Nothing is in the first 0."""
    return fraction > 0 and step / max(steps - 1, 1) <= fraction
