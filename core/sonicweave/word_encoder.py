"""The built-in text encoder: a fixed vector for each word, and no weights to download."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from .caption import Caption
from .vocabulary import END, Vocabulary, tokens

_LEAD_IN = 1.5  # frames


@dataclass(frozen=True, eq=False)
class Text:
    states: Tensor  # (L, width)
    places: Tensor | None = None  # (L,): see `Conditions.places`


@dataclass(frozen=True)
class WordEncoder:
    """Spoken words keep their order and get a place in time. Describing words are a set."""

    width: int
    vocabulary: Vocabulary

    def with_words_of(self, captions: Iterable[Caption]) -> "WordEncoder":
        keys = {token.key for caption in captions for token in tokens(caption)}
        return WordEncoder(self.width, self.vocabulary | keys)

    def encode(self, caption: Caption) -> Text:
        """Unknown words are left out."""
        known = [t for t in tokens(caption, self.vocabulary) if t.key in self.vocabulary]
        if not any(token.frames and token.key != END for token in known):
            known = [token for token in known if token.key != END]
        states = np.array([word_vector(token.key, self.width) for token in known], np.float32)
        places, now = [], _LEAD_IN
        for token in known:
            middle = now + token.frames * (1 if token.key == END else 0.5)
            places.append(middle if token.frames else 0.0)
            now += token.frames
        return Text(torch.from_numpy(states.reshape(-1, self.width)), torch.tensor(places))


@lru_cache(maxsize=4096)
def word_vector(key: str, width: int) -> np.ndarray:
    """Signs from a hash, which no library's choice of random numbers can ever change."""
    digest = np.frombuffer(hashlib.shake_256(key.encode()).digest(width), np.uint8)
    return np.where(digest & 1, 1, -1).astype(np.float32)
