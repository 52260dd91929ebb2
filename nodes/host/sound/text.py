"""Captions through the built-in text encoder, as a CLIP, or through any of ComfyUI's."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import comfy.sd
import torch
from torch import Tensor, nn

from ....core.errors import StemweaveError
from ....core.sonicweave.caption import Caption
from ....core.sonicweave.prose import to_caption
from ....core.sonicweave.word_encoder import WordEncoder
from ..notices import show
from ..texts import remembered
from ..values import Conditioning
from .model import PLACES

CAPTION = "stemweave_caption"  # in a conditioning
_LONGEST_ANSWER = 1024  # tokens


class _Tokenizer:
    """What the stock text nodes call. They cannot return a notice, so it is shown here."""

    def __init__(self, words: WordEncoder) -> None:
        self._words = words

    def tokenize_with_weights(self, text: str, *_: Any, **__: Any) -> Caption:
        caption = to_caption(text)
        if notes := self._words.notices(caption):
            show("\n".join(notes))
        return caption


class _Encoder(nn.Module):
    dtypes = frozenset({torch.float32})

    def __init__(self, words: WordEncoder) -> None:
        super().__init__()
        self.words = words

    def reset_clip_options(self) -> None:
        pass

    def set_clip_options(self, options: dict[str, Any]) -> None:
        pass

    def encode_token_weights(self, caption: Caption) -> tuple[Tensor, None, dict[str, Any]]:
        text = self.words.encode(caption)
        assert text.places is not None
        if not len(text.states):
            return torch.zeros(1, 1, self.words.width), None, {}
        return text.states[None], None, {PLACES: text.places[None], CAPTION: caption}


def word_clip(words: WordEncoder) -> Any:
    target = SimpleNamespace(
        params={}, clip=lambda **_: _Encoder(words), tokenizer=lambda **_: _Tokenizer(words)
    )
    cpu = torch.device("cpu")
    options = {"load_device": cpu, "offload_device": cpu}
    return comfy.sd.CLIP(target, model_options=options, disable_dynamic=True)


def built_in_words(clip: Any) -> WordEncoder | None:
    if clip is None:
        raise StemweaveError(
            "This checkpoint has no built-in text encoder. Load the one that it was trained with."
        )
    encoder = clip.cond_stage_model
    return encoder.words if isinstance(encoder, _Encoder) else None


def _verbatim(text: str) -> str:
    """ComfyUI would read brackets as emphasis, and drop them."""
    return text.replace("(", "\\(").replace(")", "\\)")


def encode_caption(clip: Any, caption: Caption) -> tuple[Conditioning, list[str]]:
    """The conditioning, and notices of words that the encoder does not know."""
    if words := built_in_words(clip):
        tokens, notes = caption, words.notices(caption)
    else:
        plain = {"skip_template": True, "llama_template": "{}", "min_length": 1}
        tokens, notes = clip.tokenize(_verbatim(str(caption) or " "), **plain), []
    encode = partial(clip.encode_from_tokens_scheduled, tokens, add_dict={CAPTION: caption})
    encoded = remembered(clip, caption, encode)
    return (encoded if str(caption) else dropped(encoded)), notes


def dropped(conditioning: Conditioning) -> Conditioning:
    """The unconditional pass's: zeros, as ConditioningZeroOut gives."""

    def zeroed(key: str, value: Any) -> Any:
        is_text = key in ("pooled_output", "conditioning_lyrics") and value is not None
        return torch.zeros_like(value) if is_text else value

    return [
        [torch.zeros_like(text), {key: zeroed(key, value) for key, value in options.items()}]
        for text, options in conditioning
    ]


def answer(clip: Any, prompt: str) -> str:
    """A language model's likeliest answer."""
    encoder = clip.cond_stage_model
    inner = getattr(encoder, getattr(encoder, "clip", ""), encoder)
    if not hasattr(getattr(inner, "transformer", inner), "generate"):
        raise StemweaveError(
            "language_model cannot write text. Load one that Generate Text accepts, such as "
            "Qwen3.5, or disconnect it to use the rules."
        )
    tokens = clip.tokenize(_verbatim(prompt), skip_template=False, min_length=1, thinking=False)
    return clip.decode(clip.generate(tokens, do_sample=False, max_length=_LONGEST_ANSWER))
