"""The built-in text encoder: a fixed vector for each word, and no weights to download."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from .caption import Caption
from .words import FILLER, NEGATED, stem, words

# A natural pace, in frames of 46 ms: about 18 letters or spaces a second.
_LEAD_IN = 1.5
_PER_LETTER = 1.18
_LETTERS_PER_CHINESE_CHARACTER = 3
_RELEASE = 3.0
_SILENCE = "no sound"
_END = '"."'  # closes a transcript, so that its place is the length of the whole


@dataclass(frozen=True, eq=False)
class Text:
    states: Tensor  # (L, width)
    places: Tensor | None = None  # (L,): see `Conditions.places`


@dataclass(frozen=True)
class _Token:
    key: str  # a spoken word in quotes, or the stem of a describing one
    typed: str
    frames: float = 0


@dataclass(frozen=True)
class WordEncoder:
    """Spoken words keep their order and get a place in time. Describing words are a set."""

    width: int
    vocabulary: frozenset[str]

    def with_words_of(self, captions: Iterable[Caption]) -> "WordEncoder":
        keys = {token.key for caption in captions for token in _tokens(caption)}
        return WordEncoder(self.width, self.vocabulary | keys)

    def encode(self, caption: Caption) -> Text:
        """Unknown words are left out."""
        tokens = [token for token in _tokens(caption) if token.key in self.vocabulary]
        if not any(token.frames and token.key != _END for token in tokens):
            tokens = [token for token in tokens if token.key != _END]
        states = np.array([word_vector(token.key, self.width) for token in tokens], np.float32)
        places, now = [], _LEAD_IN
        for token in tokens:
            middle = now + token.frames * (1 if token.key == _END else 0.5)
            places.append(middle if token.frames else 0.0)
            now += token.frames
        return Text(torch.from_numpy(states.reshape(-1, self.width)), torch.tensor(places))

    def notices(self, caption: Caption) -> list[str]:
        unknown = [t for t in _tokens(caption) if t.key not in self.vocabulary and t.typed]
        spoken = dict.fromkeys(token.typed for token in unknown if token.frames)
        describing = dict.fromkeys(token.typed for token in unknown if not token.frames)
        return [
            f"This model {problem}, and leaves out: {', '.join(listed)}."
            for problem, listed in [
                ("cannot say some of the words", spoken),
                ("does not know some of the description", describing),
            ]
            if listed
        ]


def _tokens(caption: Caption) -> list[_Token]:
    prose = [caption.summary, caption.relation, caption.vocal, caption.music, caption.sfx]
    text = "; ".join([*prose, caption.ambience, caption.texture])
    # As a set of words, "no thunder" would ask for thunder.
    described = words(
        NEGATED.sub(lambda absent: _SILENCE if _SILENCE in absent[0].lower() else "", text)
    )
    stems = {stem(word): word for word in reversed(described) if word not in FILLER}
    tokens = [_Token(f"<{caption.type}>", "")] if caption.type else []
    tokens += [_Token(key, stems[key]) for key in sorted(stems)]
    for word in (said := words(caption.words)):
        letters = len(word) if word < "\u3400" else _LETTERS_PER_CHINESE_CHARACTER
        tokens.append(_Token(f'"{word}"', word, (letters + 1) * _PER_LETTER))
    return [*tokens, _Token(_END, "", _RELEASE)] if said else tokens


@lru_cache(maxsize=4096)
def word_vector(key: str, width: int) -> np.ndarray:
    """Signs from a hash, which no library's choice of random numbers can ever change."""
    digest = np.frombuffer(hashlib.shake_256(key.encode()).digest(width), np.uint8)
    return np.where(digest & 1, 1, -1).astype(np.float32)
