"""The video starter's text encoder. It has no weights, and needs no text connectors."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..sonicweave.word_encoder import word_vector
from .vocabulary import Clause

WIDTH = 128  # of each of the model's streams
TOKENS = 12  # every prompt is padded to this many, as LTX pads its own with registers
_PADDING = frozenset({"padding"})


def encode_clauses(clauses: Sequence[Clause]) -> Tensor:
    """(tokens, 2 × WIDTH): a token for each clause, with the video's part before the audio's."""
    padded = [*clauses, *[_PADDING] * (TOKENS - len(clauses))]
    return torch.from_numpy(np.stack([_token(clause) for clause in padded]))


@lru_cache(maxsize=4096)
def _token(clause: Clause) -> np.ndarray:
    """The sum of its concepts' fixed vectors. Three concepts give an RMS of 1."""
    vectors = [word_vector(concept, 2 * WIDTH) for concept in clause]
    return np.sum(vectors, axis=0) / math.sqrt(3)
