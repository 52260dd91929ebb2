"""The small parts of the transformer. Axes: B clips, S tokens, D width."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_BASE = 10_000  # of rotary and sinusoidal frequencies
_EPSILON = 1e-6


@dataclass(frozen=True)
class Parts:
    """Makes layers. ComfyUI passes its own `operations`, whose weights it can offload and patch."""

    operations: Any = nn
    device: torch.device | None = None
    dtype: torch.dtype | None = None

    def linear(
        self, inputs: int, outputs: int, bias: bool = False, zero: bool = False
    ) -> nn.Module:
        layer = self.operations.Linear(inputs, outputs, bias, device=self.device, dtype=self.dtype)
        if zero and self.operations is nn:  # the host's layers are empty until they are loaded
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        return layer

    def mlp(self, inputs: int, hidden: int, outputs: int, zero: bool = False) -> nn.Module:
        return nn.Sequential(
            self.linear(inputs, hidden, bias=True),
            nn.SiLU(),
            self.linear(hidden, outputs, bias=True, zero=zero),
        )

    def norm(self, width: int) -> nn.Module:
        return self.operations.RMSNorm(width, eps=_EPSILON, device=self.device, dtype=self.dtype)


def _frequencies(count: int, device: torch.device) -> Tensor:
    return torch.exp(torch.arange(count, device=device) * (-math.log(_BASE) / count))


def sinusoidal(values: Tensor, width: int) -> Tensor:
    """(B,) to (B, width)."""
    angles = values.float()[:, None] * _frequencies(width // 2, values.device)
    return torch.cat([angles.cos(), angles.sin()], dim=-1)


def rotations(positions: Tensor, head_width: int) -> Tensor:
    """Positions (B, S) as unit complex numbers (B, S, 1, head_width / 2)."""
    angles = positions.float()[..., None, None] * _frequencies(head_width // 2, positions.device)
    return torch.complex(angles.cos(), angles.sin())


def masked_mean(x: Tensor, valid: Tensor) -> Tensor:
    """(..., S, D) over its valid tokens (..., S). Zero where there are none."""
    total = torch.where(valid[..., None], x, 0).sum(dim=-2)
    return total / valid.sum(dim=-1, keepdim=True).clamp(min=1)


def past_padding(layer: nn.Module, x: Tensor, real: Tensor | None) -> Tensor:
    """A layer's output for the tokens of x (B, S, D) whose flat indices are `real`, else zeros."""
    if real is None:
        return layer(x)
    y = layer(x.flatten(0, 1).index_select(0, real))
    whole = y.new_zeros(x.shape[:2].numel(), y.shape[-1]).index_copy_(0, real, y)
    return whole.unflatten(0, x.shape[:2])


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, parts: Parts) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = parts.linear(width, 3 * width)
        self.query_norm = parts.norm(width // heads)
        self.key_norm = parts.norm(width // heads)
        self.out = parts.linear(width, width)

    def forward(self, x: Tensor, turns: Tensor, keys: Tensor | None, real: Tensor | None) -> Tensor:
        """`keys` (B, 1, 1, S) marks the tokens that may be read. None is all of them."""
        q, k, v = past_padding(self.qkv, x, real).unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k = self.query_norm(q.to(x.dtype)), self.key_norm(k.to(x.dtype))
        q, k = _rotated(q, turns), _rotated(k, turns)
        q, k, v = (part.to(v.dtype).transpose(1, 2) for part in (q, k, v))
        attended = F.scaled_dot_product_attention(q, k, v, keys).transpose(1, 2).flatten(2)
        return past_padding(self.out, attended, real)


def _rotated(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2)


class FeedForward(nn.Module):
    """SwiGLU."""

    def __init__(self, width: int, hidden: int, parts: Parts, zero: bool = False) -> None:
        super().__init__()
        self.gate = parts.linear(width, hidden)
        self.up = parts.linear(width, hidden)
        self.down = parts.linear(hidden, width, zero=zero)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(x)) * self.up(x))
