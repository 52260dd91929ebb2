"""A checkpoint as an ordinary MODEL. ComfyUI's σ is the paper's 1 − t, and its flow is −v."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import comfy.conds
import comfy.latent_formats
import comfy.model_base
import comfy.model_management
import comfy.model_patcher
import comfy.supported_models_base
import comfy.utils
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ....core.errors import StemweaveError
from ....core.sonicweave.checkpoint import Checkpoint, Framing, load_checkpoint
from ....core.sonicweave.config import Config
from ....core.sonicweave.dit import Conditions, DiT
from ....core.sonicweave.layers import Parts
from ....core.sonicweave.moe import Routing
from ..notices import show

# Keys of a conditioning. The start's is the one that ConditioningStableAudio sets.
START = "seconds_start"
PLACES = "stemweave_places"
KEEPS_REFERENCE = "stemweave_keeps_reference"  # the paper's unconditional pass drops it
WATCHER = "stemweave_watcher"  # in the transformer options

_ACTIVATIONS = 8  # tensors of a token's width, and half as many of its hidden width, alive at once
_USUAL_TEXT = 200


class Watcher:
    """Sees the clips of the positive pass."""

    def attended(self, sigma: float, block: int, h: Tensor) -> None:
        """May change attention's output for the audio, (B, T, D) in float32, in place."""

    def routed(self, sigma: float, routings: list[Routing]) -> None:
        pass


@dataclass(frozen=True, eq=False)
class _Prompts:
    """One row per clip. In an object of ours, the host does not round times to half precision."""

    texts: list[Tensor]
    places: list[Tensor]
    starts: list[float]

    def conditions(self, like: Tensor) -> Conditions:
        text, places = (
            pad_sequence(rows, True).to(like.device) for rows in (self.texts, self.places)
        )
        start = torch.tensor(self.starts, device=like.device)
        return Conditions(text.to(like.dtype), text.any(dim=-1), start, places)


class _Padded(comfy.conds.CONDRegular):
    """Prompts of any lengths share a batch. The stock text condition would repeat the shorter."""

    def process_cond(self, batch_size: int, **_: Any) -> "_Padded":
        parts = (self.cond.texts, self.cond.places, self.cond.starts)
        return _Padded(_Prompts(*((rows * batch_size)[:batch_size] for rows in parts)))

    def can_concat(self, other: "_Padded") -> bool:
        return True

    def concat(self, others: list["_Padded"]) -> _Prompts:
        every = [each.cond for each in (self, *others)]
        return _Prompts(
            [text for each in every for text in each.texts],
            [places for each in every for places in each.places],
            [start for each in every for start in each.starts],
        )

    def size(self) -> list[int]:
        return [len(self.cond.texts), *self.cond.texts[0].shape]


class _Network(nn.Module):
    def __init__(self, config: Config, dtype: torch.dtype, device: Any, operations: Any) -> None:
        super().__init__()
        self.dtype = dtype
        self.dit = DiT(config, Parts(operations, device, dtype))

    def forward(
        self,
        x: Tensor,
        sigma: Tensor,
        prompts: _Prompts,
        reference: Tensor,
        transformer_options: dict[str, Any],
        **_: Any,
    ) -> Tensor:
        given = replace(prompts.conditions(x), reference=reference.mT)
        watcher, passes = (
            transformer_options.get(WATCHER),
            transformer_options.get("cond_or_uncond", []),
        )
        if watcher is None or 0 not in passes:
            return -self.dit(x.mT, 1 - sigma, given).velocity.mT
        clips, level = len(x) // len(passes), float(sigma[0])
        rows = slice(passes.index(0) * clips, (passes.index(0) + 1) * clips)
        prediction = self.dit(x.mT, 1 - sigma, given, partial(_steer, watcher, level, rows))
        watcher.routed(level, [routing.of_clips(rows) for routing in prediction.routings])
        return -prediction.velocity.mT


def _steer(watcher: Watcher, sigma: float, rows: slice, block: int, attended: Tensor) -> None:
    h = attended[rows].to(torch.float32, copy=True)
    watcher.attended(sigma, block, h)
    attended[rows] = h


class SonicWeave(comfy.supported_models_base.BASE):
    """ComfyUI's messages name a model's family after this class."""

    unet_extra_config: ClassVar[dict[str, Any]] = {}
    sampling_settings: ClassVar[dict[str, float]] = {"multiplier": 1.0, "shift": 1.0}
    supported_inference_dtypes: ClassVar[list[torch.dtype]] = [torch.bfloat16, torch.float32]
    latent_format = comfy.latent_formats.StableAudio1


