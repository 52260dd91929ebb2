"""A scene with sound only, as the clips that a text-to-audio model has to make."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..documents import faults_in
from ..scene.prompts import joined
from ..scene.scene import Scene, Source
from .caption import Caption
from .checkpoint import Framing
from .cue_captions import whole_caption, window_captions
from .prose import to_caption

_FADE_IN, _FADE_OUT = 0.005, 0.04  # seconds; an attack should stay sharp
_OVERLAP = 0.25  # of a piece: the end of the one before, which it continues


@dataclass(frozen=True)
class Cue:
    caption: Caption
    negative: Caption
    start: float
    end: float
    seed: int

    @property
    def continued(self) -> Caption:
        """For what follows the first piece of a long clip, where the words are not said again."""
        caption = self.caption
        if not caption.words:
            return caption
        rest = {tag: getattr(caption, tag) for tag in ("music", "sfx", "ambience")}
        return Caption(summary="" if any(rest.values()) else "Silence.", **rest).completed()


def whole_cue(scene: Scene, source: Source) -> Cue:
    """The source as one clip of the scene's length. Its seed owes nothing to the other sources."""
    with faults_in(f"source {source.name!r}"):
        caption = whole_caption(source, scene.sound.prompt)
        negative = to_caption(joined(scene.sound.negative, source.exclude))
    return Cue(caption, negative, 0.0, scene.clip.seconds, _seed(scene.seed, source.name))


def cues(scene: Scene, source: Source) -> list[Cue]:
    """A clip for each window."""
    whole = whole_cue(scene, source)
    if not source.windows:
        return [whole]
    captions = window_captions(source, scene.sound.prompt)
    return [
        Cue(caption, whole.negative, start, min(end, whole.end), _seed(whole.seed, index))
        for index, (caption, (start, end)) in enumerate(zip(captions, source.windows, strict=True))
    ]


def _seed(*key: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:7], "little")


def pieces(frames: int, framing: Framing) -> Iterator[tuple[int, int, int]]:
    """Pieces no longer than the model knows, as their first, first new, and end frames."""
    done = 0
    while done < frames:
        first = max(min(done - int(framing.longest * _OVERLAP), frames - framing.longest), 0)
        end = min(first + framing.longest, frames)
        yield first, done, end
        done = end


def place(track: Tensor, sound: Tensor, cue: Cue, rate: int) -> None:
    """Add the sound (channels, samples) to the track, inside the cue's time and without clicks."""
    stretch = track[:, round(cue.start * rate) : round(cue.end * rate)][:, : sound.shape[1]]
    t = torch.arange(stretch.shape[1]) / rate
    fades = torch.minimum(t / _FADE_IN, t.flip(0) / _FADE_OUT).clamp(max=1)
    stretch += sound[:, : stretch.shape[1]] * fades
