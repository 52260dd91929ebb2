"""Sampling a SonicWeave model while something watches: carriers, or a log of its routing."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import comfy.sample
import comfy.utils
from torch import Tensor

from ....core.errors import StemweaveError
from ....core.sonicweave.diagnostics import Trace
from ....core.sonicweave.moe import Routing
from ....core.soundwich.rewrites import Place
from ....core.soundwich.schedules import step_at, steps_in
from ..guided import sample
from ..notices import Progress
from ..values import Latent
from .model import WATCHER, Watcher, sound_model


class Rewriting(Watcher):
    """Runs a rewrite of the Soundwich method, with the one clip as its one lane."""

    def __init__(self, rewrite: Callable[[Place, Tensor], None], sigmas: Tensor) -> None:
        self._rewrite, self._sigmas = rewrite, sigmas.tolist()

    def attended(self, sigma: float, block: int, h: Tensor) -> None:
        self._rewrite(Place(step_at(sigma, self._sigmas), block), h)


class _Log(Watcher):
    def __init__(self) -> None:
        self.evaluations: list[tuple[float, Sequence[Routing]]] = []

    def routed(self, sigma: float, routings: list[Routing]) -> None:
        self.evaluations.append((1 - sigma, routings))


def watched(guider: Any, watcher: Watcher) -> Any:
    guider, options = copy.copy(guider), guider.model_options
    inner = options.get("transformer_options", {}) | {WATCHER: watcher}
    guider.model_options = options | {"transformer_options": inner}
    return guider


def traced(
    noise: Any, guider: Any, sampler: Any, sigmas: Tensor, latent: Latent
) -> tuple[Latent, Trace]:
    """What SamplerCustomAdvanced gives, and how the model routed on the way."""
    model = guider.model_patcher
    if not sound_model(model).config.routed_blocks:
        raise StemweaveError("This model is dense, so it has no routing to plot.")
    steps = steps_in(sigmas)
    latent, log = dict(latent), _Log()
    ratio = latent.pop("downscale_ratio_temporal", None)
    latent["samples"] = comfy.sample.fix_empty_latent_channels(
        model, latent["samples"], None, ratio
    )
    start = noise.generate_noise(latent), latent["samples"]
    progress, mask = Progress(steps), latent.get("noise_mask")
    result = sample(watched(guider, log), *start, sampler, sigmas, noise.seed, progress, mask)
    return latent | {"samples": result.cpu()}, Trace.of(log.evaluations)
