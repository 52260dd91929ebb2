"""Prompts are encoded once per text encoder, and pass a model's text connectors once.

Any change to a scene runs its nodes again, though most of its prompts stay the same.
"""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor

from ...core.recent import Recent
from .model import Model
from .values import Conditioning

_PROMPTS = 64
_CONTEXTS = 32  # of 13 MB each, for LTX-2.5
_UNCONNECTED = "unprocessed_ltxav_embeds"

_prompts: WeakKeyDictionary[Any, Recent[Conditioning]] = WeakKeyDictionary()
_contexts: WeakKeyDictionary[Any, Recent[Tensor]] = WeakKeyDictionary()


def remembered(clip: Any, key: Hashable, encode: Callable[[], Conditioning]) -> Conditioning:
    """Nodes that change a CLIP return a new one, which starts with no prompts."""
    known = _prompts.setdefault(clip, Recent(_PROMPTS))
    return known.get(key) or known.keep(key, encode())


def encode_text(clip: Any, text: str) -> Conditioning:
    return remembered(clip, text, lambda: clip.encode_from_tokens_scheduled(clip.tokenize(text)))


class Connected:
    """One prompt for one model. `conditioning` skips the connectors if their result is known."""

    def __init__(self, model: Model, conditioning: Conditioning) -> None:
        text, options = conditioning[0]
        self._known = _contexts.setdefault(model.model, Recent(_CONTEXTS))
        self._key = _key(model, text) if options.get(_UNCONNECTED) else None
        self.conditioning = conditioning
        if (context := self._known.get(self._key)) is not None:
            self.conditioning, self._key = [[context, options | {_UNCONNECTED: False}]], None

    def keep(self, context: Tensor) -> None:
        if self._key:
            self._known.keep(self._key, context.cpu())


def _key(model: Model, text: Tensor) -> Hashable:
    """None where another pack may have changed the connectors out of sight."""
    patched = model.object_patches.keys() - {"model_sampling"}
    outside_blocks = [name for name in patched if ".transformer_blocks." not in name]
    if outside_blocks or model.injections or model.weight_wrapper_patches:
        return None
    return model.patches_uuid, hashlib.sha256(text.float().cpu().numpy().tobytes()).digest()
