"""Training data encoded by a VAE and a text encoder that ComfyUI has loaded."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ....core.errors import StemweaveError
from ....core.sonicweave.caption import Caption
from ....core.sonicweave.training.prepared import Encoding
from ....core.sonicweave.training.sources import Source
from ....core.sonicweave.word_encoder import Text
from ..notices import Progress, show
from ..weights import loaded_digest
from .audio import CodecVAE, encode_sound, framing_of
from .model import real_tokens
from .text import built_in_words, encode_caption


def encoding(clip: Any, vae: Any, max_frames: int) -> Encoding:
    framing = framing_of(vae).model_copy(update={"longest": max_frames})
    if built_in_words(clip) or isinstance(vae, CodecVAE):
        raise StemweaveError(
            "The built-in encoders need no preparing: give the audio to `stemweave train` itself."
        )

    def encode_text(caption: Caption) -> Text:
        ((states, options),), _ = encode_caption(clip, caption)
        return Text(states[real_tokens(states, options)].bfloat16())

    wrapper = f"{type(clip.tokenizer).__name__} {clip.layer_idx} {clip.tokenizer_options}"
    text_identity = f"{loaded_digest(clip.patcher)} {wrapper}"
    return Encoding(
        framing, loaded_digest(vae.patcher), partial(encode_sound, vae), text_identity, encode_text
    )


def with_progress(sources: Sequence[Source], title: str) -> Iterator[Source]:
    show(f"{title}: {len(sources)} files", passing=True)
    progress = Progress(len(sources))
    for source in sources:
        yield source
        progress.advance()
