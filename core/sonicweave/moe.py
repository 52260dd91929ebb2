"""CPE-MoE: conflict-gated prior–evidence routing of audio chunks to experts.

Axes: B clips; S = 1 + L + T tokens of time, text and audio; J chunks; N experts; K chosen; D width.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import Config
from .layers import FeedForward, Parts, masked_mean, past_padding


@dataclass(frozen=True, eq=False)
class Routing:
    """One layer's decisions, which dispatch, the balance loss, plots and tests share."""

    chunk: int  # frames in each
    valid: Tensor  # (B, J): chunks with a real frame
    probabilities: Tensor  # (B, J, N)
    chosen: Tensor  # (B, J, K), the likeliest first
    weights: Tensor  # (B, J, K), summing to 1
    # The token router has none of these.
    gate: Tensor | None = None  # (B, J): 0 follows the prior, 1 the evidence
    prior: Tensor | None = None  # (B, 1, N), logits
    evidence: Tensor | None = None  # (B, J, N), logits

    @classmethod
    def of(cls, logits: Tensor, valid: Tensor, chunk: int, top_k: int) -> "Routing":
        probabilities = logits.softmax(dim=-1)
        top, chosen = probabilities.topk(top_k, dim=-1)
        return cls(chunk, valid, probabilities, chosen, top / top.sum(dim=-1, keepdim=True))

    def of_clips(self, rows: slice) -> "Routing":
        parts = {name: part for name, part in vars(self).items() if isinstance(part, Tensor)}
        return Routing(self.chunk, **{name: part[rows] for name, part in parts.items()})

    @property
    def load(self) -> Tensor:
        """(N,): each expert's share of the selections."""
        experts = self.probabilities.shape[-1]
        selected = F.one_hot(self.chosen, experts).float().mean(dim=2)
        return masked_mean(selected.flatten(0, 1), self.valid.flatten())

    @property
    def imbalance(self) -> Tensor:
        """The balance loss. Uniform routing gives 1."""
        mean = masked_mean(self.probabilities.flatten(0, 1), self.valid.flatten())
        return len(mean) * (mean * self.load).sum()


class CPERouter(nn.Module):
    def __init__(self, config: Config, parts: Parts) -> None:
        super().__init__()
        self.config = config
        width, hidden = config.width, config.width // 4
        self.prior = parts.mlp(2 * width, hidden, config.experts)
        self.evidence = parts.mlp(width, hidden, config.experts)
        if config.fixed_gate is None:
            self.align = parts.linear(2 * width, width, bias=True)
            self.gate = parts.mlp(4 * width, hidden, 1, zero=True)

    def forward(self, h: Tensor, valid: Tensor, frames: int) -> Routing:
        chunk, spare = self.config.chunk, -frames % self.config.chunk
        in_chunk = F.pad(valid[:, -frames:], (0, spare)).unflatten(1, (-1, chunk))
        e = masked_mean(F.pad(h[:, -frames:], (0, 0, 0, spare)).unflatten(1, (-1, chunk)), in_chunk)
        p = torch.cat([h[:, 0], masked_mean(h[:, 1:-frames], valid[:, 1:-frames])], dim=-1)[:, None]
        prior, evidence, gate = self.prior(p), self.evidence(e), self._conflict(p, e)
        logits = (1 - gate) * prior + gate * evidence
        routing = Routing.of(logits, in_chunk.any(dim=-1), chunk, self.config.top_k)
        return replace(routing, gate=gate[..., 0], prior=prior, evidence=evidence)

    def _conflict(self, p: Tensor, e: Tensor) -> Tensor:
        if self.config.fixed_gate is not None:
            return torch.full_like(e[..., :1], self.config.fixed_gate)
        p = self.align(p).expand_as(e)
        features = torch.cat([p, e, p * e, (p - e).abs()], dim=-1)
        return self.gate(F.layer_norm(features, features.shape[-1:])).sigmoid()


class TokenRouter(nn.Module):
    """The paper's Base-MoE control: each frame chooses for itself."""

    def __init__(self, config: Config, parts: Parts) -> None:
        super().__init__()
        self.top_k = config.top_k
        self.logits = parts.linear(config.width, config.experts)

    def forward(self, h: Tensor, valid: Tensor, frames: int) -> Routing:
        return Routing.of(self.logits(h[:, -frames:]), valid[:, -frames:], 1, self.top_k)


class MixtureOfExperts(nn.Module):
    def __init__(self, config: Config, parts: Parts) -> None:
        super().__init__()
        router = CPERouter if config.router == "cpe" else TokenRouter
        self.router = router(config, replace(parts, dtype=torch.float32))
        self.shared = FeedForward(config.width, config.hidden, parts)
        self.experts = nn.ModuleList(
            FeedForward(config.width, config.hidden, parts, zero=True)
            for _ in range(config.experts)
        )

    def forward(
        self, h: Tensor, valid: Tensor, frames: int, real: Tensor | None = None
    ) -> tuple[Tensor, Routing]:
        """h (B, S, D), of which the last `frames` tokens are audio."""
        with torch.autocast(h.device.type, enabled=False):
            routing = self.router(h.float(), valid, frames)
        shared = past_padding(self.shared, h, real)
        routed = self._dispatch(h[:, -frames:], valid[:, -frames:], routing)
        audio = (shared[:, -frames:] + routed.to(shared.dtype)) / 2
        return torch.cat([shared[:, :-frames], audio], dim=1), routing

    def _dispatch(self, audio: Tensor, valid: Tensor, routing: Routing) -> Tensor:
        """Each expert runs once, on just the frames that chose it."""
        chosen, weights = (
            per_chunk.repeat_interleave(routing.chunk, dim=1)[:, : audio.shape[1]]
            for per_chunk in (routing.chosen, routing.weights)
        )
        nobody = len(self.experts)
        chosen = chosen.masked_fill(~valid[..., None], nobody).flatten()
        counts = chosen.bincount(minlength=nobody + 1).tolist()[:nobody]
        order = chosen.argsort(stable=True)[: sum(counts)]
        rows, flat = order // weights.shape[-1], audio.flatten(0, 1)
        inputs = flat.index_select(0, rows).split(counts)
        outputs = torch.cat([expert(x) for expert, x in zip(self.experts, inputs, strict=True)])
        outputs = outputs * weights.flatten()[order, None]
        return outputs.new_zeros(flat.shape).index_add_(0, rows, outputs).view(audio.shape)
