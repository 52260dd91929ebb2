"""Entity routing: which video tokens hear which stem, and which tokens each stem sees."""

from dataclasses import dataclass

import torch
from einops import repeat
from torch import Tensor


@dataclass(frozen=True)
class Route:
    """A limit on one direction of cross-attention. The default is no limit."""

    bias: Tensor | None = None  # (1, 1, queries, keys), added to the scores
    scale: Tensor | None = None  # (1, queries, 1), on the layer's whole output


OPEN = Route()


def _route(allowed: Tensor, scale: Tensor, dtype: torch.dtype) -> Route:
    # A query with no key left would give NaN. It stays open, and its scale is zero.
    reaches = allowed.any(dim=1, keepdim=True)
    bias = torch.zeros_like(allowed, dtype=dtype).masked_fill_(reaches & ~allowed, -torch.inf)
    return Route(bias[None, None], (scale[:, None] * reaches).to(dtype)[None])


def audio_to_video(
    masks: Tensor, threshold: float, gain: float, audio_tokens: int, dtype: torch.dtype
) -> Route:
    """A token inside masks (N, V) hears the stem that covers most of it, the first on a tie.

    Any other token hears all the stems that are visible somewhere.
    """
    inside = masks > threshold
    owned = inside.any(dim=0)  # (V,)
    owner = masks.argmax(dim=0)[:, None] == torch.arange(len(masks), device=masks.device)
    hears = torch.where(owned[:, None], owner, inside.any(dim=1))  # (V, N)
    allowed = repeat(hears, "v n -> v (n t)", t=audio_tokens)
    return _route(allowed, torch.where(owned, gain, 1.0), dtype)


def video_to_audio(
    masks: Tensor, threshold: float, gates: Tensor, lanes: int, dtype: torch.dtype
) -> Route:
    """A stem sees its own mask (N, V), under its gate (N, T). The scene lane sees everything."""
    stems, audio_tokens = gates.shape
    sees = masks.new_ones(lanes, masks.shape[1], dtype=torch.bool)
    sees[:stems] = masks > threshold
    scale = gates.new_ones(lanes, audio_tokens)
    scale[:stems] = gates
    return _route(repeat(sees, "l v -> (l t) v", t=audio_tokens), scale.flatten(), dtype)
