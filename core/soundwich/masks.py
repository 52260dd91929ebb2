"""Where each source is seen, as the share of every video token that it covers."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..documents import faults_in
from ..errors import StemweaveError
from ..scene.clip import Clip
from ..scene.method import Tracking
from ..scene.scene import Scene

Region = tuple[float, ...]  # left, top, right, bottom, from 0 to 1
_WHOLE = (0.0, 0.0, 1.0, 1.0)


def sampled_frames(frames: int, tracking: Tracking) -> list[int]:
    """The frames in which sources are looked for."""
    sampled, most = range(0, frames, tracking.frame_stride), tracking.max_frames
    if len(sampled) <= most:
        return list(sampled)
    return [sampled[round(n * (len(sampled) - 1) / (most - 1))] for n in range(most)]


def nearest_samples(sampled: Sequence[int], frames: int, latent_frames: int) -> list[int]:
    """For each latent frame, the index of the sampled frame nearest to it; the earlier on a tie."""
    centres = (
        torch.arange(latent_frames, dtype=torch.float64) + 0.5
    ) * frames / latent_frames - 0.5
    return (centres[:, None] - torch.tensor(sampled)).abs().argmin(dim=1).tolist()


def pool(masks: Tensor, rows: int, columns: int, region: Region = _WHOLE) -> Tensor:
    """Area-average masks (F, H, W), laid over a region of the picture, to (F, rows, columns)."""
    left, top, right, bottom = region
    down = _coverage(rows, masks.shape[1], top, bottom)
    across = _coverage(columns, masks.shape[2], left, right)
    return down @ masks.cpu().float() @ across.T


def _coverage(cells: int, pixels: int, start: float, end: float) -> Tensor:
    """(cells, pixels): the share of each cell that each pixel covers."""
    width = (end - start) * cells / pixels
    edges = start * cells + width * torch.arange(pixels + 1, dtype=torch.float64)
    within = (edges - torch.arange(cells)[:, None]).clamp(0, 1)
    return within.diff(dim=1).float()


def _on_canvas(region: Region, clip: Clip) -> Region:
    """A region of the delivered picture, as a region of the padded one."""
    canvas = clip.padded()
    shares = (clip.width / canvas.width, clip.height / canvas.height) * 2
    return tuple(0.5 + (edge - 0.5) * share for edge, share in zip(region, shares, strict=True))


def box_tokens(box: Region, clip: Clip) -> Tensor:
    frames, rows, columns = clip.padded().latent_shape
    return pool(torch.ones(frames, 1, 1), rows, columns, _on_canvas(box, clip))


def box_mask(box: Region, clip: Clip) -> Tensor:
    """A still mask (1, H, W) of the delivered picture."""
    return pool(torch.ones(1, 1, 1), clip.height, clip.width, box)


def mask_tokens(mask: Tensor, clip: Clip, tracking: Tracking) -> Tensor:
    """A still or moving mask (count, H, W) of any size, on the Scene Integration grid."""
    canvas = clip.padded()
    latent_frames, rows, columns = canvas.latent_shape
    sampled = sampled_frames(canvas.frames, tracking)
    nearest = nearest_samples(sampled, canvas.frames, latent_frames)
    count, height, width = mask.shape
    if count in (1, clip.frames, canvas.frames):
        chosen = [min(sampled[index], count - 1) for index in nearest]
    elif count == len(sampled):
        chosen = nearest
    elif count == latent_frames:
        chosen = list(range(count))
    else:
        raise StemweaveError(
            f"its mask has {count} frames. Give it 1, or the scene's {clip.frames}, "
            f"or the {len(sampled)} sampled ones."
        )

    def misfit(picture: Clip) -> float:
        return abs(math.log(width / height * picture.height / picture.width))

    # A mask tracked on the model's own frames includes their padding. Its shape shows that.
    region = _WHOLE if misfit(canvas) < min(misfit(clip), 0.01) else _on_canvas(_WHOLE, clip)
    distinct, order = torch.tensor(chosen).unique(return_inverse=True)
    return pool(mask[distinct], rows, columns, region)[order]


def name_masks(scene: Scene, masks: Sequence[Tensor], names: Sequence[str]) -> dict[str, Tensor]:
    """Pair masks with `names`, or without names with the visible sources that have no box."""
    with faults_in("mask_names"):
        for name in names:
            scene.source(name)
    owners = names or [s.name for s in scene.sources if s.is_visible and not s.box]
    if len(masks) > len(owners) or (names and not len(set(names)) == len(names) == len(masks)):
        raise StemweaveError(
            f"mask_names: write one source's name per line for each of the {len(masks)} "
            "connected masks, in their order."
        )
    return {name: m.reshape(-1, *m.shape[-2:]) for name, m in zip(owners, masks, strict=False)}


def scene_tokens(scene: Scene, tracked: Mapping[str, Tensor], threshold: float) -> Tensor:
    """(sources, frames, rows, columns). A track wins over a box; offscreen sources get zeros."""
    tokens = torch.zeros(len(scene.sources), *scene.clip.padded().latent_shape)
    for own, source in zip(tokens, scene.sources, strict=True):
        with faults_in(f"source {source.name!r}"):
            if source.name in tracked:
                if tracked[source.name].shape != own.shape:
                    raise StemweaveError("its track is of a scene of another size or length.")
                own[:] = tracked[source.name]
            elif source.box:
                own[:] = box_tokens(source.box, scene.clip)
            elif source.is_visible:
                raise StemweaveError(
                    f"it has `{'points' if source.points else 'visible'}` but no mask. Connect "
                    "Track Entities or a MASK to the Entity Router, or give the source a `box`."
                )
            else:
                continue
            if not (own > threshold).any():
                raise StemweaveError(
                    f"its {'mask' if source.name in tracked else 'box'} is empty, or too small to "
                    "cover any part of the picture. Enlarge it, or make the source offscreen."
                )
    return tokens
