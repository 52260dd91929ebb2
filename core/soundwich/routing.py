"""Entity routing: which video tokens hear which stem, and which tokens each stem sees."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from .groups import Group, Groups


@dataclass(frozen=True)
class Route:
    """A limit on one direction of cross-attention. The default is no limit."""

    groups: Groups = None
    scale: Tensor | None = None  # (1, queries, 1), on the layer's whole output


OPEN = Route()


def _route(links: Iterable[tuple[Tensor, Tensor]], scale: Tensor, like: Tensor) -> Route:
    """Each link marks some queries, and the keys that they read. Other queries are silenced."""
    groups, reached = [], torch.zeros_like(scale, dtype=torch.bool)
    for queries, keys in links:
        if queries.any() and keys.any():
            asking, read = (x.nonzero()[:, 0].to(like.device) for x in (queries, keys))
            groups.append(Group(asking, read))
            reached |= queries
    return Route(groups, (scale * reached).to(like)[None, :, None])


def audio_to_video(
    masks: Tensor, threshold: float, gain: float, audio_tokens: int, like: Tensor
) -> Route:
    """A token inside masks (N, V) hears the stem that covers most of it, the first on a tie.

    Any other token hears all the stems that are visible somewhere.
    """
    inside = masks > threshold
    owned, owner = inside.any(dim=0), masks.argmax(dim=0)
    stem = torch.arange(len(masks)).repeat_interleave(audio_tokens)
    links = [(owned & (owner == n), stem == n) for n in range(len(masks))]
    background = ~owned, inside.any(dim=1)[stem]
    return _route([*links, background], torch.where(owned, gain, 1.0), like)


def video_to_audio(
    masks: Tensor, threshold: float, gates: Tensor, lanes: int, like: Tensor
) -> Route:
    """A stem sees its own mask (N, V), under its gate (N, T). The scene lane sees everything."""
    stems, audio_tokens = gates.shape
    sees = masks.new_ones(lanes, masks.shape[1], dtype=torch.bool)
    sees[:stems] = masks > threshold
    scale = torch.cat([gates, gates.new_ones(lanes - stems, audio_tokens)]).flatten()
    lane = torch.arange(lanes).repeat_interleave(audio_tokens)
    return _route([((lane == n) & (scale > 0), sees[n]) for n in range(lanes)], scale, like)
