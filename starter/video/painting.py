"""A shot's frames.

Everything is a sum of layers, and a layer is a colour times a profile across times a profile down.
So a coarse picture is painted directly, and exactly, by averaging the profiles.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...core.scene.clip import Clip
from .world import MAX_LANTERNS, Shot

PAPERS = {
    "red": (1.0, 0.1, 0.08),
    "green": (0.08, 0.95, 0.18),
    "blue": (0.12, 0.3, 1.0),
    "yellow": (1.0, 0.85, 0.08),
}
_BRASS = (0.42, 0.38, 0.32)
_ZENITH = (0.015, 0.02, 0.06)
_DUSK = (0.13, 0.06, 0.07)  # low on the left
_MOONLIGHT = (0.02, 0.07, 0.1)  # high on the right

# A lantern's rectangles: the middle, the half width and the half height, in picture heights.
_RIB = 0.042
_RIBS = [
    (_RIB * n, half_width, 0.46 * _RIB)
    for n, half_width in enumerate([0.085, 0.12, 0.138, 0.144, 0.138, 0.12, 0.085], start=-3)
]
_FITTINGS = [(-0.167, 0.058, 0.02), (0.167, 0.058, 0.02), (0.222, 0.01, 0.035)]
_FLAME, _HALO = 0.07, 0.17  # radii
_PAPER_UNLIT, _PAPER_LIT = 0.42, 0.7
_FLAME_WHITE, _HALO_COLOURED, _HALO_WHITE = 0.5, 0.22, 0.09
_ALL = slice(None)


def paint(
    shots: Sequence[Shot], glow: Tensor, clip: Clip, pool: int = 1, frames: slice = _ALL
) -> Tensor:
    """(B, frames, 3, H / pool, W / pool), given each lantern's glow as (B, lanterns, frames)."""
    glow, device = glow[:, :MAX_LANTERNS, frames, None], glow.device
    paper, centre, drift = _lanterns(shots, device)
    seconds = (torch.arange(clip.frames, device=device)[frames] - clip.frames / 2) / float(clip.fps)
    position = centre[:, :, None] + drift[:, :, None] * seconds[:, None]  # (B, lanterns, frames, 2)
    across, down = (_pixel_centres(size, device) for size in (clip.width, clip.height))
    x = (across - position[..., :1])[..., None, :] * clip.width / clip.height
    y = (down - position[..., 1:])[..., None, :]

    # Each of these is (B, lanterns, frames, layers, ·): the rectangles, the flame, the halo.
    middle, half_width, half_height = torch.tensor(_RIBS + _FITTINGS, device=device).T[..., None]
    radius = torch.tensor([[_FLAME], [_HALO]], device=device)
    wide = torch.cat([_box(x, half_width, clip.height), _bell(x, radius)], dim=3)
    tall = torch.cat([_box(y - middle, half_height, clip.height), _bell(y, radius)], dim=3)
    colours = _layer_colours(paper[:, :, None], glow)

    wide, tall = (_averaged(profile, pool) for profile in (wide, tall))
    lanterns = torch.einsum("blfkcy,blfkx->bfcyx", colours[..., None] * tall[..., None, :], wide)
    has_sky = torch.tensor([not shot.is_black for shot in shots], device=device)
    sky = F.avg_pool2d(_sky(across, down[:, None]), pool)
    return lanterns + has_sky.view(-1, 1, 1, 1, 1) * sky


def _lanterns(shots: Sequence[Shot], device: torch.device) -> Sequence[Tensor]:
    """Paper colours, centres and drifts, each (B, lanterns, ·). An absent lantern is black."""
    rows = [
        [(*PAPERS[each.colour], *each.centre, *each.drift) for each in shot.lanterns]
        + [(0.0,) * 7] * (MAX_LANTERNS - len(shot.lanterns))
        for shot in shots
    ]
    return torch.tensor(rows, device=device).split([3, 2, 2], dim=2)


def _layer_colours(paper: Tensor, glow: Tensor) -> Tensor:
    present = paper.any(dim=-1, keepdim=True)
    rib = paper * (_PAPER_UNLIT + (_PAPER_LIT - _PAPER_UNLIT) * glow)
    fitting = (present * paper.new_tensor(_BRASS)).expand_as(rib)
    flame = present * (1 - paper) * _FLAME_WHITE * glow  # whitens the paper
    halo = (paper * _HALO_COLOURED + present * _HALO_WHITE) * glow
    return torch.stack([*[rib] * len(_RIBS), *[fitting] * len(_FITTINGS), flame, halo], dim=3)


def _sky(x: Tensor, y: Tensor) -> Tensor:
    zenith, dusk, moonlight = x.new_tensor([_ZENITH, _DUSK, _MOONLIGHT])[..., None, None]
    return zenith + dusk * (1 - x) * (0.3 + 0.7 * y) + moonlight * x * (1 - 0.7 * y)


def _pixel_centres(size: int, device: torch.device) -> Tensor:
    return (torch.arange(size, device=device) + 0.5) / size


def _box(offset: Tensor, half: Tensor, pixels: int) -> Tensor:
    """How much of each pixel lies within `half` of the centre."""
    return ((half - offset.abs()) * pixels + 0.5).clamp(0, 1)


def _bell(offset: Tensor, radius: Tensor) -> Tensor:
    return (-0.5 * (offset / radius).square()).exp()


def _averaged(profile: Tensor, pool: int) -> Tensor:
    return profile.unflatten(-1, (-1, pool)).mean(dim=-1)
