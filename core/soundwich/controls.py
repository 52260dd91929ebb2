"""From the mechanism nodes' settings to the rewrites and routes of one run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError
from ..scene.method import Broadcast, Gather, Replay, Router
from ..scene.scene import Scene
from . import routing
from .carriers import Carriers
from .gates import gate, token_times
from .replay import Replayer
from .rewrites import (
    Broadcasting,
    Gathering,
    Rewrite,
    SceneUpdate,
    SourceSum,
)
from .schedules import is_early


@dataclass(frozen=True, eq=False)
class Mechanisms:
    """What the mechanism nodes have put on a model. One that is absent is switched off."""

    replay: tuple[Replay, Carriers] | None = None
    gather: Gather | None = None
    broadcast: Broadcast | None = None
    router: tuple[Router, Tensor] | None = None  # with masks (sources, frames, rows, columns)


@dataclass(frozen=True)
class Run:
    """What is known of a run only when the sampler starts."""

    steps: int
    audio_tokens: int
    video_grid: tuple[int, int]  # rows and columns
    video_tokens: int  # guides included
    device: torch.device
    dtype: torch.dtype
    picture_frozen: bool = False
    sound_frozen: bool = False


@dataclass(frozen=True)
class Controls:
    scene: Scene
    mechanisms: Mechanisms
    run: Run
    lanes: int

    @property
    def stems(self) -> int:
        return len(self.scene.sources)

    @cached_property
    def _timeline(self) -> Tensor:
        """(N, T), on the CPU."""
        replay = self.mechanisms.replay
        feather = (replay[0] if replay else self.scene.method.replay).feather
        times = token_times(self.run.audio_tokens, self.scene.clip.padded().seconds)
        return torch.stack([gate(source.windows, times, feather) for source in self.scene.sources])

    @cached_property
    def gates(self) -> Tensor:
        """(N, T, 1)"""
        return self._timeline[..., None].to(self.run.device)

    @cached_property
    def scene_gates(self) -> Tensor:
        taking_part = self.gates.new_tensor([source.in_scene for source in self.scene.sources])
        return self.gates * taking_part[:, None, None]

    @property
    def union(self) -> Tensor:
        return self.scene_gates.amax(dim=0, keepdim=True)

    @cached_property
    def replay(self) -> Replayer | None:
        """Replay changes nothing unless some source has windows."""
        given, run = self.mechanisms.replay, self.run
        timed = any(source.windows for source in self.scene.sources)
        return Replayer(*given, run.steps, run.device) if given and timed else None

    @property
    def _gather(self) -> Gather | None:
        return self.mechanisms.gather if self.lanes > self.stems else None

    def _gathered(self, gather: Gather) -> SourceSum:
        return SourceSum(self.scene_gates, gather.aggregation == "rms_sum")

    def gathering(self) -> Gathering | None:
        gather, steps = self._gather, self.run.steps
        if not (gather and gather.strength):
            return None
        active = [is_early(step, steps, gather.fraction) for step in range(steps)]
        scene_lane = torch.tensor([self.stems], device=self.run.device)
        return Gathering(scene_lane, active, self._gathered(gather), gather.strength)

    def after_gathering(self) -> Iterator[Rewrite]:
        if self.replay:
            yield self.replay.activation(self.scene.sources, self.gates)
        if (gather := self._gather) and gather.scene_update:
            yield SceneUpdate(self._gathered(gather), gather.scene_update * self.union)
        if self.replay and self.lanes > self.stems:
            yield self.replay.suppression(self.union, slice(-1, None))

    def broadcasting(self) -> Broadcasting | None:
        broadcast = self.mechanisms.broadcast
        if not (broadcast and broadcast.strength and self.lanes > self.stems):
            return None
        taking_part = [n for n, source in enumerate(self.scene.sources) if source.in_scene]
        stems = torch.tensor(taking_part, device=self.run.device)
        return Broadcasting(stems, [True] * self.run.steps, broadcast.strength * self.gates[stems])

    def after_broadcasting(self) -> Iterator[Rewrite]:
        replay = self.replay if self.scene.method.integration_suppression else None
        broadcast, scene_lane = self.mechanisms.broadcast, self.lanes > self.stems
        if replay:
            yield replay.suppression(self.gates, slice(self.stems))
        if scene_lane and broadcast and broadcast.scene_update:
            total = SourceSum(self.scene_gates, balanced=False)
            yield SceneUpdate(total, broadcast.scene_update * self.union)
        if scene_lane and replay:
            yield replay.suppression(self.union, slice(-1, None))

    def routes(self) -> tuple[routing.Route, routing.Route]:
        a2v = v2a = routing.OPEN
        if self.mechanisms.router:
            settings, masks = self.mechanisms.router
            run, threshold = self.run, settings.threshold
            if run.picture_frozen and masks.shape[2:] != run.video_grid:
                masks = F.max_pool2d(masks, 2)  # foley's picture is of Stem Formation's half size
            if masks.shape[2:] != run.video_grid:
                raise StemweaveError(
                    f"The Entity Router's masks are {tuple(masks.shape[2:])} tokens, but the video "
                    f"latent is {run.video_grid}. Upscale Stem Formation's latent by 2 first."
                )
            masks = masks.flatten(1).cpu()
            like = torch.empty(0, device=run.device, dtype=run.dtype)
            masks = F.pad(masks, (0, run.video_tokens - masks.shape[1]))  # guides are background
            if settings.a2v:
                gain = settings.a2v_gain
                a2v = routing.audio_to_video(masks, threshold, gain, run.audio_tokens, like)
            if settings.v2a:
                v2a = routing.video_to_audio(masks, threshold, self._timeline, self.lanes, like)
        return a2v, v2a
