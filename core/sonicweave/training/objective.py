"""The three losses, with span masking and condition dropout. Axes are those of `dit`."""

from dataclasses import dataclass, fields, replace

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from ..dit import Conditions, Prediction
from .settings import Settings

LOSSES = ("total", "flow", "contrastive", "balance")
_TEMPERATURE = 0.07


@dataclass(frozen=True, eq=False)
class Batch:
    latent: Tensor  # (B, T, C)
    frame_mask: Tensor  # (B, T)
    text: Tensor  # (B, L, text width)
    text_mask: Tensor  # (B, L)
    places: Tensor  # (B, L)
    start: Tensor  # (B,)
    caption_id: Tensor  # (B,): equal for equal captions

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Problem:
    """A batch as the model meets it."""

    batch: Batch  # without the captions that were dropped
    t: Tensor  # (B,)
    noise: Tensor  # (B, T, C)
    scored: Tensor  # (B, T). The other frames are given as the reference.


def posed(batch: Batch, settings: Settings, generator: Generator) -> Problem:
    clips, frames, _ = batch.latent.shape
    size, place, keep_reference, keep_caption = torch.rand(4, clips, 1, generator=generator)
    lengths = batch.frame_mask.sum(dim=1, keepdim=True)
    span = (lengths * (settings.shortest_span + size * (1 - settings.shortest_span))).ceil()
    into_span = torch.arange(frames) - (place * (lengths - span + 1)).floor()
    hidden = ((into_span >= 0) & (into_span < span)) | (keep_reference < settings.drop_reference)
    return Problem(
        replace(batch, text_mask=batch.text_mask & (keep_caption >= settings.drop_caption)),
        torch.randn(clips, generator=generator).sigmoid(),
        torch.randn(batch.latent.shape, generator=generator),
        hidden & batch.frame_mask,
    )


def losses(
    model: nn.Module, problem: Problem, settings: Settings, device: torch.device
) -> dict[str, Tensor]:
    batch = problem.batch.to(device)
    t, noise, scored = (part.to(device) for part in (problem.t, problem.noise, problem.scored))
    sound = torch.where(batch.frame_mask[..., None], batch.latent, 0)
    reference = torch.where(scored[..., None], 0, sound)
    given = Conditions(
        batch.text, batch.text_mask, batch.start, batch.places, reference, batch.frame_mask
    )
    with torch.autocast(device.type, torch.bfloat16, enabled=settings.precision == "bfloat16"):
        prediction: Prediction = model(noise.lerp(sound, t[:, None, None]), t, given)
    flow = (prediction.velocity.float() - (sound - noise))[scored].square().mean()
    contrastive = _contrastive(prediction, batch)
    balance = sum((routing.imbalance for routing in prediction.routings), flow.new_zeros(()))
    total = flow + settings.contrastive_weight * contrastive + settings.balance_weight * balance
    return dict(zip(LOSSES, (total, flow, contrastive, balance), strict=True))


def _contrastive(prediction: Prediction, batch: Batch) -> Tensor:
    """Symmetric InfoNCE over the clips with a caption. Equal captions are not negatives."""
    kept = batch.text_mask.any(dim=1)
    text, audio = (
        F.normalize(summary[kept].float(), dim=-1)
        for summary in (prediction.text_summary, prediction.audio_summary)
    )
    ids, own = batch.caption_id[kept], torch.arange(len(text), device=text.device)
    twins = (ids[:, None] == ids) & (own[:, None] != own)
    logits = (text @ audio.T / _TEMPERATURE).masked_fill(twins, -torch.inf)
    both = logits.log_softmax(dim=0).diagonal() + logits.log_softmax(dim=1).diagonal()
    return -both.sum() / (2 * max(len(text), 1))
