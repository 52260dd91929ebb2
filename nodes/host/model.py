"""What we need to know of a MODEL, and the mechanisms that our nodes leave on it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import comfy.model_base
import comfy.patcher_extension

from ...core.errors import StemweaveError
from ...core.scene.method import Capture
from ...core.soundwich.controls import Mechanisms
from .sound.model import is_sound_model

Model = Any  # a ModelPatcher

KEY = "stemweave"
LARGEST_CAPTURE = "stemweave_largest_capture"  # an attachment, by the fields of `Capture`
_FIRST_HOST = "0.32"
# A host that knows these LTX-2.5 settings keeps them as attributes. An older one drops them with
# a warning, and samples garbage.
_LTX_25_SETTINGS = {"ff_bias": False, "use_keyframes_abs_pos_embedding": True}


@dataclass(frozen=True)
class Transformer:
    blocks: int
    video_width: int
    audio_width: int


def source_file(model: Model) -> Path | None:
    """The file that a stock loader read the model from."""
    match model.cached_patcher_init:
        case [_, [str() as path, *_], *_] if Path(path).is_file():
            return Path(path)
    return None


def transformer(model: Model) -> Transformer:
    """The sizes of an LTX audio-video model that this ComfyUI runs correctly, or an error."""
    file = source_file(model)
    name = file.name if file else "The model"
    load_instead = "Load an LTX-2.5 transformer instead."
    if not isinstance(model.model, comfy.model_base.LTXAV):
        raise StemweaveError(
            f"{name} is of the {type(model.model.model_config).__name__} family, not an LTX "
            f"audio-video model. {load_instead}"
        )
    net, config = model.model.diffusion_model, model.model.model_config.unet_config
    if any(
        config.get(key) == value and not hasattr(net, key)
        for key, value in _LTX_25_SETTINGS.items()
    ):
        import comfyui_version

        raise StemweaveError(
            f"{name} is an LTX-2.5 file, which ComfyUI {comfyui_version.__version__} cannot run. "
            f"Update ComfyUI to {_FIRST_HOST} or later."
        )
    if not (net.cross_attention_adaln and net.caption_proj_before_connector):
        raise StemweaveError(f"{name} is an LTX-2.0 model, whose blocks differ. {load_instead}")
    return Transformer(len(net.transformer_blocks), net.inner_dim, net.audio_inner_dim)


def carrier_size(model: Model) -> tuple[int, int]:
    """The blocks of a model of either family, and the width of its audio."""
    if is_sound_model(model):
        return model.model.config.blocks, model.model.config.width
    sizes = transformer(model)
    return sizes.blocks, sizes.audio_width


def capture_within_reach(model: Model, settings: Capture) -> Capture:
    """No larger or longer than the model can draw, if its loader has set a limit."""
    largest = model.get_attachment(LARGEST_CAPTURE) or {}
    within = {name: min(getattr(settings, name), most) for name, most in largest.items()}
    return settings.model_copy(update=within)


def mechanisms(model: Model) -> Mechanisms:
    return model.get_attachment(KEY) or Mechanisms()


def with_mechanism(model: Model, **mechanism: Any) -> Model:
    """A clone that carries one more mechanism, for the Stem Guider or Render Sound Scene."""
    if not (is_sound_model(model) and mechanism.keys() == {"replay"}):
        transformer(model)
    clone = model.clone()
    clone.set_attachments(KEY, replace(mechanisms(model), **mechanism))
    if model.get_attachment(KEY) is None:
        outer_sample = comfy.patcher_extension.WrappersMP.OUTER_SAMPLE
        clone.add_wrapper_with_key(outer_sample, KEY, _refuse_other_guiders)
    return clone


def _refuse_other_guiders(executor: Any, *arguments: Any, **keywords: Any) -> Any:
    if not getattr(executor.class_obj, "runs_mechanisms", False):
        raise StemweaveError(
            "This model carries Stemweave's mechanisms, which act only under the Stem Guider, "
            "or for a SonicWeave model in Render Sound Scene. Use that node, or take the model "
            "from before those nodes."
        )
    return executor(*arguments, **keywords)
