"""One transformer block over the passes of a step, each with one video and many audio lanes.

Axes: P passes; V video tokens; L lanes of T audio tokens, laid end to end; C channels.
Each layer is called once for all the passes and lanes, so offloaded weights move once per step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

import torch
from torch import Tensor

from .groups import Group, Groups
from .plan import Plan
from .rewrites import Listening, Place
from .routing import Route

Part = Literal["self", "text", "a2v", "v2a", "feed_forward"]


class Stream(Protocol):
    """The frozen layers of the video or the audio in one block, at one noise level."""

    def modulate(self, x: Tensor, part: Part) -> Tensor:
        """Normalise the state, then scale and shift it for a part of the block."""

    def gate(self, part: Part) -> Tensor:
        """What multiplies that part's output."""

    def attend_self(self, x: Tensor, keys: Tensor | None = None, groups: Groups = None) -> Tensor:
        """Self-attention, or the same layer over other audio. Lanes all share their positions."""

    def attend_text(self, x: Tensor, text: Tensor, groups: Groups) -> Tensor: ...

    def attend_other(self, x: Tensor, other: Tensor, groups: Groups) -> Tensor:
        """Attention to the other stream."""

    def feed_forward(self, x: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Texts:
    """The prompts of a stream's rows, end to end. Neighbouring rows share one copy of a prompt."""

    tokens: Tensor  # (1, tokens, C)
    runs: Sequence[tuple[int, int]]  # for each prompt, its rows and its tokens

    @classmethod
    def of(cls, names: Sequence[str], texts: Mapping[str, Tensor]) -> "Texts":
        runs = [(len(list(rows)), texts[name]) for name, rows in groupby(names)]
        tokens = torch.cat([text for _, text in runs], dim=1)
        return cls(tokens, [(rows, text.shape[1]) for rows, text in runs])

    def groups(self, queries: int) -> Groups:
        per_row = queries // sum(rows for rows, _ in self.runs)
        groups, query, key = [], 0, 0
        for (rows, tokens), alike in groupby(self.runs):
            count = len(list(alike))
            asked, read = query + count * rows * per_row, key + count * tokens
            groups.append(Group(slice(query, asked), slice(key, read), count))
            query, key = asked, read
        return groups if len(self.runs) > 1 else None


@dataclass(frozen=True)
class LaneBlock:
    plan: Plan
    video_texts: Texts
    audio_texts: Texts

    def __call__(self, place: Place, video: Stream, audio: Stream, v: Tensor, a: Tensor) -> None:
        """Update the states in place: a (P, L·T, C), and v (·, V, C) of the passes with a video."""
        v.addcmul_(video.attend_self(video.modulate(v, "self")), video.gate("self"))
        _attend_text(video, v, self.video_texts)

        a.addcmul_(self._attend_lanes(place, audio, a), audio.gate("self"))
        _attend_text(audio, a, self.audio_texts)

        self._exchange(video, audio, v, a)

        for stream, x in ((video, v), (audio, a)):
            x.addcmul_(
                stream.feed_forward(stream.modulate(x, "feed_forward")), stream.gate("feed_forward")
            )

    def _attend_lanes(self, place: Place, audio: Stream, a: Tensor) -> Tensor:
        """Each lane's own self-attention, as the passes' mechanisms leave it."""
        passes = self.plan.passes
        inputs = audio.modulate(a, "self").unflatten(1, (self.plan.lanes, -1))  # (P, L, T, C)
        listening = {
            number: each.listening
            for number, each in enumerate(passes)
            if each.listening and each.listening.active[place.step]
        }
        own, *heard = _attend_and_listen(audio, inputs, listening)
        outputs, heard_by = own.view(inputs.shape), dict(zip(listening, heard, strict=True))
        for number, (each, output) in enumerate(zip(passes, outputs, strict=True)):
            if number in listening or each.rewrites:
                h = output.float()
                if number in listening:
                    listening[number].blend(h, heard_by[number].float())
                for rewrite in each.rewrites:
                    rewrite(place, h)
                output.copy_(h)
        return outputs.flatten(1, 2)

    def _exchange(self, video: Stream, audio: Stream, v: Tensor, a: Tensor) -> None:
        """Both directions read the states from before either is added."""
        plan = self.plan
        stems = audio.modulate(a, "a2v")[: len(v), : a.shape[1] // plan.lanes * plan.stems]
        if plan.v2a:
            shown = video.modulate(v, "v2a")
            if len(v) < len(a):
                shown = torch.cat([shown, *[shown[:1]] * (len(a) - len(v))])
            seen = audio.attend_other(audio.modulate(a, "v2a"), shown, plan.v2a.groups)
            a.addcmul_(_scaled(seen, plan.v2a), audio.gate("v2a"))
        if plan.a2v:
            heard = video.attend_other(
                video.modulate(v, "a2v"), stems.contiguous(), plan.a2v.groups
            )
            v.addcmul_(_scaled(heard, plan.a2v), video.gate("a2v"))


def _attend_and_listen(
    audio: Stream, inputs: Tensor, listening: Mapping[int, Listening]
) -> Sequence[Tensor]:
    """Every lane's attention to itself, then for each listening pass, what its listeners hear."""
    rows, (_, lanes, tokens, channels) = inputs.flatten(0, 1), inputs.shape
    if not listening:
        return [audio.attend_self(rows)]
    queries, keys, end = [rows], [rows], len(rows) * tokens
    groups = [Group(slice(end), slice(end), len(rows))]
    in_lane = torch.arange(tokens, device=rows.device)
    for extra, (number, each) in enumerate(listening.items(), start=len(rows)):
        queries.append(inputs[number, each.lanes])
        keys.append(each.source(inputs[number]).to(rows.dtype))
        read = torch.stack([number * lanes + each.lanes, torch.full_like(each.lanes, extra)], dim=1)
        start, end = end, end + len(each.lanes) * tokens
        indices = (tokens * read[..., None] + in_lane).flatten()
        groups.append(Group(slice(start, end), indices, len(each.lanes)))
    x, context = (torch.cat(parts).view(1, -1, channels) for parts in (queries, keys))
    outputs = audio.attend_self(x, context, groups).view(-1, tokens, channels)
    return outputs.split([len(part) for part in queries])


def _scaled(output: Tensor, route: Route) -> Tensor:
    return output if route.scale is None else output.mul_(route.scale)


def _attend_text(stream: Stream, x: Tensor, texts: Texts) -> None:
    queries = stream.modulate(x, "text").reshape(1, -1, x.shape[-1])
    attended = stream.attend_text(queries, texts.tokens, texts.groups(queries.shape[1]))
    x.addcmul_(attended.view_as(x), stream.gate("text"))
