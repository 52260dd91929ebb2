"""A plan says what one denoising step computes: its passes, and how they are guided."""

from dataclasses import dataclass

from einops import rearrange
from torch import Tensor

from ..guidance import CFG, Guide
from .rewrites import Listening, Rewrite
from .routing import OPEN, Route


@dataclass(frozen=True, eq=False)
class Pass:
    """One evaluation of the model. The passes of a step are the batch rows of one forward."""

    video_text: str | None  # the name of a prompt. With None, the lanes see the first pass's video.
    audio_texts: tuple[str, ...]  # one for each lane
    rewrites: tuple[Rewrite, ...] = ()
    listening: Listening | None = None  # comes before the rewrites


@dataclass(frozen=True)
class Reading:
    """How one stream's prediction is read from the passes."""

    positive: int
    negative: int | None = None
    guide: Guide = CFG()  # noqa: RUF009

    def __call__(self, rows: Tensor) -> Tensor:
        if self.negative is None:
            return rows[self.positive][None]
        return self.guide(rows[self.positive][None], rows[self.negative][None])


@dataclass(frozen=True)
class Plan:
    passes: tuple[Pass, ...]  # those with no video of their own come last
    video: Reading
    audio: Reading
    stems: int  # the lanes that the video hears; one more is the scene lane
    a2v: Route | None = OPEN  # None skips that attention
    v2a: Route | None = OPEN

    @property
    def lanes(self) -> int:
        return len(self.passes[0].audio_texts)

    @property
    def video_texts(self) -> list[str]:
        return [each.video_text for each in self.passes if each.video_text is not None]

    @property
    def audio_texts(self) -> list[str]:
        return [text for each in self.passes for text in each.audio_texts]

    def batches(self, size: int) -> list[tuple[int, ...]]:
        """The passes' numbers, with at most `size` videos in each forward."""
        videos = range(len(self.video_texts))
        batches = [tuple(videos[first : first + size]) for first in videos[::size]]
        batches[0] += tuple(range(len(videos), len(self.passes)))
        return batches


# A latent keeps its lanes on the channel axis, where ComfyUI's nodes leave them alone. The model
# takes them end to end in time, and the audio VAE as a batch.
VIDEO_CHANNELS = 128
AUDIO_CHANNELS = 8
AUDIO_BINS = 16


def fold_lanes(audio: Tensor) -> Tensor:
    return rearrange(audio, "b (lanes c) t f -> b c (lanes t) f", c=AUDIO_CHANNELS)


def unfold_lanes(audio: Tensor, lanes: int) -> Tensor:
    return rearrange(audio, "b c (lanes t) f -> b (lanes c) t f", lanes=lanes)


def by_lane(guide: Guide, lanes: int) -> Guide:
    """Guides folded audio with each lane as a clip of its own."""

    def guided(positive: Tensor, negative: Tensor) -> Tensor:
        apart = (split_lanes(unfold_lanes(audio, lanes)) for audio in (positive, negative))
        return rearrange(guide(*apart), "lanes c t f -> 1 c (lanes t) f")

    return guided


def split_lanes(audio: Tensor) -> Tensor:
    return rearrange(audio, "1 (lanes c) t f -> lanes c t f", c=AUDIO_CHANNELS)
