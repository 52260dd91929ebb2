"""What cannot run together with lanes. Each is refused by name, never silently dropped."""

import re
from collections.abc import Mapping
from typing import Any

from ...core.errors import StemweaveError
from .model import Model, Transformer
from .values import Conditioning

_MODEL_OPTIONS = {
    "context_handler": "context windows",
    "multigpu_clones": "multi-GPU clones",
    "sampler_cfg_function": "a replacement for CFG, such as RescaleCFG",
    "sampler_pre_cfg_function": "a pre-CFG hook, such as Adaptive Projected Guidance",
    "sampler_post_cfg_function": "a post-CFG hook, as in STG, modality guidance or cfg_pp samplers",
    "sampler_calc_cond_batch_function": "a replacement for the batching of conditions",
}
_CONDITION_OPTIONS = {
    "ref_audio": "reference audio",
    "attention_mask": "a text attention mask",
    "area": "an area",
    "mask": "a mask",
    "control": "a ControlNet",
    "hooks": "hooks",
    "start_percent": "a timestep range",
    "end_percent": "a timestep range",
}
_WHOLE_BLOCK = re.compile(r"diffusion_model\.transformer_blocks(\.\d+(\.forward)?)?")


def check_options(options: Mapping[str, Any]) -> None:
    found = [what for key, what in _MODEL_OPTIONS.items() if options.get(key)]
    inner = options.get("transformer_options", {})
    found += [f"{key} switched off" for key in ("run_vx", "run_ax") if not inner.get(key, True)]
    if found:
        raise StemweaveError(
            f"Stems cannot be sampled with {' or '.join(found)}. Remove the node that adds it."
        )


def check_splitting(options: Mapping[str, Any]) -> None:
    """EasyCache keeps one result for each prompt, and would give one group's to the next."""
    if getattr(options["transformer_options"].get("easycache"), "name", "") == "EasyCache":
        raise StemweaveError(
            "Memory is too short for all of a step's passes at once, and EasyCache would mix them "
            "up. Remove EasyCache, or use LazyCache in its place."
        )


def check_blocks(model: Model) -> None:
    """Our body takes the place of each block's `forward`, so another pack's would never run."""
    replaced = [key for key in model.object_patches if _WHOLE_BLOCK.fullmatch(key)]
    for index, block in enumerate(model.model.diffusion_model.transformer_blocks):
        key = f"diffusion_model.transformer_blocks.{index}.forward"
        # The shared module may still wear a sibling clone's patch, which loading will take off.
        forward = model.object_patches_backup.get(key, block.forward)
        if getattr(forward, "__module__", None) != type(block).__module__:
            replaced.append(key)
    if replaced:
        raise StemweaveError(
            f"Another pack replaces {replaced[0]}, and the Stem Guider would bypass it. "
            "Remove that pack's node."
        )


def check_conditioning(name: str, conditioning: Conditioning, sizes: Transformer) -> None:
    if len(conditioning) != 1 or len(conditioning[0][0]) != 1:
        raise StemweaveError(
            f"{name} holds several prompts, and a lane takes one. Do not combine or schedule it."
        )
    text, options = conditioning[0]
    width = sizes.video_width + sizes.audio_width
    if text.shape[-1] != width:
        raise StemweaveError(
            f"{name} is text of width {text.shape[-1]}, but the model takes {width}. Load the "
            "LTX-2.5 text encoder, with the type ltxv."
        )
    for key, what in _CONDITION_OPTIONS.items():
        if options.get(key) is not None:
            raise StemweaveError(
                f"{name} carries {what}, which lanes do not support. Remove the node that adds it."
            )
