"""What a tracker is told of each visible source, and what is made of its masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..documents import Record, faults_in, parse_document, validate
from ..scene.scene import Point, Scene, Source
from ..scene.values import Box, Name
from .masks import mask_tokens, sampled_frames


class Correction(Record):
    """Each field that is given takes the place of the scene's."""

    visible: str = ""
    points: tuple[Point, ...] = ()
    box: Box | None = None


def parse_corrections(text: str) -> dict[str, Correction]:
    with faults_in("overrides"):
        return validate(dict[Name, Correction], parse_document(text) or {})


def corrected(scene: Scene, corrections: Mapping[str, Correction]) -> Scene:
    data = scene.model_dump()
    with faults_in("overrides"):
        for name, correction in corrections.items():
            source = data["sources"][scene.names.index(scene.source(name).name)]
            source |= correction.model_dump(include=correction.model_fields_set)
        return validate(Scene, data)


def watched_frames(scene: Scene) -> list[int]:
    """The frames of the delivered picture in which sources are looked for."""
    sampled = sampled_frames(scene.clip.padded().frames, scene.method.tracking)
    return [min(frame, scene.clip.frames - 1) for frame in sampled]


@dataclass(frozen=True)
class Clue:
    """Frames are counted among the watched ones, and places run from 0 to 1."""

    text: str
    box: tuple[float, ...] | None
    box_frame: int
    clicks: Mapping[int, Sequence[Point]]

    @classmethod
    def of(cls, source: Source, scene: Scene) -> "Clue":
        watched = np.array(watched_frames(scene))
        clicks: dict[int, list[Point]] = {}
        for point in source.points:
            clicks.setdefault(int(np.abs(watched - point.frame).argmin()), []).append(point)
        box_frame = int(np.abs(watched - scene.method.tracking.prompt_frame).argmin())
        return cls(source.visible.strip(), source.box, box_frame, clicks)

    @property
    def anchors(self) -> list[int]:
        """The frames that show the source by themselves. A click overrules the box."""
        clicked = [f for f, points in self.clicks.items() if any(p.positive for p in points)]
        return sorted(clicked) or ([self.box_frame] if self.box else [])


def with_what_is_kept(excluded: Sequence[Point], mask: Tensor) -> list[Point]:
    """Negative clicks alone would clear a mask. This adds one well inside it, and far from them."""
    depth = F.avg_pool2d(mask[None].float(), 9, stride=1, padding=4)[0] * mask
    places = (torch.nonzero(depth == depth.max()) + 0.5) / torch.tensor(mask.shape)
    distance = torch.cdist(places, torch.tensor([[p.y, p.x] for p in excluded])).amin(dim=1)
    y, x = places[distance.argmax()].tolist()
    return [*excluded, Point(x=x, y=y)]


@dataclass(frozen=True, eq=False)
class Tracks:
    scene: Scene  # with the corrections
    tokens: Mapping[str, Tensor]  # by source: (frames, rows, columns) of Scene Integration

    @classmethod
    def of(cls, scene: Scene, masks: Mapping[str, Tensor]) -> "Tracks":
        tokens = {}
        for name, mask in masks.items():
            with faults_in(f"source {name!r}"):
                tokens[name] = mask_tokens(mask, scene.clip, scene.method.tracking)
        return cls(scene, tokens)


def at_watched_frames(mask: Tensor, scene: Scene) -> Tensor:
    """A mask of any accepted length, with one frame for each watched one."""
    watched = torch.tensor(watched_frames(scene))
    if len(mask) == len(watched):
        return mask
    return mask[(watched * len(mask) // scene.clip.frames).clamp(max=len(mask) - 1)]


def dropouts(scene: Scene, masks: Mapping[str, Tensor]) -> list[str]:
    notes, watched = [], watched_frames(scene)
    for name, mask in masks.items():
        seen = (at_watched_frames(mask, scene) > 0).flatten(1).any(dim=1).tolist()
        if lost := [str(frame) for frame, found in zip(watched, seen, strict=True) if not found]:
            where = f"frames {', '.join(lost)}" if any(seen) else "every frame"
            notes.append(f"Source {name!r} is lost in {where}. If it is in view, add a point.")
    return notes
