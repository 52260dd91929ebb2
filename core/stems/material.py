"""The user's own sound and picture, which are delivered as they came and never as a VAE's copy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError
from ..scene.scene import Scene, Source
from .channels import RATE

_FADE = 0.01  # seconds, at each end of the copy that the model hears
_ROOM_TONE = 3e-4  # an RMS of −70 dB
_LEEWAY = 0.25  # seconds by which a recording may outlast its windows unremarked


@dataclass(frozen=True, eq=False)
class Material:
    recordings: Mapping[str, Tensor] = field(default_factory=dict)  # (2, the scene's samples)
    footage: bytes | None = None  # a whole video file
    warnings: tuple[str, ...] = ()


def placed(recording: Tensor, source: Source, scene: Scene) -> tuple[Tensor, list[str]]:
    """Stereo at RATE, from the source's first window, at the scene's length. Also any warnings."""
    start = source.windows[0][0] if source.windows else 0.0
    before, total = round(start * RATE), scene.clip.samples(RATE)
    end, notes = start + recording.shape[1] / RATE, []
    if not recording.isfinite().all():
        raise StemweaveError("the audio has non-finite samples")
    if before + recording.shape[1] > total:
        notes.append(
            f"Source {source.name!r}: its recording outlasts the scene, so its end is cut off."
        )
    elif source.windows and end > source.windows[-1][1] + _LEEWAY:
        notes.append(
            f"Source {source.name!r}: its recording runs to {end:.2f} s, past its window. All of "
            "it is kept, but the model takes it for silent there."
        )
    return F.pad(recording, (before, total - before - recording.shape[1])), notes


def as_heard(track: Tensor, room_tone: bool) -> Tensor:
    """The copy that conditions the model: with no hard cut, and optionally no digital silence."""
    track, size = track.clone(), round(_FADE * RATE)
    if len(sounding := track.abs().amax(dim=0).nonzero()[:, 0]):
        first, last = int(sounding[0]), int(sounding[-1])
        position = torch.arange(track.shape[1])
        track *= (torch.minimum(position - first, last - position) / size).clamp(0, 1)
    if room_tone:
        track += _ROOM_TONE * torch.randn(track.shape, generator=torch.Generator().manual_seed(0))
    return track
