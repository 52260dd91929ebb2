"""The built-in codec and text encoder, fitted to the data and set up to prepare it."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from torch import Tensor

from ...errors import StemweaveError
from ...stems.audio import read_audio
from ..checkpoint import Encoders, Framing
from ..codec import HOP, RATE, MelCodec
from ..word_encoder import WordEncoder
from .prepared import Encoding
from .settings import Settings
from .sources import Source

_FITTING_FILES = 1500
_FITTING_FRAMES = 128  # of each


def fitted(sources: Sequence[Source], settings: Settings, inherited: Encoders | None) -> Encoders:
    """A model that is being fine-tuned keeps its codec, and adds the new words to its own."""
    if inherited and not (inherited.codec and inherited.words):
        raise StemweaveError(
            "This checkpoint was trained with ComfyUI's encoders. Prepare the data with the "
            "Prepare Training Data node, and train on the folder that it makes."
        )
    codec, words = (inherited.codec, inherited.words) if inherited else (None, None)
    if codec is None:
        waveforms = list(islice(_waveforms(sources), _FITTING_FILES))
        if not waveforms:
            raise StemweaveError(f"None of the audio can be read, such as {sources[0].audio}.")
        codec = MelCodec.fit(waveforms, settings.model.channels)
    words = words or WordEncoder(settings.model.text_width, frozenset())
    return Encoders(codec, words.with_words_of(source.caption for source in sources))


def _waveforms(sources: Sequence[Source]) -> Iterator[Tensor]:
    for source in random.Random(0).sample(sources, len(sources)):
        with suppress(StemweaveError):  # it is named when the data is prepared
            yield read_audio(source.audio, RATE)[:, : _FITTING_FRAMES * HOP].mean(dim=0)


def encoding(encoders: Encoders, max_frames: int) -> Encoding:
    codec, words = encoders.codec, encoders.words
    assert codec and words
    return Encoding(
        Framing(rate=RATE, hop=HOP, longest=max_frames),
        hashlib.sha256(codec.basis.contiguous().numpy().tobytes()).hexdigest(),
        lambda stereo: codec.encode(stereo.mean(dim=0)),
        f"words {words.width}",
        words.encode,
    )
