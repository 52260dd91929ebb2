"""Attention in groups: within one call of a layer, each set of queries reads only its own keys.

This stands in for masks, which the fast kernels do not all honour, and for further calls of the
layer, each of which would fetch its offloaded weights again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Tokens = slice | Tensor  # or their indices


@dataclass(frozen=True)
class Group:
    queries: Tokens
    keys: Tokens
    count: int = 1  # cuts both into that many equal parts, each of which is a group


Groups = Sequence[Group] | None  # None lets every query read every key


def attend_in_groups(
    attention: Callable[..., Tensor], groups: Sequence[Group], q: Tensor, k: Tensor, v: Tensor
) -> Tensor:
    """Tensors are (batch, tokens, channels). A query in no group gets zeros."""
    output, (batch, _, channels) = torch.zeros_like(q), q.shape
    for group in groups:
        parts = (q[:, group.queries], k[:, group.keys], v[:, group.keys])
        attended = attention(*(x.reshape(batch * group.count, -1, channels) for x in parts))
        output[:, group.queries] = attended.reshape(batch, -1, channels).to(output.dtype)
    return output
