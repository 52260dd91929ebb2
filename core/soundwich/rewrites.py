"""The mechanisms that steer audio. Each rewrites the output of audio self-attention in one pass.

Axes: L lanes, of which the first N are stems and the last may be the scene lane; T audio tokens;
C channels; S steps; B blocks. Every tensor that a rewrite holds is made before sampling.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

MAX_CARRIER_BOOST = 4.0
_FLOOR = 1e-6


@dataclass(frozen=True)
class Place:
    """Which audio self-attention call."""

    step: int
    block: int


Rewrite = Callable[[Place, Tensor], None]
"""Changes the output h, (L, T, C) in float32, in place."""


def rms(lanes: Tensor) -> Tensor:
    """(..., T, C) to (..., 1, 1)."""
    return lanes.square().mean(dim=(-2, -1), keepdim=True).sqrt().clamp(min=_FLOOR)


def _at_level(x: Tensor, level: Tensor) -> Tensor:
    return x * (level / rms(x))


@dataclass(frozen=True)
class SourceSum:
    """The stems' features (N, T, C) summed into one lane (1, T, C)."""

    gates: Tensor  # (N, T, 1); zero for stems that take no part in the scene
    balanced: bool

    def __call__(self, stems: Tensor) -> Tensor:
        weights = self.gates
        if self.balanced:
            levels = rms(stems)
            weights = weights * (levels.mean() / levels)
        return (weights * stems).sum(dim=0, keepdim=True)


@dataclass(frozen=True)
class Listening(ABC):
    """Some lanes attend a second time: to their own keys, followed by those of one source."""

    lanes: Tensor  # (K,) indices
    active: Sequence[bool]  # per step

    @abstractmethod
    def source(self, inputs: Tensor) -> Tensor:
        """(1, T, C), from the attention's inputs (L, T, C)."""

    @abstractmethod
    def blend(self, h: Tensor, heard: Tensor) -> None:
        """Put what those lanes heard, (K, T, C), into the output h."""


@dataclass(frozen=True)
class Gathering(Listening):
    """The scene lane attends to the stems' sum."""

    total: SourceSum
    strength: float

    def source(self, inputs: Tensor) -> Tensor:
        return self.total(inputs[:-1].float())

    def blend(self, h: Tensor, heard: Tensor) -> None:
        h[-1:].lerp_(heard, self.strength)


@dataclass(frozen=True)
class Broadcasting(Listening):
    """Stems attend to the scene lane, and keep their level."""

    weights: Tensor  # (K, T, 1): strength times gate

    def source(self, inputs: Tensor) -> Tensor:
        return inputs[-1:]

    def blend(self, h: Tensor, heard: Tensor) -> None:
        own = h[self.lanes]
        level = rms(own)
        h[self.lanes] = _at_level(own.lerp(_at_level(heard, level), self.weights), level)


@dataclass(frozen=True)
class SceneUpdate:
    """The stems' rewritten outputs are added to the scene lane, which keeps its level."""

    total: SourceSum
    weights: Tensor  # (1, T, 1): strength times the union of the gates

    def __call__(self, place: Place, h: Tensor) -> None:
        level = rms(h[-1:])
        h[-1:] = _at_level(h[-1:] + self.weights * _at_level(self.total(h[:-1]), level), level)


@dataclass(frozen=True)
class Suppression:
    """Outside their gates, lanes are weakened and blended toward the quiet carrier."""

    lanes: slice
    kept: Tensor  # (lanes, T, 1)
    blended: Tensor  # (lanes, T, 1)
    quiet: Tensor | None  # (S, B, C) at its recorded level; None suppresses toward zero

    @classmethod
    def outside(
        cls, gates: Tensor, lanes: slice, weaken: float, blend: float, quiet: Tensor | None
    ) -> "Suppression":
        off = 1 - gates
        return cls(lanes, (1 - weaken * off) * (1 - blend * off), blend * off, quiet)

    def __call__(self, place: Place, h: Tensor) -> None:
        lanes = h[self.lanes].mul_(self.kept)
        if self.quiet is not None:
            lanes.addcmul_(self.blended, self.quiet[place.step, place.block])


@dataclass(frozen=True)
class Activation:
    """Suppression outside each stem's windows, and its activation carrier inside them.

    The carrier is scaled to the level that the stem had there before suppression.
    """

    suppression: Suppression
    gates: Tensor  # (N, T, 1)
    carriers: Tensor  # (S, B, N, 1, C) at unit level
    strengths: Tensor  # (S, N, 1, 1); zero for stems without windows

    def __call__(self, place: Place, h: Tensor) -> None:
        m = self.gates
        stems, carriers = h[: len(m)], self.carriers[place.step, place.block].float()
        size = (h.shape[-1] * _total(m)).clamp(min=1)
        stem_level = (_total(m * stems.square()) / size).sqrt().clamp(min=_FLOOR)
        carrier_level = (_total(m**3) * _total(carriers.square()) / size).sqrt().clamp(min=_FLOOR)
        boost = (stem_level / carrier_level).clamp(max=MAX_CARRIER_BOOST)
        self.suppression(place, h)
        stems.addcmul_(self.strengths[place.step] * boost * m.square(), carriers)


def _total(lanes: Tensor) -> Tensor:
    return lanes.sum(dim=(1, 2), keepdim=True)
