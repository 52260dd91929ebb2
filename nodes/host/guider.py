"""The Stem Guider's value: checks a scene's latent, plans the run, and samples its lanes."""

from collections.abc import Callable, Mapping
from typing import Any

import comfy.samplers
import torch
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.scene.method import Formation, Integration
from ...core.scene.scene import Scene
from ...core.soundwich.controls import Run
from ...core.soundwich.plan import AUDIO_CHANNELS, fold_lanes, split_lanes, unfold_lanes
from ...core.soundwich.stages import PICTURE_NEGATIVE, PICTURE_POSITIVE, Stage
from . import conflicts
from .lanes import LaneGuider
from .model import Model, mechanisms, transformer
from .notices import show
from .values import Conditioning, at_frame_rate, noise_masks, pair, scene_audio, scene_video


class StemGuider(comfy.samplers.CFGGuider):
    """Keeps nothing of a run, since ComfyUI caches it."""

    def __init__(
        self,
        model: Model,
        scene: Scene,
        settings: Formation | Integration,
        prompts: Mapping[str, Conditioning],
        positive: Conditioning,
        negative: Conditioning,
    ) -> None:
        super().__init__(model)
        sizes = transformer(model)
        conflicts.check_blocks(model)
        conflicts.check_options(model.model_options)
        conflicts.check_conditioning("positive", positive, sizes)
        conflicts.check_conditioning("negative", negative, sizes)
        self._stage = Stage(scene, settings, mechanisms(model))
        self._guided = positive[0][1].get("keyframe_idxs") is not None
        self._prompts = {
            **prompts,
            PICTURE_POSITIVE: at_frame_rate(positive, scene.clip),
            PICTURE_NEGATIVE: negative,
        }

    def sample(
        self,
        noise: Any,
        latent_image: Any,
        sampler: Any,
        sigmas: Tensor,
        denoise_mask: Any = None,
        callback: Callable[..., Any] | None = None,
        *rest: Any,
        **keywords: Any,
    ) -> Any:
        stage = self._stage
        video = scene_video(latent_image, stage.scene, self._guided)
        audio = scene_audio(latent_image, stage.scene, stage.lanes)
        masks = None if denoise_mask is None else noise_masks(denoise_mask, video, audio)
        run = self._run(video, audio, masks, len(sigmas) - 1)
        if run.steps < 1 or (run.picture_frozen and run.sound_frozen):
            return latent_image
        # Lanes that are left out, such as an unused scene lane, pass through.
        if run.sound_frozen:
            stage = stage.heard_by_picture()
        names = self._stage.scene.names
        lanes = [*map(names.index, stage.scene.names), len(names)][: stage.lanes]
        channels = [lane * AUDIO_CHANNELS + n for lane in lanes for n in range(AUDIO_CHANNELS)]

        def folded(parts: Any) -> Any:
            return pair(parts[0], fold_lanes(parts[1][:, channels]))

        def unfolded(latent: Any) -> Any:
            new_video, new_audio = latent.unbind()
            whole = audio.to(new_audio, copy=True)
            whole[:, channels] = unfold_lanes(new_audio, len(lanes))
            return pair(new_video, whole)

        def report(step: int, clean: Any, noisy: Any, steps: int) -> None:
            if callback:
                callback(step, unfolded(clean), unfolded(noisy), steps)

        guider = LaneGuider(self.model_patcher, self.model_options, stage.plan(run), self._prompts)
        inputs = folded(noise.unbind()), folded((video, audio))
        result = unfolded(
            guider.sample(
                *inputs, sampler, sigmas, masks and folded(masks), report, *rest, **keywords
            )
        ).unbind()
        if masks:  # the sampler's arithmetic leaves frozen values a rounding error off
            result = [
                torch.where(mask.to(new.device) == 0, old.to(new), new)
                for mask, old, new in zip(masks, (video, audio), result, strict=True)
            ]
        self._check_finite(*result)
        return pair(*result)

    def _run(
        self, video: Tensor, audio: Tensor, masks: tuple[Tensor, Tensor] | None, steps: int
    ) -> Run:
        tokens = video[0, 0].numel()
        if masks and self._guided:  # the host drops guide tokens whose mask is negative
            tokens -= int((masks[0] < 0).any(dim=1).sum())
        model = self.model_patcher
        device, dtype = model.load_device, model.model.get_dtype_inference()
        rows, columns = video.shape[3:]
        sampled = self._stage.lanes * AUDIO_CHANNELS
        frozen = (not masks[0].any(), not masks[1][:, :sampled].any()) if masks else (False, False)
        return Run(steps, audio.shape[2], (rows, columns), tokens, device, dtype, *frozen)

    def _check_finite(self, video: Tensor, audio: Tensor) -> None:
        stage = self._stage
        lanes = zip(stage.scene.names, split_lanes(audio), strict=False)
        broken = ", ".join(repr(name) for name, lane in lanes if not lane.isfinite().all())
        if not video.isfinite().all():
            where = f"the picture and in {broken}" if broken else "the picture"
            raise StemweaveError(
                f"{stage.name} gave non-finite values in {where}. "
                "Lower the guidance, and check the model's precision and its LoRAs."
            )
        if broken:
            show(f"{stage.name} gave non-finite values in {broken}.")
