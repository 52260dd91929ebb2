"""Guidance on clean predictions."""

from dataclasses import dataclass

from torch import Tensor

_SMALLEST_SPREAD = 1e-6


@dataclass(frozen=True)
class CFG:
    """Classifier-free guidance. `rescale` restores that share of the positive's spread."""

    scale: float = 1.0
    rescale: float = 0.0

    @property
    def needs_negative(self) -> bool:
        return self.scale != 1

    def __call__(self, positive: Tensor, negative: Tensor) -> Tensor:
        guided = positive + (self.scale - 1) * (positive - negative)
        if not self.rescale:
            return guided
        ratio = positive.std() / guided.std().clamp(min=_SMALLEST_SPREAD)
        return guided * (self.rescale * ratio + 1 - self.rescale)
