"""A built-in text encoder as a real CLIP, so that the stock text nodes take it."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import comfy.sd
import torch
from torch import nn


class WeightlessEncoder(nn.Module):
    """A subclass adds `encode_token_weights`."""

    dtypes = frozenset({torch.float32})

    def reset_clip_options(self) -> None:
        pass

    def set_clip_options(self, options: dict[str, Any]) -> None:
        pass


def weightless_clip(tokenize: Callable[[str], Any], encoder: WeightlessEncoder) -> Any:
    tokenizer = SimpleNamespace(tokenize_with_weights=lambda text, *_, **__: tokenize(text))
    target = SimpleNamespace(params={}, clip=lambda **_: encoder, tokenizer=lambda **_: tokenizer)
    cpu = torch.device("cpu")
    options = {"load_device": cpu, "offload_device": cpu}
    return comfy.sd.CLIP(target, model_options=options, disable_dynamic=True)
