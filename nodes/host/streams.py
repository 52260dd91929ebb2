"""A ComfyUI LTX block's layers, as the two streams that the lane block works on.

Attention and feed-forward modules are called whole, so quantisation, LoRAs, offloading and other
packs' attention patches act as they do in the stock block.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import comfy.quant_ops
import torch
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.soundwich.block import Part
from ...core.soundwich.groups import Groups
from .attention import attend

Positions = tuple[Tensor, bool]  # rotation matrices (batch, tokens, heads, pairs, 2, 2), and a flag

_FIRST_ROW = {"self": 0, "feed_forward": 3, "text": 6}  # then shift, scale, gate
_FIRST_CROSS_ROW = {"a2v": 0, "v2a": 2}  # then scale, shift; the gate is row 4
_PER_STREAM = (
    "context timestep pe cross_pe cross_scale_shift_timestep cross_gate_timestep prompt_timestep"
)
_KNOWN_ARGUMENTS = {"img", "transformer_options", "self_attention_mask"} | {
    f"{stream}_{name}" for stream in "va" for name in _PER_STREAM.split()
}


@dataclass(frozen=True)
class _Stream:
    block: Any
    arguments: Mapping[str, Any]
    videos: int  # the first rows; the other passes have none of their own
    audio_tokens: int  # in one lane
    is_audio: bool

    def _layer(self, name: str) -> Any:
        return getattr(self.block, f"audio_{name}" if self.is_audio else name)

    def _argument(self, name: str) -> Any:
        return self.arguments[f"{'a' if self.is_audio else 'v'}_{name}"]

    @property
    def _options(self) -> dict[str, Any]:
        return self.arguments["transformer_options"]

    @property
    def _cross_table(self) -> Tensor:
        return getattr(
            self.block, f"scale_shift_table_a2v_ca_{'audio' if self.is_audio else 'video'}"
        )

    def _values(self, table: Tensor, timestep: str, first: int, count: int) -> tuple[Tensor, ...]:
        passes, rows = len(self.arguments["img"][0]), slice(first, first + count)
        values = self.block.get_ada_values(table, passes, self._argument(timestep), rows)
        return values if self.is_audio else tuple(value[: self.videos] for value in values)

    def modulate(self, x: Tensor, part: Part) -> Tensor:
        if part in _FIRST_ROW:
            table = self._layer("scale_shift_table")
            shift, scale = self._values(table, "timestep", _FIRST_ROW[part], 2)
        else:
            table, first = self._cross_table[:4], _FIRST_CROSS_ROW[part]
            scale, shift = self._values(table, "cross_scale_shift_timestep", first, 2)
        return comfy.quant_ops.ck.rms_adaln(x, scale, shift)

    def gate(self, part: Part) -> Tensor:
        if part in _FIRST_ROW:
            table = self._layer("scale_shift_table")
            return self._values(table, "timestep", _FIRST_ROW[part] + 2, 1)[0]
        return self._values(self._cross_table[4:], "cross_gate_timestep", 0, 1)[0]

    def attend_self(self, x: Tensor, keys: Tensor | None = None, groups: Groups = None) -> Tensor:
        layer, pe = self._layer("attn1"), self._positions("pe", x)
        if keys is not None:
            k_pe = self._positions("pe", keys)
            return attend(layer, x, keys, groups, self._options, pe=pe, k_pe=k_pe)
        mask = None if self.is_audio else self.arguments.get("self_attention_mask")
        return layer(x, pe=pe, mask=mask, transformer_options=self._options)

    def attend_text(self, x: Tensor, text: Tensor, groups: Groups) -> Tensor:
        table = self._layer("prompt_scale_shift_table")
        shift, scale = self._values(table, "prompt_timestep", 0, 2)
        text = torch.addcmul(shift[:1], text, 1 + scale[:1])  # the passes share one noise level
        return attend(self._layer("attn2"), x, text, groups, self._options)

    def attend_other(self, x: Tensor, other: Tensor, groups: Groups) -> Tensor:
        layer = self.block.video_to_audio_attn if self.is_audio else self.block.audio_to_video_attn
        pe = self._positions("cross_pe", x)
        k_pe = replace(self, is_audio=not self.is_audio)._positions("cross_pe", other)
        return attend(layer, x, other, groups, self._options, pe=pe, k_pe=k_pe)

    def feed_forward(self, x: Tensor) -> Tensor:
        return self._layer("ff")(x)

    def _positions(self, name: str, x: Tensor) -> Positions:
        rotations, flag = self._argument(name)
        if not self.is_audio:
            return rotations[: len(x)], flag
        # The host counts on through the lanes. Each must start again from the first position.
        first, count = rotations[:1, : self.audio_tokens], x.shape[1] // self.audio_tokens
        return (first if count == 1 else torch.cat([first] * count, dim=1)), flag


def streams(
    block: Any, arguments: Mapping[str, Any], videos: int, lanes: int
) -> tuple[_Stream, _Stream]:
    """The video and the audio of one `double_block` call."""
    unknown = [
        k for k, value in arguments.items() if k not in _KNOWN_ARGUMENTS and value is not None
    ]
    if len(arguments["a_pe"]) != 2 or arguments["a_pe"][0].ndim != 6:
        unknown.append("rotary positions of another form")
    if unknown:
        raise StemweaveError(
            f"The model's blocks are given {', '.join(unknown)}, which Stemweave does not know. "
            "Update Stemweave, or remove the node that adds it."
        )
    tokens = arguments["img"][1].shape[1] // lanes
    video = _Stream(block, arguments, videos, tokens, is_audio=False)
    return video, replace(video, is_audio=True)
