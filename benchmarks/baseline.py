"""A baseline in the layout of the Soundwich authors' step, written here on ComfyUI's layers.

Passes run one after another. The lanes are a batch, and each carries its own copy of the video and
timestep values for every token. As in their step, the video's attention and feed-forward layers
run on one copy only. Unlike theirs, it builds the routes' dense masks once and not in every block.
It matches the test vectors.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from comfy.ldm.common_dit import rms_norm
from comfy.patcher_extension import WrappersMP
from einops import rearrange
from torch import Tensor

from ..core.soundwich.plan import Pass, Plan
from ..core.soundwich.rewrites import Place
from ..core.soundwich.routing import Route

_UNEVEN = torch.arange(2.0).view(1, 1, 1, 1, 2)  # a noise mask that keeps timesteps per token


def _dense(route: Route, queries: int, keys: int, like: Tensor) -> Tensor | None:
    if route.groups is None:
        return None
    bias = like.new_zeros(queries, keys)
    for group in route.groups:
        row = like.new_full((keys,), -torch.inf)
        row[group.keys] = 0
        bias[group.queries] = row
    return bias


def _repeated(pe: Any, times: int = 1) -> Any:
    """The first row's positions, that many times over."""
    return (pe[0][:1] if times == 1 else torch.cat([pe[0][:1]] * times, dim=1)), pe[1]


