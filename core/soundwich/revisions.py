"""An edit of a take, from what was asked to the new take. Other stems keep every value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError
from ..scene.scene import Scene
from ..stems.channels import RATE
from ..stems.material import Material
from ..stems.remux import picture_only
from .edits import Edit, Edited, apply_edit
from .plan import AUDIO_CHANNELS
from .retime import Retimed
from .takes import Take
from .tracking import Tracks


@dataclass(frozen=True, eq=False)
class Revision:
    before: Take
    edited: Edited
    refit: bool  # the picture, around the new sound

    @classmethod
    def of(cls, take: Take, edit: Edit, refit: bool) -> "Revision":
        if refit and take.material.footage:
            raise StemweaveError(
                "This take's picture is your own clip. Choose to keep the picture."
            )
        edited = apply_edit(take.scene, edit)
        for name, moved in edited.moves.items():
            if moved.astray:
                raise StemweaveError(
                    f"source {name!r}, retime: {moved.astray}. Choose a start that is clear of "
                    "this source's other windows, and keeps their order."
                )
        return cls(take, edited, refit)

    def retake(self, name: str) -> Tracks:
        """The scene that forms a replaced source alone, with what its stem sees of the picture.

        A picture that is kept is routed as the whole scene's was: while anyone is visible, an
        offscreen stem sees nothing. One that is drawn anew has no masks yet.
        """
        scene, masks = self.edited.retakes[name], self.before.masks
        (source,) = scene.sources
        located = {*masks, *(each.name for each in self.before.scene.sources if each.box)}
        if self.refit:
            return _offscreen(scene, sees_picture=True)
        if name in located:
            return Tracks(scene, {name: masks[name]} if name in masks else {})
        # A visible source is not located if its mask went straight to the router.
        return _offscreen(scene, sees_picture=source.is_visible or not located)

    def with_sound(self, retakes: Mapping[str, Tensor]) -> Take:
        """The take with its new sound and its old picture. A retake is one lane (1, 8, T, 16)."""
        take, edited = self.before, self.edited
        video, audio = take.result
        lanes = dict(zip(take.scene.names, audio.split(AUDIO_CHANNELS, dim=1), strict=False))
        lanes |= {name: lane.to(audio) for name, lane in retakes.items()}
        recordings = {n: x for n, x in take.material.recordings.items() if n not in retakes}
        for name, moved in edited.moves.items():
            order = [token for token in moved.tokens if token < audio.shape[2]]
            lanes[name] = lanes[name][:, :, [*order, *range(len(order), audio.shape[2])]]
            if name in recordings:
                recordings[name] = self._moved(recordings[name], moved)
        sound = torch.cat(list(lanes.values()), dim=1)
        seeds = {f"stem {name}": scene.seed for name, scene in edited.retakes.items()}
        # A take from 0.1 holds the whole clip, with its own sound and its tags.
        footage = take.material.footage and picture_only(take.material.footage)
        return replace(
            take,
            scene=edited.scene,
            formation=take.formation if take.integration else (video, sound),
            integration=(video, sound) if take.integration else None,
            seeds={**take.seeds, **seeds},
            material=Material(recordings, footage),
        )

    def _moved(self, track: Tensor, moved: Retimed) -> Tensor:
        clip = self.before.scene.clip.padded()
        whole = F.pad(track, (0, clip.samples(RATE) - track.shape[1]))
        edges = (
            [round(frame / clip.fps * RATE) for frame in (s.start, s.stop)] for s in moved.spans
        )
        return torch.cat([whole[:, start:end] for start, end in edges], dim=1)[:, : track.shape[1]]


def _offscreen(scene: Scene, sees_picture: bool) -> Tracks:
    """A scene of one source, with nothing to route by. Forced, the router then shows it nothing."""
    source = scene.sources[0].model_copy(update={"visible": "", "points": (), "box": None})
    router = scene.method.router.model_copy(update={"force": not sees_picture})
    method = scene.method.model_copy(update={"router": router})
    return Tracks(scene.model_copy(update={"sources": (source,), "method": method}), {})


def refitted(take: Take, video: Tensor) -> Take:
    seeds = {**take.seeds, "integration": take.scene.seed}
    return replace(take, integration=(video, take.result[1]), seeds=seeds)
