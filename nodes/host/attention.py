"""Attention in groups, through the override that ComfyUI looks for in every attention call."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor

from ...core.errors import StemweaveError
from ...core.soundwich.groups import Groups, attend_in_groups

_OVERRIDE = "optimized_attention_override"


def attend(
    layer: Callable[..., Tensor],
    x: Tensor,
    context: Tensor,
    groups: Groups,
    options: Mapping[str, Any],
    **inputs: Any,
) -> Tensor:
    """Each group goes unmasked to the kernel in use, through any other pack's override."""
    if groups is None:
        return layer(x, context=context, **inputs, transformer_options=options)
    theirs, calls = options.get(_OVERRIDE), []

    def override(
        kernel: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, *rest: Any, **keywords: Any
    ) -> Tensor:
        if keywords.pop("skip_reshape", False):  # (batch, heads, tokens, width of a head)
            q, k, v = (x.transpose(1, 2).flatten(2) for x in (q, k, v))
        by_head = keywords.pop("skip_output_reshape", False)
        if (q.shape[:-1], k.shape[:-1]) != (x.shape[:-1], context.shape[:-1]):
            raise _conflict()
        calls.append(kernel)
        chosen = partial(theirs, kernel) if theirs else kernel
        keywords["transformer_options"] = options
        attended = attend_in_groups(lambda *qkv: chosen(*qkv, *rest, **keywords), groups, q, k, v)
        heads = rest[0] if rest else keywords["heads"]
        return attended.unflatten(2, (heads, -1)).transpose(1, 2) if by_head else attended

    output = layer(
        x, context=context, **inputs, transformer_options={**options, _OVERRIDE: override}
    )
    if not calls:
        raise _conflict()
    return output


def _conflict() -> StemweaveError:
    return StemweaveError(
        "Another pack replaces the model's text, audio or audio-video attention, as NAG does, so "
        "the stems cannot be kept apart. Remove that pack's node."
    )
