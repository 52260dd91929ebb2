"""When each source may sound, as a value from 0 to 1 for every audio token."""

from collections.abc import Sequence

import torch
from torch import Tensor


def token_times(tokens: int, seconds: float) -> Tensor:
    """The middle of each token. The causal audio VAE gives the first 10 ms, and the rest 40."""
    edges = (4 * torch.arange(tokens + 1, dtype=torch.float64) - 3).clamp(min=0)  # in 10 ms
    return ((edges[:-1] + edges[1:]) / 200).clamp(max=seconds)


def gate(windows: Sequence[tuple[float, float]], times: Tensor, feather: float) -> Tensor:
    """1 inside a window, falling to 0 over `feather` seconds outside. All ones without windows."""
    if not windows:
        return torch.ones(len(times))
    start, end = times.new_tensor(windows).T[..., None]
    depth = torch.minimum(times - start, end - times).amax(dim=0)  # negative outside
    return ((1 + depth / feather).clamp(0, 1) if feather else depth >= 0).float()