class SoundModel(comfy.model_base.BaseModel):
    def __init__(self, family: SonicWeave, config: Config, framing: Framing) -> None:
        super().__init__(
            family, comfy.model_base.ModelType.FLOW, unet_model=partial(_Network, config)
        )
        self.config, self.framing = config, framing
        self.latent_format.latent_channels = config.channels
        # The stock empty latent counts its frames at 44.1 kHz, and is resized by this.
        self.latent_format.temporal_downscale_ratio = framing.hop * Framing().rate / framing.rate

    def extra_conds(self, **given: Any) -> dict[str, Any]:
        noise, mask = given["noise"], given.get("denoise_mask")
        self._check(noise, given["cross_attn"], given.get(PLACES))
        positive = given["prompt_type"] != "negative"
        if positive and noise.shape[-1] > self.framing.longest:
            show(
                f"This model was trained on clips of up to "
                f"{self.framing.seconds(self.framing.longest):.1f} s, and may do worse on this one."
            )
        reference = torch.zeros_like(noise)
        if mask is not None and (positive or given.get(KEEPS_REFERENCE)):
            reference = given["latent_image"] * (mask == 0)
        return {
            "prompts": _Padded(_prompts(given)),
            "reference": comfy.conds.CONDNoiseShape(reference),
        }

    def _check(self, noise: Tensor, text: Tensor, places: Tensor | None) -> None:
        config = self.config
        if noise.ndim != 3 or noise.shape[1] != config.channels:
            raise StemweaveError(
                f"The latent is {list(noise.shape)}, but this model takes audio of "
                f"{config.channels} channels. Start from Empty Sound Latent."
            )
        if text.shape[-1] != config.text_width:
            raise StemweaveError(
                f"The text is of width {text.shape[-1]}, but this model takes {config.text_width}. "
                "Use the text encoder that it was trained with."
            )
        if config.paced_text and text.any() and (places is None or places.shape != text.shape[:2]):
            raise StemweaveError(
                "This model takes one caption from its loader's own CLIP, not joined to another."
            )

    def memory_required(self, input_shape: list[int], cond_shapes: Any = None) -> int:
        tokens = input_shape[0] * (input_shape[-1] + _USUAL_TEXT)
        per_token = _ACTIVATIONS * (self.config.width + self.config.hidden // 2)
        scores = 2 * self.config.heads * (input_shape[-1] + _USUAL_TEXT)
        return tokens * (per_token + scores) * torch.float32.itemsize


def real_tokens(text: Tensor, options: dict[str, Any]) -> Tensor:
    """(B, L). A token of zeros is absent, so ConditioningZeroOut drops the caption."""
    real, mask = text.any(dim=-1), options.get("attention_mask")
    return real if mask is None or mask.shape != real.shape else real & mask.to(real)


def _prompts(given: dict[str, Any]) -> _Prompts:
    text, places = given["cross_attn"], given.get(PLACES)
    real = real_tokens(text, given)
    if places is None or places.shape != real.shape:
        places = torch.zeros(real.shape)
    texts, places = (
        [
            row.to(given["device"])[kept.to(given["device"])]
            for row, kept in zip(part, real, strict=True)
        ]
        for part in (text, places)
    )
    return _Prompts(texts, places, [float(given.get(START) or 0)] * len(texts))


def hosted(checkpoint: Checkpoint, path: Path, disable_dynamic: bool = False) -> Any:
    management, family = comfy.model_management, SonicWeave({})
    device, dtypes = management.get_torch_device(), family.supported_inference_dtypes
    parameters = sum(weight.numel() for weight in checkpoint.weights.values())
    dtype = management.unet_dtype(device, parameters, dtypes)
    family.set_inference_dtype(dtype, management.unet_manual_cast(dtype, device, dtypes))
    model = SoundModel(family, checkpoint.config, checkpoint.framing)
    patchers = comfy.model_patcher
    kind = patchers.ModelPatcher if disable_dynamic else patchers.CoreModelPatcher
    patcher = kind(model, load_device=device, offload_device=management.unet_offload_device())
    model.to(patcher.offload_device)
    # Dynamic VRAM assigns the weights as they are, in float16. Routers always work in float32.
    weights = {
        f"dit.{name}": weight.to(torch.float32 if ".router." in name else dtype)
        for name, weight in checkpoint.weights.items()
    }
    model.load_model_weights(weights, assign=patcher.is_dynamic())
    patcher.cached_patcher_init = (_reloaded, (str(path),))
    return patcher


def _reloaded(path: str, disable_dynamic: bool = False) -> Any:
    return hosted(load_checkpoint(Path(path)), Path(path), disable_dynamic)


def is_sound_model(model: Any) -> bool:
    return isinstance(model.model, SoundModel)


def sound_model(model: Any) -> SoundModel:
    if not is_sound_model(model):
        raise StemweaveError(
            f"The model is of the {type(model.model.model_config).__name__} family, not a "
            "SonicWeave model. Connect the CPE-MoE DiT Loader."
        )
    return model.model
