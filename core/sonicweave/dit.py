"""The diffusion transformer. Time runs from 0, noise, to 1, sound.

Axes: B clips; T audio frames of C channels; L text tokens; S = 1 + L + T; D width.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import Config
from .layers import Attention, FeedForward, Parts, masked_mean, past_padding, rotations, sinusoidal
from .moe import MixtureOfExperts, Routing

_TIME_SCALE = 1000
_POOLING_EPSILON = 1e-6

Steer = Callable[[int, Tensor], None]
"""Given a block's index, may change its attention's output for the audio, (B, T, D), in place."""


@dataclass(frozen=True, eq=False)
class Conditions:
    text: Tensor  # (B, L, text width)
    text_mask: Tensor  # (B, L), true for real tokens; all false drops the caption
    start: Tensor  # (B,): where the segment starts in its recording, in seconds
    places: Tensor | None = None  # (B, L): for paced text, each word's frame at a natural pace
    reference: Tensor | None = None  # (B, T, C): known frames, and zeros elsewhere
    frame_mask: Tensor | None = None  # (B, T), true for real frames, which come first


@dataclass(frozen=True, eq=False)
class Prediction:
    velocity: Tensor  # (B, T, C)
    routings: list[Routing]  # one per routed block
    text_summary: Tensor  # (B, D): means of the last block's states, for the contrastive loss
    audio_summary: Tensor


class GlobalCondition(nn.Module):
    """The phase u, plus the caption pooled by a query that depends on the phase."""

    def __init__(self, config: Config, parts: Parts) -> None:
        super().__init__()
        self.width = width = config.condition_width
        self.time = parts.mlp(width, width, width)
        self.start = parts.mlp(width, width, width)
        self.query = parts.linear(width, config.text_width)
        self.key = parts.linear(config.text_width, config.text_width)
        self.summary = parts.linear(config.text_width, width)

    def phase(self, t: Tensor, start: Tensor, dtype: torch.dtype) -> Tensor:
        time, start = (sinusoidal(x, self.width).to(dtype) for x in (t * _TIME_SCALE, start))
        return self.time(time) + self.start(start)

    def forward(self, t: Tensor, start: Tensor, text: Tensor, mask: Tensor) -> Tensor:
        u = self.phase(t, start, text.dtype)
        scores = (self.key(text).float() * self.query(u)[:, None]).sum(dim=-1)
        scores = (scores / math.sqrt(text.shape[-1])).masked_fill(~mask, -torch.inf)
        # One more score stands for the ε in the denominator, so that exp cannot overflow.
        weights = F.pad(scores, (0, 1), value=math.log(_POOLING_EPSILON)).softmax(dim=-1)[:, :-1]
        return u + self.summary((weights[..., None].to(text.dtype) * text).sum(dim=1))


class Block(nn.Module):
    def __init__(self, config: Config, parts: Parts, routed: bool) -> None:
        super().__init__()
        self.attention_norm = parts.norm(config.width)
        self.attention = Attention(config.width, config.heads, parts)
        self.feed_norm = parts.norm(config.width)
        self.feed = (
            MixtureOfExperts(config, parts)
            if routed
            else FeedForward(config.width, config.hidden, parts)
        )

    def fed(
        self, h: Tensor, valid: Tensor, frames: int, real: Tensor | None
    ) -> tuple[Tensor, list[Routing]]:
        if isinstance(self.feed, FeedForward):
            return h + past_padding(self.feed, self.feed_norm(h), real), []
        update, routing = self.feed(self.feed_norm(h), valid, frames, real)
        return h + update, [routing]


class DiT(nn.Module):
    def __init__(self, config: Config, parts: Parts | None = None) -> None:
        super().__init__()
        self.config, parts = config, parts or Parts()
        self.condition = GlobalCondition(config, parts)
        self.time_in = parts.linear(config.condition_width, config.width, bias=True)
        self.text_in = parts.linear(config.text_width, config.width, bias=True)
        self.audio_in = parts.linear(2 * config.channels, config.width, bias=True)
        dense = config.blocks - config.routed_blocks
        self.blocks = nn.ModuleList(Block(config, parts, n >= dense) for n in range(config.blocks))
        self.modulation = parts.linear(config.condition_width, 2 * config.width, True, zero=True)
        self.out = parts.linear(config.width, config.channels, zero=True)

    def forward(
        self, x: Tensor, t: Tensor, given: Conditions, steer: Steer | None = None
    ) -> Prediction:
        frames, text_mask = x.shape[1], given.text_mask
        frame_mask = given.frame_mask
        if frame_mask is None:
            frame_mask = text_mask.new_ones(x.shape[:2])
        reference = torch.zeros_like(x) if given.reference is None else given.reference
        audio = torch.where(frame_mask[..., None], torch.cat([x, reference], dim=-1), 0)
        text = torch.where(text_mask[..., None], given.text, 0)

        c = self.condition(t, given.start, text, text_mask)
        h = torch.cat([self.time_in(c)[:, None], self.text_in(text), self.audio_in(audio)], dim=1)
        h = h.to(x.dtype)  # under autocast, the residual stream stays in full precision
        valid = torch.cat([text_mask.new_ones(len(x), 1), text_mask, frame_mask], dim=1)
        keys = None if valid.all() else valid[:, None, None]  # unmasked kernels are faster
        real = None if keys is None else self.unpadded(valid)
        turns = rotations(self.positions(given, frame_mask), h.shape[-1] // self.config.heads)

        routings = []
        for index, block in enumerate(self.blocks):
            assert isinstance(block, Block)
            attended = block.attention(block.attention_norm(h), turns, keys, real)
            if steer:
                steer(index, attended[:, -frames:])
            h, routing = block.fed(h + attended, valid, frames, real)
            routings += routing

        scale, shift = self.modulation(F.silu(c))[:, None].chunk(2, dim=-1)
        heard = h[:, -frames:]
        velocity = self.out(F.layer_norm(heard, heard.shape[-1:]) * (1 + scale) + shift)
        summaries = masked_mean(h[:, 1:-frames], text_mask), masked_mean(heard, frame_mask)
        return Prediction(velocity, routings, *summaries)

    def unpadded(self, valid: Tensor) -> Tensor:
        """The flat indices of the tokens that the blocks' matrices are applied to."""
        return valid.flatten().nonzero()[:, 0]

    def positions(self, given: Conditions, frame_mask: Tensor) -> Tensor:
        """(B, S). Time is at 0, and text and audio each count from 1."""
        text = given.text_mask.cumsum(dim=1).float()
        if self.config.paced_text and given.places is not None:
            places = torch.where(given.text_mask, given.places.float(), 0)
            needed = F.pad(places, (0, 1), value=1).amax(dim=1, keepdim=True)
            text = places * (frame_mask.sum(dim=1, keepdim=True) / needed).clamp(max=1)
        audio = torch.ones_like(frame_mask).cumsum(dim=1).float()
        return F.pad(torch.cat([text, audio], dim=1), (1, 0))
