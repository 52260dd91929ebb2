"""One transformer block over one video stream and any number of audio lanes.

Axes: P passes; V video tokens; L lanes of T audio tokens, laid end to end; C channels.
Each layer is called once for all the passes and lanes where their shapes allow it, because
every call may fetch offloaded weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

import torch
from torch import Tensor

from .plan import Plan
from .rewrites import Site
from .routing import Route

Part = Literal["self", "text", "a2v", "v2a", "feed_forward"]


class Stream(Protocol):
    """The frozen layers of the video or the audio in one block, at one noise level."""

    def modulate(self, x: Tensor, part: Part) -> Tensor:
        """Normalise the state, then scale and shift it for a part of the block."""

    def gate(self, part: Part) -> Tensor:
        """What multiplies that part's output."""

    def attend_self(self, x: Tensor, more: Tensor | None = None) -> Tensor:
        """Self-attention. `more` follows x as keys and values, at the same positions as x."""

    def attend_text(self, x: Tensor, text: Tensor) -> Tensor: ...

    def attend_other(self, x: Tensor, other: Tensor, bias: Tensor | None) -> Tensor:
        """Attention to the other stream."""

    def feed_forward(self, x: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class TextBatch:
    """Neighbouring rows that attend to text in one call."""

    rows: slice
    texts: Tensor  # (prompts, tokens, C), each for an equal share of the rows


def batch_texts(names: Sequence[str], texts: Mapping[str, Tensor]) -> list[TextBatch]:
    """Rows that share a prompt become one long query, so that the prompt is projected once."""
    runs = [(texts[name], len(list(rows))) for name, rows in groupby(names)]
    batches, start = [], 0
    for (_, rows), alike in groupby(runs, key=lambda run: (run[0].shape, run[1])):
        stacked = torch.cat([text for text, _ in alike])
        batches.append(TextBatch(slice(start, start + rows * len(stacked)), stacked))
        start += rows * len(stacked)
    return batches


@dataclass(frozen=True)
class LaneBlock:
    plan: Plan
    video_texts: Sequence[TextBatch]
    audio_texts: Sequence[TextBatch]

    def __call__(
        self, step: int, block: int, video: Stream, audio: Stream, v: Tensor, a: Tensor
    ) -> None:
        """Update the video states v (P, V, C) and the audio states a (P, L·T, C) in place."""
        v.addcmul_(video.attend_self(video.modulate(v, "self")), video.gate("self"))
        _attend_text(video, v, self.video_texts, len(v))

        a.addcmul_(self._attend_lanes(step, block, audio, a), audio.gate("self"))
        _attend_text(audio, a, self.audio_texts, len(a) * self.plan.lanes)

        self._exchange(video, audio, v, a)

        for stream, x in ((video, v), (audio, a)):
            x.addcmul_(
                stream.feed_forward(stream.modulate(x, "feed_forward")), stream.gate("feed_forward")
            )

    def _attend_lanes(self, step: int, block: int, audio: Stream, a: Tensor) -> Tensor:
        """Each lane's own self-attention, as the passes' rewrites leave it."""
        inputs = audio.modulate(a, "self").unflatten(1, (self.plan.lanes, -1))  # (P, L, T, C)
        outputs = audio.attend_self(inputs.flatten(0, 1)).reshape(inputs.shape)
        for each, u, output in zip(self.plan.passes, inputs, outputs, strict=True):
            if each.rewrites:
                site, h = Site(step, block, u, audio.attend_self), output.float()
                for rewrite in each.rewrites:
                    rewrite(site, h)
                output.copy_(h)
        return outputs.flatten(1, 2)

    def _exchange(self, video: Stream, audio: Stream, v: Tensor, a: Tensor) -> None:
        """Both directions read the states from before either is added."""
        plan = self.plan
        stems = audio.modulate(a, "a2v")[:, : a.shape[1] // plan.lanes * plan.stems]
        if plan.v2a:
            seen = audio.attend_other(
                audio.modulate(a, "v2a"), video.modulate(v, "v2a"), plan.v2a.bias
            )
            a.addcmul_(_scaled(seen, plan.v2a), audio.gate("v2a"))
        if plan.a2v:
            heard = video.attend_other(video.modulate(v, "a2v"), stems.contiguous(), plan.a2v.bias)
            v.addcmul_(_scaled(heard, plan.a2v), video.gate("a2v"))


def _scaled(output: Tensor, route: Route) -> Tensor:
    return output if route.scale is None else output.mul_(route.scale)


def _attend_text(stream: Stream, x: Tensor, batches: Sequence[TextBatch], rows: int) -> None:
    channels = x.shape[-1]
    buffer = stream.modulate(x, "text").reshape(rows, -1, channels)
    for batch in batches:  # each output takes the place of its queries
        queries = buffer[batch.rows].view(len(batch.texts), -1, channels)
        queries.copy_(stream.attend_text(queries, batch.texts))
    x.addcmul_(buffer.view_as(x), stream.gate("text"))
