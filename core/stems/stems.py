"""Stems: equal-length stereo tracks at one rate, with the picture that they belong to."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

import torch
from torch import Tensor

from ..errors import StemweaveError, suggest
from ..files import numbered
from ..scene.clip import AUDIO_TOKENS_PER_SECOND, Clip
from ..scene.scene import Picture, Scene, Source
from .activity import Span
from .buses import Bus, bus_of
from .channels import RATE, fit, to_stereo
from .reports import Checks


@dataclass(frozen=True, eq=False)
class Stem:
    name: str
    waveform: Tensor  # (2, samples) at RATE
    gain: float = 1.0  # where the mixer's fader starts; not yet in the waveform
    applied_gain: float = 1.0  # already in the waveform
    recorded: bool = False  # a source's own recording
    balanced: bool = False  # its level is the user's choice, so it is never levelled
    non_finite: bool = False  # it was, and has been silenced
    bus: Bus | None = None  # in place of the one that its source implies


@dataclass(frozen=True, eq=False)
class Stems:
    stems: tuple[Stem, ...] = ()
    scene: Scene | None = None
    frames: Tensor | None = None  # (frames, height, width, 3), at the scene's rate
    warnings: tuple[str, ...] = ()
    footage: bytes | None = None  # the user's own video file, in place of the frames
    checks: Checks | None = None
    shared_gain: float = 1.0  # what the last mixer gave to all, for its ceiling or its target

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(stem.name for stem in self.stems)

    @property
    def mix(self) -> Tensor:
        return reduce(torch.add, (stem.waveform for stem in self.stems))

    @property
    def title(self) -> str:
        return self.scene.name if self.scene else "stems"

    @property
    def seconds(self) -> float:
        return self.stems[0].waveform.shape[1] / RATE

    @property
    def fps(self) -> Fraction:
        return (self.scene.picture if self.scene else Picture()).fps

    def _comfy_cache_tensors(self) -> list[Tensor | None]:
        """By which a host that is short of memory weighs this value."""
        return [self.frames, *(stem.waveform for stem in self.stems)]

    def source(self, stem: Stem) -> Source | None:
        scene = self.scene
        return scene.source(stem.name) if scene and stem.name in scene.names else None

    def windows(self, stem: Stem) -> tuple[Span, ...]:
        return source.windows if (source := self.source(stem)) else ()

    def bus(self, stem: Stem) -> Bus:
        return stem.bus or (bus_of(source) if (source := self.source(stem)) else "effects")

    def on(self, buses: Collection[Bus]) -> list[Stem]:
        return [stem for stem in self.stems if self.bus(stem) in buses]

    def warned(self, warning: str) -> "Stems":
        return replace(self, warnings=(*self.warnings, warning))

    def named(self, name: str) -> Stem:
        if name not in self.names:
            raise StemweaveError(f"no stem is called {name!r}. {suggest(name, self.names)}")
        return self.stems[self.names.index(name)]

    def add_recording(self, name: str, track: Tensor, gain: float) -> "Stems":
        """With a track that is already stereo at RATE, and of the scene's length."""
        return replace(
            self, stems=(*self.stems, Stem(name, track, gain, recorded=True, balanced=True))
        )

    def add(
        self,
        name: str,
        waveform: Tensor,
        rate: int,
        gain: float = 1.0,
        origin: str = "its input",
        balanced: bool = False,
    ) -> "Stems":
        """With one more stem, made from audio (channels, samples) of any rate and layout.

        A scene fixes the length. Without one, all the stems are as long as the longest.
        """
        name = next(free for free in numbered(name) if free not in self.names)
        warnings = self.warnings
        if non_finite := not waveform.isfinite().all():
            waveform = torch.zeros_like(waveform)
            warnings += (
                f"Stem {name!r} came from {origin} with non-finite values, so it is silent.",
            )
        waveform = to_stereo(waveform, rate)
        stems = (*self.stems, Stem(name, waveform, gain, balanced=balanced, non_finite=non_finite))
        if self.scene:
            length, rendered = (
                c.samples(RATE) for c in (self.scene.clip, self.scene.clip.padded())
            )
            if waveform.shape[1] > rendered + RATE // AUDIO_TOKENS_PER_SECOND:
                warnings += (f"Stem {name!r} is longer than the scene, so its end is cut off.",)
        else:
            length = max(stem.waveform.shape[1] for stem in stems)
        stems = tuple(replace(stem, waveform=fit(stem.waveform, length)) for stem in stems)
        return replace(self, stems=stems, warnings=warnings)


def trim_frames(frames: Tensor, clip: Clip) -> Tensor:
    """The model's frames without their padding. They may be scaled, as Stem Formation's are."""
    canvas = clip.padded()
    count, height, width, _ = frames.shape
    if count < clip.frames:
        raise StemweaveError(
            f"frames: the scene has {clip.frames} frames, but only {count} arrived. "
            "Decode the same latent that gives the stems."
        )
    if count > canvas.frames:
        raise StemweaveError(
            f"frames: the scene renders {canvas.frames} frames, but {count} arrived. If the "
            "latent has guides, crop them before decoding."
        )
    # A square canvas has the shape of its own crop. Frames are scaled by the simpler ratio.
    has_canvas_shape = width * canvas.height == height * canvas.width
    has_clip_shape = width * clip.height == height * clip.width
    of_canvas, of_clip = (Fraction(width, each.width).denominator for each in (canvas, clip))
    if has_canvas_shape and not (has_clip_shape and of_clip < of_canvas):
        width, height = (round(side * width / canvas.width) for side in (clip.width, clip.height))
    width, height = width - width % 2, height - height % 2
    top, left = (frames.shape[1] - height) // 2, (frames.shape[2] - width) // 2
    return frames[: clip.frames, top : top + height, left : left + width, :3]
