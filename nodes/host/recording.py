"""Recording the carriers of a stage, or finding them in the cache."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import comfy.sample
import comfy.samplers
import comfy.utils
import torch
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.guidance import CFG
from ...core.scene.values import MAX_SEED
from ...core.soundwich import schedules
from ...core.soundwich.carrier_files import CacheEntry
from ...core.soundwich.carriers import Carrier, Carriers, Recorder, Weights
from ...core.soundwich.recordings import Recording
from ...core.soundwich.stages import recording_plan
from . import folders
from .guided import Guided, sample
from .lanes import LaneGuider
from .model import Model, carrier_size
from .notices import Progress, show
from .sound.model import is_sound_model, sound_model
from .sound.watching import Rewriting, watched
from .values import Conditioning, at_frame_rate, empty_pair
from .weights import identify, other_patches, text_digest

_STEP_NOISE_OFFSET = 10_000  # the ancestral sampler's seed, from the recipe's


@dataclass(frozen=True, eq=False)
class _Job:
    title: str
    recording: Recording
    model: Model
    weights: Weights | None
    sigmas: Tensor
    prompts: Mapping[str, Conditioning]

    @property
    def sampler(self) -> str:
        return "euler_ancestral" if self.recording.recipe.schedule == "distilled" else "euler"

    @property
    def entry(self) -> CacheEntry | None:
        if self.weights is None:
            return None
        recipe = self.recording.recipe
        return CacheEntry.of(
            folders.carrier_caches(),
            self.weights,
            self.recording,
            self.sigmas.tolist(),
            other_patches(self.model),
            [text_digest(self.prompts[text]) for text in (recipe.prompt, recipe.negative)],
        )

    def record(self, progress: Progress) -> Carrier:
        model, recipe = self.model, self.recording.recipe
        shape = (len(self.sigmas) - 1, *carrier_size(model))
        means = torch.full(shape, torch.nan, device=model.load_device)
        recorder = Recorder(means, recipe.quantile, self.recording.loudest)
        guider, latent = (self._sound if is_sound_model(model) else self._video)(recorder)
        noise = comfy.sample.prepare_noise(latent, recipe.seed)
        sampler = comfy.samplers.sampler_object(self.sampler)
        seed = (recipe.seed + _STEP_NOISE_OFFSET) % MAX_SEED
        sample(guider, noise, latent, sampler, self.sigmas, seed, progress)
        return recorder.carrier(self.weights)

    def _video(self, recorder: Recorder) -> tuple[Any, Any]:
        model, recipe, clip = self.model, self.recording.recipe, self.recording.clip
        texts = {
            text: at_frame_rate(self.prompts[text], clip)
            for text in (recipe.prompt, recipe.negative)
        }
        guider = LaneGuider(model, model.model_options, recording_plan(recipe, recorder), texts)
        return guider, empty_pair(clip, lanes=1)

    def _sound(self, recorder: Recorder) -> tuple[Any, Any]:
        model, recipe = sound_model(self.model), self.recording.recipe
        frames = min(model.framing.frames(self.recording.clip.seconds), model.framing.longest)
        guidance = CFG(recipe.audio_cfg, recipe.audio_rescale)
        positive, negative = self.prompts[recipe.prompt], self.prompts[recipe.negative]
        guider = Guided(self.model, positive, negative, guidance)
        latent = torch.zeros(1, model.config.channels, frames)
        return watched(guider, Rewriting(recorder, self.sigmas)), latent


def capture(
    wanted: Mapping[str | None, Recording],
    prompts: Mapping[str, Conditioning],
    sigmas: Tensor,
    model: Model,
    distilled_model: Model | None,
) -> tuple[Carriers, list[str]]:
    """The carriers, by name or None for the quiet one, and notices for the user."""
    weights = identify(model)
    jobs: dict[Recording, _Job] = {}  # sources may share a recipe
    steps = schedules.steps_in(sigmas)
    for name, recording in wanted.items():
        job = _Job("quiet" if name is None else name, recording, model, weights, sigmas, prompts)
        jobs.setdefault(recording, job if name is None else _as_recipe_asks(job, distilled_model))

    found = {r: carrier for r, job in jobs.items() if job.entry and (carrier := job.entry.read())}
    missing = [job for recording, job in jobs.items() if recording not in found]
    notes = [f"Carriers recorded: {len(missing)}. Found in the cache: {len(jobs) - len(missing)}."]
    progress = Progress(len(missing) * steps)
    for number, job in enumerate(missing, start=1):
        show(f"Recording carrier {number} of {len(missing)}: {job.title}", passing=True)
        found[job.recording] = job.record(progress)
        notes += _keep(job, found[job.recording])

    # A recipe that asks for the other model has its carrier replayed on this one by design.
    carriers = Carriers.of({name: replace(found[r], weights=weights) for name, r in wanted.items()})
    return carriers, list(dict.fromkeys(notes))


def check_fit(carriers: Carriers, model: Model) -> None:
    size, weights = carrier_size(model), identify(model) if carriers.by_name else None
    for title, carrier in carriers.titled().items():
        carrier.check_model(title, *size, weights)


def _as_recipe_asks(job: _Job, distilled_model: Model | None) -> _Job:
    """An activation recipe may ask for the distilled schedule, the distilled model, or both."""
    recipe = job.recording.recipe
    if recipe.schedule == "distilled":
        sigmas = schedules.distilled()
        if len(sigmas) != len(job.sigmas):
            raise StemweaveError(
                f"carriers.{job.title}.schedule: distilled has {len(sigmas) - 1} steps, but the "
                f"stage has {len(job.sigmas) - 1}. Use the standard schedule."
            )
        job = replace(job, sigmas=sigmas)
    if recipe.model == "distilled":
        if distilled_model is None:
            raise StemweaveError(
                f"carriers.{job.title}.model is distilled. Connect that model to Carrier "
                "Capture's distilled_model."
            )
        job = replace(job, model=distilled_model, weights=identify(distilled_model))
    return job


def _keep(job: _Job, carrier: Carrier) -> list[str]:
    if job.entry is None:
        return [
            "These weights cannot be identified, so their carriers are not cached. "
            "Keep them with Save Carriers."
        ]
    try:
        job.entry.write(carrier)
    except StemweaveError as error:
        return [f"The carrier cache cannot be written, so this will be repeated. {error}"]
    return []
