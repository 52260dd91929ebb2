"""Captions through the built-in text encoder, as a CLIP, or through any of ComfyUI's."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ....core.errors import StemweaveError
from ....core.sonicweave import vocabulary
from ....core.sonicweave.caption import Caption
from ....core.sonicweave.prose import to_caption
from ....core.sonicweave.word_encoder import WordEncoder
from ..notices import show
from ..texts import remembered
from ..values import Conditioning
from ..weightless_clip import WeightlessEncoder, weightless_clip
from .model import PLACES

CAPTION = "stemweave_caption"  # in a conditioning
_LONGEST_ANSWER = 1024  # tokens


def _tokenize(words: WordEncoder, text: str) -> Caption:
    """What the stock text nodes call. They cannot return a notice, so it is shown here."""
    caption = to_caption(text)
    vocabulary.check_caption(caption, words.vocabulary)
    if notes := vocabulary.notices(caption, words.vocabulary):
        show("\n".join(notes))
    return caption


class _Encoder(WeightlessEncoder):
    def __init__(self, words: WordEncoder) -> None:
        super().__init__()
        self.words = words

    def encode_token_weights(self, caption: Caption) -> tuple[Tensor, None, dict[str, Any]]:
        text = self.words.encode(caption)
        assert text.places is not None
        if not len(text.states):
            return torch.zeros(1, 1, self.words.width), None, {}
        return text.states[None], None, {PLACES: text.places[None], CAPTION: caption}


def word_clip(words: WordEncoder) -> Any:
    return weightless_clip(partial(_tokenize, words), _Encoder(words))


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
        tokens, notes = caption, vocabulary.notices(caption, words.vocabulary)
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
