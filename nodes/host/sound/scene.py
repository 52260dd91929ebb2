"""A scene's stems from a SonicWeave model: a clip per window, or one clip timed by carriers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import comfy.sample
import torch
from torch import Tensor

from ....core.guidance import APG
from ....core.scene.scene import Scene, Source
from ....core.sonicweave.cues import Cue, cues, pieces, place, whole_cue
from ....core.sonicweave.sampling import eta_for
from ....core.soundwich.gates import gate
from ....core.soundwich.replay import Replayer
from ....core.soundwich.schedules import steps_in
from ....core.stems.stems import Stems
from ..guided import Guided, sample
from ..material import read_recordings
from ..model import Model, mechanisms
from ..notices import Progress
from ..values import Conditioning, with_options
from .audio import check_pair, decode_sound
from .model import KEEPS_REFERENCE, PLACES, START, sound_model
from .watching import Rewriting, watched

_FASTEST = 1.35  # times its natural pace, at which a line is still expected to be clear


class _CueGuider(Guided):
    runs_mechanisms = True


@dataclass(frozen=True, eq=False)
class SoundRenderer:
    model: Model
    vae: Any
    scene: Scene
    prompts: Mapping[str, Conditioning]  # by their captions' text
    sampler: Any
    sigmas: Tensor
    scale: float

    def __post_init__(self) -> None:
        check_pair(sound_model(self.model), self.vae)

    def stems(self, warnings: tuple[str, ...]) -> Stems:
        scene, framing = self.scene, sound_model(self.model).framing
        replaying = mechanisms(self.model).replay is not None
        own = read_recordings(scene, {})
        made = (source for source in scene.sources if not source.recording)
        planned = {s: [whole_cue(scene, s)] if replaying else cues(scene, s) for s in made}
        warnings += tuple(
            w for s, each in planned.items() for cue in each for w in self._check(s, cue)
        )
        runs = [
            p
            for each in planned.values()
            for cue in each
            for p in pieces(self._frames(cue), framing)
        ]
        progress = Progress(len(runs) * steps_in(self.sigmas))
        stems = Stems(scene=scene, warnings=warnings + own.warnings)
        for source in scene.sources:
            if source.recording:
                stems = stems.add_recording(source.name, own.recordings[source.name], source.gain)
                continue
            track = torch.zeros(2, max(scene.clip.samples(framing.rate), 1))
            for cue in planned[source]:
                sound = decode_sound(self.vae, self._latent(source, cue, progress))
                place(track, sound, cue, framing.rate)
            stems = stems.add(source.name, track, framing.rate, source.gain, "sampling")
        return stems

    def _frames(self, cue: Cue) -> int:
        return sound_model(self.model).framing.frames(cue.end - cue.start)

    def _check(self, source: Source, cue: Cue) -> list[str]:
        framing, frames = sound_model(self.model).framing, self._frames(cue)
        places = self.prompts[str(cue.caption)][0][1].get(PLACES)
        if places is None or places.max() <= _FASTEST * min(frames, framing.longest):
            return []
        return [
            f"Source {source.name!r} needs about {framing.seconds(float(places.max())):.1f} s for "
            f"its line, and has {min(cue.end - cue.start, framing.seconds(framing.longest)):.1f} s."
        ]

    def _latent(self, source: Source, cue: Cue, progress: Progress) -> Tensor:
        """(channels, frames). Past what the model knows, each piece continues the one before."""
        model, frames = sound_model(self.model), self._frames(cue)
        latent = torch.zeros(1, model.config.channels, frames)
        noise = comfy.sample.prepare_noise(latent, cue.seed)
        guidance = APG(self.scale, eta_for(cue.caption))
        for first, new, end in pieces(frames, model.framing):
            caption = cue.continued if new else cue.caption
            # Guided toward its reference as well, each piece would come out louder than the last.
            start = {START: model.framing.seconds(first), KEEPS_REFERENCE: True}
            positive, negative = (
                with_options(self.prompts[str(c)], start) for c in (caption, cue.negative)
            )
            guider = self._timed(
                _CueGuider(self.model, positive, negative, guidance), source, first, end
            )
            mask = (torch.arange(first, end) >= new).float()[None, None] if new else None
            piece = noise[..., first:end], latent[..., first:end]
            made = sample(
                guider, *piece, self.sampler, self.sigmas, cue.seed + first, progress, mask
            )
            latent[..., new:end] = made[..., new - first :]
        return latent[0]

    def _timed(self, guider: Guided, source: Source, first: int, end: int) -> Guided:
        replay, device = mechanisms(self.model).replay, self.model.load_device
        if replay is None or not source.windows:
            return guider
        times = (torch.arange(first, end) + 0.5) * sound_model(self.model).framing.seconds(1)
        gates = gate(source.windows, times, replay[0].feather)[None, :, None].to(device)
        rewrite = Replayer(*replay, steps_in(self.sigmas), device).activation([source], gates)
        return watched(guider, Rewriting(rewrite, self.sigmas))
