"""Carriers: one vector per step and block, standing for a kind of sound or for silence."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..errors import StemweaveError
from ..scene.values import fold
from .rewrites import Place

_SILENT = 1e-8


@dataclass(frozen=True)
class Weights:
    """Which transformer, with which LoRAs."""

    digest: str
    label: str = field(compare=False)  # for messages: a renamed file is the same weights


@dataclass(frozen=True, eq=False)
class Carrier:
    unit: Tensor  # (steps, blocks, channels), float16, each vector at an RMS of 1
    rms: Tensor  # (steps, blocks): the level at which it was recorded
    weights: Weights | None = None
    file: str = ""  # where it was loaded from, for messages

    def check_model(self, name: str, blocks: int, channels: int, weights: Weights | None) -> None:
        if self.unit.shape[1:] != (blocks, channels):
            raise self._misfit(
                name,
                f"has {self.unit.shape[1]} blocks of width {self.unit.shape[2]}, "
                f"but the model has {blocks} of width {channels}",
                "this model",
            )
        if self.weights and weights and self.weights != weights:
            raise self._misfit(
                name,
                f"was recorded on other weights ({self.weights.label}) "
                f"than this model's ({weights.label})",
                "the same model and LoRAs",
            )

    def check_steps(self, name: str, steps: int) -> None:
        """Noise levels are not compared: Scene Integration replays at other levels on purpose."""
        if len(self.unit) != steps:
            raise self._misfit(
                name,
                f"was recorded with {len(self.unit)} steps, but the sampler has {steps}",
                "as many steps as the sampler's sigmas",
            )

    def _misfit(self, name: str, problem: str, need: str) -> StemweaveError:
        origin = f" from {self.file}" if self.file else ""
        return StemweaveError(
            f"The {name}{origin} {problem}. Record it with Carrier Capture, given {need}."
        )


@dataclass(frozen=True, eq=False)
class Carriers:
    """What one stage replays. Activation carriers are filed by `Source.carrier_name`."""

    activation: Mapping[str, Carrier] = field(default_factory=dict)
    quiet: Carrier | None = None

    def __or__(self, other: "Carriers") -> "Carriers":
        return Carriers({**self.activation, **other.activation}, other.quiet or self.quiet)

    @classmethod
    def of(cls, by_name: Mapping[str | None, Carrier]) -> "Carriers":
        return cls({name: c for name, c in by_name.items() if name is not None}, by_name.get(None))

    @property
    def by_name(self) -> dict[str | None, Carrier]:
        """All of them, with the quiet one under None."""
        return dict([*self.activation.items(), *([(None, self.quiet)] if self.quiet else [])])

    def titled(self) -> dict[str, Carrier]:
        """All of them, under what a message calls each."""
        return {
            "quiet carrier" if name is None else f"carrier {name!r}": carrier
            for name, carrier in self.by_name.items()
        }

    def as_kind(self, kind: str) -> "Carriers":
        if len(self.activation) != 1:
            raise StemweaveError(
                f"kind renames one activation carrier, but there are {len(self.activation)}. "
                "Leave it empty."
            )
        (carrier,) = self.activation.values()
        return Carriers({fold(kind): carrier}, self.quiet)


def tokens_averaged(tokens: int, quantile: float) -> int:
    # In double precision 1 - 0.7 exceeds 0.3, so 250 tokens give 76, as they do for the authors.
    return max(math.ceil(tokens * (1 - quantile)), 1)


@dataclass(frozen=True)
class Recorder:
    """A rewrite that changes nothing. It notes the mean of the loudest or the quietest tokens."""

    means: Tensor  # (steps, blocks, channels), NaN until sampling fills it
    quantile: float
    loudest: bool

    def __call__(self, place: Place, h: Tensor) -> None:
        tokens = h[0]
        count = tokens_averaged(len(tokens), self.quantile)
        chosen = tokens.square().mean(dim=1).topk(count, largest=self.loudest).indices
        self.means[place.step, place.block] = tokens[chosen].mean(dim=0)

    def carrier(self, weights: Weights | None) -> Carrier:
        means = self.means.cpu()
        if not means.isfinite().all():
            raise StemweaveError(
                "A carrier came out with gaps or non-finite values. Give Carrier Capture the model "
                "from before any node that skips steps or blocks, and check its LoRAs."
            )
        rms = means.square().mean(dim=-1).sqrt()
        return Carrier((means / torch.where(rms > _SILENT, rms, 1)[..., None]).half(), rms, weights)
