"""Sampling a plan with ComfyUI's own guider machinery and samplers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import comfy.model_management
import comfy.model_patcher
import comfy.patcher_extension
import comfy.samplers
import comfy.utils
import torch
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.soundwich.plan import Plan
from ...core.soundwich.schedules import step_at
from . import conflicts
from .forward import Forward
from .memory import Need
from .model import Model, transformer
from .notices import show
from .texts import Connected
from .values import Conditioning


class LaneGuider(comfy.samplers.CFGGuider):
    """One run of one plan, on latents whose lanes lie end to end. It is not used again.

    The first pass's video prompt leads: its guides and frame rate apply to every pass.
    """

    runs_mechanisms = True

    def __init__(
        self, model: Model, options: dict[str, Any], plan: Plan, prompts: Mapping[str, Conditioning]
    ) -> None:
        super().__init__(model)
        conflicts.check_blocks(model)
        conflicts.check_options(options)
        self._plan, self._sizes = plan, transformer(model)
        self._forwards: dict[tuple[int, ...], Forward] = {}
        # Only the prompts in use are registered, since each costs a run of the text connectors.
        used = dict.fromkeys(plan.video_texts + plan.audio_texts)
        for name in used:
            conflicts.check_conditioning("The encoded scene", prompts[name], self._sizes)
        self._texts = {name: Connected(model, prompts[name]) for name in used}
        self.inner_set_conds({name: text.conditioning for name, text in self._texts.items()})
        self.model_options = comfy.model_patcher.create_model_options_clone(options)

    def sample(
        self,
        noise: Any,
        latent: Any,
        sampler: Any,
        sigmas: Tensor,
        mask: Any = None,
        *rest: Any,
        **keywords: Any,
    ) -> Any:
        self._sigmas = sigmas.tolist()
        self._shapes = [part.shape for part in latent.unbind()]
        model, plan = self.model_patcher, self._plan
        dtype = model.model.get_dtype_inference()
        need = Need.of(plan, self._sizes, self._shapes, dtype, mask is not None)
        self._together = min(len(plan.passes), need.passes_that_fit(model.load_device))
        reserve = partial(need.reserve, len(plan.batches(self._together)[0]))
        kind = comfy.patcher_extension.WrappersMP.PREPARE_SAMPLING
        comfy.patcher_extension.add_wrapper_with_key(
            kind, "stemweave", reserve, self.model_options, is_model_options=True
        )
        return super().sample(noise, latent, sampler, sigmas, mask, *rest, **keywords)

    @cached_property
    def _contexts(self) -> dict[str, Tensor]:
        """Read before the first forward, once the host has run the text connectors."""
        device, dtype = self.model_patcher.load_device, self.inner_model.get_dtype_inference()
        contexts = {
            name: entries[0]["model_conds"]["c_crossattn"].cond.to(device, dtype)
            for name, entries in self.conds.items()
        }
        for name, context in contexts.items():
            self._texts[name].keep(context)
        return contexts

    def predict_noise(
        self, x: Tensor, timestep: Tensor, model_options: dict[str, Any], *_: Any, **__: Any
    ) -> Tensor:
        conflicts.check_options(model_options)  # samplers add hooks of their own
        while (rows := self._rows(x, timestep, model_options)) is None:
            self._together = (self._together + 1) // 2
            self._forwards.clear()
            _drop_prefetched_weights()
            comfy.model_management.soft_empty_cache()
            show(f"Out of memory. Going on with the passes in groups of {self._together}.")
        video, audio = comfy.utils.unpack_latents(rows, self._shapes)
        return comfy.utils.pack_latents([self._plan.video(video), self._plan.audio(audio)])[0]

    def _rows(self, x: Tensor, timestep: Tensor, options: dict[str, Any]) -> Tensor | None:
        """Every pass's prediction, or None if fewer passes at a time might fit in memory."""
        rows: dict[int, Tensor] = {}
        if self._together < len(self._plan.passes):
            conflicts.check_splitting(options)
        try:
            for batch in self._plan.batches(self._together):
                rows |= zip(batch, self._forward(batch, x, timestep, options), strict=True)
        except Exception as error:
            if self._together == 1 or not _is_out_of_memory(error):
                raise
            return None
        return torch.stack([rows[number] for number in sorted(rows)])

    def _forward(
        self, batch: tuple[int, ...], x: Tensor, timestep: Tensor, options: dict[str, Any]
    ) -> Tensor:
        plan = self._plan
        if batch not in self._forwards:
            part = replace(plan, passes=tuple(plan.passes[number] for number in batch))
            self._forwards[batch] = Forward(self.inner_model.diffusion_model, part, self._contexts)
        forward, step = self._forwards[batch], step_at(float(timestep[0]), self._sigmas)
        (rows,) = comfy.samplers.calc_cond_batch(
            self.inner_model,
            [self.conds[plan.video_texts[0]]],
            x.expand(len(batch), -1, -1),
            timestep.expand(len(batch)),
            options
            | {"transformer_options": forward.patched(options["transformer_options"], step)},
        )
        if not forward.reached:  # a caching pack may skip later steps, but not the first
            raise StemweaveError(
                "Another pack replaces the model's loop over its blocks, so the stems cannot be "
                "kept apart. Remove that pack's node."
            )
        return rows


def _is_out_of_memory(error: Exception) -> bool:
    return comfy.model_management.is_oom(error) or "aimdo memory compile error" in str(error)


def _drop_prefetched_weights() -> None:
    """They would be used again. A host without the module fetches none ahead."""
    with suppress(ImportError):
        from comfy.model_prefetch import cleanup_prefetch_queues

        cleanup_prefetch_queues()
