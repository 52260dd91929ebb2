"""ComfyUI's own LTXAVModel at a miniature's size, in a form that can be trained."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import comfy.ops
import torch
import torch.nn.functional as F
from comfy.ldm.lightricks.av_model import LTXAVModel
from torch import Tensor, nn

from ...core.miniature import picture_codec, sound_codec
from ...core.miniature.text_encoder import WIDTH
from ...core.soundwich.ltx_config import config_of
from ...core.soundwich.plan import AUDIO_BINS

_BLOCKS, _HEAD = 4, 32
CONFIG = config_of(_BLOCKS, WIDTH // _HEAD, _HEAD, _HEAD, connector_layers=0) | {
    # RoPE's frequencies are dealt out among the heads. At LTX's own ranges, most of these few heads
    # would turn many times between neighbouring tokens.
    "positional_embedding_max_pos": [200, 5000, 5000],
    "audio_positional_embedding_max_pos": [200],
    # Without LTX-2.5's two novelties, older hosts run it too.
    "ff_bias": True,
    "use_keyframes_abs_pos_embedding": False,
}
_TIMING_HEAD = slice(2 * _HEAD, 3 * _HEAD)  # its frequencies are from 1.6 to 14 radians a second
_STARTS_AT_ZERO = (
    *("scale_shift_table", "adaln_single.linear", "registers"),
    *("to_out", "ff.net.2", "proj_out", "gate_logits", ".bias"),
)


class _Operations(comfy.ops.disable_weight_init):
    Linear = nn.Linear  # which initialises its weights


def new_transformer() -> nn.Module:
    """Every block starts as the identity, with its gates open."""
    net = LTXAVModel(**CONFIG, dtype=torch.float32, device="cpu", operations=_Operations)
    with torch.no_grad():
        for name, parameter in net.named_parameters():
            if any(part in name for part in _STARTS_AT_ZERO):
                parameter.zero_()
            elif "norm" in name:
                parameter.fill_(1)
            # Cross-attention is kept from depending on the noise level. The host gives its gates
            # the highest level in the whole batch, and the other layers drift until they swamp it.
            parameter.requires_grad_("connector" not in name and not name.startswith("av_ca_"))
        for block in net.transformer_blocks:
            block.scale_shift_table[2::3] = block.audio_scale_shift_table[2::3] = 1
            block.scale_shift_table_a2v_ca_video[4] = block.scale_shift_table_a2v_ca_audio[4] = 1
            # Equal queries and keys score highest where RoPE has turned them alike: at the same
            # time. From a random start, neither stream finds the other in thousands of steps.
            for attention in (block.audio_to_video_attn, block.video_to_audio_attn):
                attention.to_q.bias[_TIMING_HEAD] = attention.to_k.bias[_TIMING_HEAD] = 1
        # Training feeds the unused channels zeros, so these weights stay zero.
        net.patchify_proj.weight[:, picture_codec.USED_CHANNELS :] = 0
        net.audio_patchify_proj.weight[:, sound_codec.USED_CHANNELS * AUDIO_BINS :] = 0
    return net


def training_options(net: Any, has_picture: bool) -> dict[str, Any]:
    """Transformer options with a body that autograd accepts in place of each block's.

    The stock body works in place, and from ComfyUI 0.31 its V2A departs from Lightricks' order.
    """
    patches = {
        ("double_block", index): partial(_body, block, has_picture)
        for index, block in enumerate(net.transformer_blocks)
    }
    return {"patches_replace": {"dit": patches}}


def _body(block: Any, has_picture: bool, arguments: Mapping[str, Any], _: Any) -> dict[str, Any]:
    v, a = arguments["img"]
    audio = _Stream(block, arguments, "a")
    a = audio.attend_self_and_text(a)
    if has_picture:
        video = _Stream(block, arguments, "v")
        v = video.attend_self_and_text(v)
        v_a2v, v_v2a = video.cross_inputs(v)
        a_a2v, a_v2a = audio.cross_inputs(a)
        v_pe, a_pe = arguments["v_cross_pe"], arguments["a_cross_pe"]
        heard = block.audio_to_video_attn(v_a2v, context=a_a2v, pe=v_pe, k_pe=a_pe)
        seen = block.video_to_audio_attn(a_v2a, context=v_v2a, pe=a_pe, k_pe=v_pe)
        v = video.feed_forward(v.addcmul(heard, video.cross_table[4]))
        a = a.addcmul(seen, audio.cross_table[4])
    return {"img": (v, audio.feed_forward(a))}


class _Stream:
    """One stream's half of a block. `stream` is "v" or "a", as in the host's arguments."""

    def __init__(self, block: Any, arguments: Mapping[str, Any], stream: str) -> None:
        self._block, self._arguments, self._stream = block, arguments, stream
        self.cross_table = getattr(
            block, f"scale_shift_table_a2v_ca_{'video' if stream == 'v' else 'audio'}"
        )
        # A shift, a scale and a gate for self-attention, the feed-forward layer and the text.
        self._modulation = self._values(self._layer("scale_shift_table"), "timestep")

    def _layer(self, name: str) -> Any:
        return getattr(self._block, name if self._stream == "v" else f"audio_{name}")

    def _argument(self, name: str) -> Any:
        return self._arguments[f"{self._stream}_{name}"]

    def _values(self, table: Tensor, timestep: str) -> tuple[Tensor, ...]:
        batch = len(self._arguments["img"][0])
        return self._block.get_ada_values(table, batch, self._argument(timestep))

    def attend_self_and_text(self, x: Tensor) -> Tensor:
        shift, scale, gate = self._modulation[0:3]
        attended = self._layer("attn1")(_modulate(_norm(x), shift, scale), pe=self._argument("pe"))
        x = x.addcmul(attended, gate)

        shift, scale = self._values(self._layer("prompt_scale_shift_table"), "prompt_timestep")
        text = _modulate(self._argument("context"), shift, scale)
        shift, scale, gate = self._modulation[6:9]
        return x.addcmul(self._layer("attn2")(_modulate(_norm(x), shift, scale), text), gate)

    def cross_inputs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """For A2V and for V2A."""
        values = self._values(self.cross_table[:4], "cross_scale_shift_timestep")
        a2v_scale, a2v_shift, v2a_scale, v2a_shift = values
        normed = _norm(x)
        return _modulate(normed, a2v_shift, a2v_scale), _modulate(normed, v2a_shift, v2a_scale)

    def feed_forward(self, x: Tensor) -> Tensor:
        shift, scale, gate = self._modulation[3:6]
        return x.addcmul(self._layer("ff")(_modulate(_norm(x), shift, scale)), gate)


def _norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def _modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, x, 1 + scale)