class Baseline:
    """Takes the place of `Forward`."""

    reached = True

    def __init__(self, net: Any, plan: Plan, contexts: Mapping[str, Tensor]) -> None:
        self._net, self._plan, self._contexts = net, plan, contexts
        self._masks: dict[str, Tensor | None] = {}

    def patched(self, options: Mapping[str, Any], step: int) -> dict[str, Any]:
        wrapper = {WrappersMP.DIFFUSION_MODEL: {"baseline": [partial(self._step, step)]}}
        return {**options, "wrappers": options.get("wrappers", {}) | wrapper}

    def _step(self, *arguments: Any, **more: Any) -> list[Tensor]:
        def per_lane(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            return inputs[0][: self._plan.lanes], *inputs[1:]

        with (  # ComfyUI would work these two gates out for every token, which the authors do not
            self._net.av_ca_a2v_gate_adaln_single.register_forward_pre_hook(per_lane),
            self._net.av_ca_v2a_gate_adaln_single.register_forward_pre_hook(per_lane),
        ):
            return self._passes(*arguments, **more)

    def _passes(self, step: int, executor: Any, *arguments: Any, **more: Any) -> list[Tensor]:
        (videos, audios), video_sigma, _, _, rate, options, *_ = arguments
        lanes, width, outputs = self._plan.lanes, self._net.inner_dim, []
        for number, each in enumerate(self._plan.passes):
            video = videos[number].expand(lanes, -1, -1, -1, -1)
            audio = rearrange(audios[number], "c (lanes t) f -> lanes c t f", lanes=lanes)
            sigma = video_sigma[number].reshape(1, -1, 1).expand(lanes, video[0, 0].numel(), 1)
            audio_sigma = more["a_timestep"][number].flatten().expand(audios.shape[2])
            seen = self._contexts[each.video_text or ""][..., :width]
            heard = (self._contexts[name][..., width:] for name in each.audio_texts)
            text = torch.cat([torch.cat([seen, part], dim=-1) for part in heard])
            patches = {
                ("double_block", index): partial(self._block, each, Place(step, index))
                for index in range(len(self._net.transformer_blocks))
            }
            own = options | {"patches_replace": {"dit": patches}}
            keywords = {"denoise_mask": _UNEVEN, "a_timestep": audio_sigma.reshape(lanes, -1, 1)}
            video, audio = executor([video, audio], sigma, text, None, rate, own, None, **keywords)
            outputs.append((video[0], rearrange(audio, "lanes c t f -> c (lanes t) f")))
        return [torch.stack(parts) for parts in zip(*outputs, strict=True)]

    def _block(self, each: Pass, place: Place, given: dict[str, Any], _: Any) -> dict[str, Any]:
        block, (v, a) = self._net.transformer_blocks[place.block], given["img"]
        call = {"transformer_options": given["transformer_options"]}

        def values(table: Tensor, timestep: str, first: int, count: int) -> tuple[Tensor, ...]:
            rows = slice(first, first + count)
            return block.get_ada_values(table, self._plan.lanes, given[timestep], rows)

        def residual(x: Tensor, stream: str, first: int, layer: Any) -> Tensor:
            table = block.scale_shift_table if stream == "v" else block.audio_scale_shift_table
            shift, scale, gate = values(table, f"{stream}_timestep", first, 3)
            inputs = rms_norm(x) * (1 + scale) + shift
            return x + layer(inputs[:1] if stream == "v" else inputs) * gate

        def text(stream: str, table: Tensor) -> Tensor:
            shift, scale = values(table, f"{stream}_prompt_timestep", 0, 2)
            return given[f"{stream}_context"] * (1 + scale) + shift

        v = residual(v, "v", 0, partial(block.attn1, pe=_repeated(given["v_pe"]), **call))
        prompt = text("v", block.prompt_scale_shift_table)[:1]
        v = residual(v, "v", 6, partial(block.attn2, context=prompt, **call))
        attention = partial(block.audio_attn1, pe=_repeated(given["a_pe"]), **call)
        a = residual(a, "a", 0, partial(_steered, attention, given["a_pe"], each, place))
        prompt = text("a", block.audio_prompt_scale_shift_table)
        a = residual(a, "a", 6, partial(block.audio_attn2, context=prompt, **call))

        v_table, a_table = (
            block.scale_shift_table_a2v_ca_video,
            block.scale_shift_table_a2v_ca_audio,
        )
        normed = {"v": rms_norm(v), "a": rms_norm(a)}

        def crossing(stream: str, table: Tensor, first: int) -> Tensor:
            scale, shift = values(table[:4], f"{stream}_cross_scale_shift_timestep", first, 2)
            return normed[stream] * (1 + scale) + shift

        heard = self._a2v(block, crossing("v", v_table, 0), crossing("a", a_table, 0), given)
        v = v + heard * values(v_table[4:], "v_cross_gate_timestep", 0, 1)[0]
        seen = self._v2a(block, crossing("a", a_table, 2), crossing("v", v_table, 2), given)
        a = a + seen * values(a_table[4:], "a_cross_gate_timestep", 0, 1)[0]
        del heard, seen
        normed.clear()
        return {"img": (residual(v, "v", 3, block.ff), residual(a, "a", 3, block.audio_ff))}

    def _a2v(self, block: Any, v: Tensor, a: Tensor, given: dict[str, Any]) -> Tensor:
        route, stems = self._plan.a2v, a[: self._plan.stems].flatten(0, 1)[None]
        assert route
        if "a2v" not in self._masks:
            self._masks["a2v"] = _dense(route, v.shape[1], stems.shape[1], v)
        heard = block.audio_to_video_attn(
            v[:1],
            context=stems,
            mask=self._masks["a2v"],
            pe=_repeated(given["v_cross_pe"]),
            k_pe=_repeated(given["a_cross_pe"], self._plan.stems),
            transformer_options=given["transformer_options"],
        )
        return heard if route.scale is None else heard * route.scale

    def _v2a(self, block: Any, a: Tensor, v: Tensor, given: dict[str, Any]) -> Tensor:
        route, (lanes, tokens, _) = self._plan.v2a, a.shape
        assert route
        if "v2a" not in self._masks:
            bias = _dense(route, lanes * tokens, v.shape[1], v)
            self._masks["v2a"] = None if bias is None else bias.view(lanes, tokens, -1)
        seen = block.video_to_audio_attn(
            a,
            context=v,
            mask=self._masks["v2a"],
            pe=given["a_cross_pe"],
            k_pe=given["v_cross_pe"],
            transformer_options=given["transformer_options"],
        )
        return seen if route.scale is None else seen * route.scale.view(lanes, tokens, 1)


def _steered(attention: Any, pe: Any, each: Pass, place: Place, u: Tensor) -> Tensor:
    h, listening = attention(u).float(), each.listening
    if listening and listening.active[place.step]:
        x = u[listening.lanes]
        keys = torch.cat([x, listening.source(u).to(u.dtype).expand_as(x)], dim=1)
        listening.blend(h, attention(x, context=keys, k_pe=_repeated(pe, 2)).float())
    for rewrite in each.rewrites:
        rewrite(place, h)
    return h.to(u.dtype)
