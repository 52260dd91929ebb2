"""From the mechanism nodes' settings to the rewrites and routes of one run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError
from ..scene.method import Broadcast, Gather, Replay, Router
from ..scene.scene import Scene, Source
from . import routing
from .carriers import Carriers
from .gates import gate, token_times
from .rewrites import (
    Activation,
    Broadcasting,
    Gathering,
    Rewrite,
    SceneUpdate,
    SourceSum,
    Suppression,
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


def activation_strengths(settings: Replay, source: Source, steps: int) -> list[float]:
    """The source's strength at each step, before the value scale."""
    names = (name for name in Source.model_fields if name.startswith("activation_"))
    own = settings.model_copy(
        update={name: value for name in names if (value := getattr(source, name)) is not None}
    )
    return [
        own.activation_peak_strength
        if is_early(step, steps, own.activation_peak_fraction)
        else own.activation_strength
        for step in range(steps)
    ]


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
    def gates(self) -> Tensor:
        """(N, T, 1)"""
        replay = self.mechanisms.replay
        feather = (replay[0] if replay else self.scene.method.replay).feather
        times = token_times(self.run.audio_tokens, self.scene.clip.padded().seconds)
        gates = [gate(source.windows, times, feather) for source in self.scene.sources]
        return torch.stack(gates)[..., None].to(self.run.device)

    @cached_property
    def scene_gates(self) -> Tensor:
        taking_part = self.gates.new_tensor([source.in_scene for source in self.scene.sources])
        return self.gates * taking_part[:, None, None]

    @property
    def union(self) -> Tensor:
        return self.scene_gates.amax(dim=0, keepdim=True)

    @cached_property
    def replay(self) -> tuple[Replay, Carriers] | None:
        """Replay changes nothing unless some source has windows."""
        return self.mechanisms.replay if any(s.windows for s in self.scene.sources) else None

    @cached_property
    def quiet(self) -> Tensor | None:
        assert self.replay
        settings, carriers = self.replay
        if settings.suppress_toward == "zero":
            return None
        if carriers.quiet is None:
            raise StemweaveError(
                "Carrier Replay has no quiet carrier. Connect Carrier Capture, or load one."
            )
        carriers.quiet.check_steps("quiet carrier", self.run.steps)
        return (carriers.quiet.unit * carriers.quiet.rms[..., None]).to(self.run.device)

    def suppression(self, gates: Tensor, lanes: slice) -> Suppression:
        assert self.replay
        settings = self.replay[0]
        weaken, blend = settings.outside_suppression, settings.outside_silence_blend
        return Suppression.outside(gates, lanes, weaken, blend, self.quiet)

    def activation(self) -> Activation:
        assert self.replay
        settings, carriers = self.replay
        steps, units = self.run.steps, {}
        strengths = torch.zeros(steps, self.stems)
        for index, source in enumerate(self.scene.sources):
            if not source.windows:
                continue
            carrier = carriers.activation.get(source.carrier_name)
            if carrier is None:
                raise StemweaveError(
                    f"source {source.name!r}, kind: Carrier Replay has no carrier called "
                    f"{source.carrier_name!r}. Connect a Carrier Capture set to Stem Formation."
                )
            carrier.check_steps(f"carrier of source {source.name!r}", steps)
            units[index] = carrier.unit
            strengths[:, index] = torch.tensor(activation_strengths(settings, source, steps))
        absent = torch.zeros_like(next(iter(units.values())))
        stacked = torch.stack([units.get(index, absent) for index in range(self.stems)], dim=2)
        return Activation(
            self.suppression(self.gates, slice(self.stems)),
            self.gates,
            stacked[..., None, :].to(self.run.device),
            (settings.value_scale * strengths)[..., None, None].to(self.run.device),
        )

    def formation(self) -> Iterator[Rewrite]:
        gather = self.mechanisms.gather if self.lanes > self.stems else None
        steps = self.run.steps
        total = SourceSum(self.scene_gates, bool(gather and gather.aggregation == "rms_sum"))
        if gather and gather.strength:
            active = [is_early(step, steps, gather.fraction) for step in range(steps)]
            yield Gathering(total, gather.strength, active)
        if self.replay:
            yield self.activation()
        if gather and gather.scene_update:
            yield SceneUpdate(total, gather.scene_update * self.union)
        if self.replay and self.lanes > self.stems:
            yield self.suppression(self.union, slice(-1, None))

    def broadcasting(self) -> Iterator[Rewrite]:
        broadcast = self.mechanisms.broadcast
        if broadcast and broadcast.strength and self.lanes > self.stems:
            taking_part = [n for n, source in enumerate(self.scene.sources) if source.in_scene]
            stems = torch.tensor(taking_part, device=self.run.device)
            yield Broadcasting(stems, broadcast.strength * self.gates[stems])

    def after_broadcasting(self) -> Iterator[Rewrite]:
        suppressing = self.replay and self.scene.method.integration_suppression
        broadcast, scene_lane = self.mechanisms.broadcast, self.lanes > self.stems
        if suppressing:
            yield self.suppression(self.gates, slice(self.stems))
        if scene_lane and broadcast and broadcast.scene_update:
            total = SourceSum(self.scene_gates, balanced=False)
            yield SceneUpdate(total, broadcast.scene_update * self.union)
        if scene_lane and suppressing:
            yield self.suppression(self.union, slice(-1, None))

    def routes(self) -> tuple[routing.Route, routing.Route]:
        a2v = v2a = routing.OPEN
        if self.mechanisms.router:
            settings, masks = self.mechanisms.router
            run, threshold = self.run, settings.threshold
            if masks.shape[2:] != run.video_grid:
                raise StemweaveError(
                    f"The Entity Router's masks are {tuple(masks.shape[2:])} tokens, but the video "
                    f"latent is {run.video_grid}. Upscale Stem Formation's latent by 2 first."
                )
            masks = masks.flatten(1).to(run.device)
            masks = F.pad(masks, (0, run.video_tokens - masks.shape[1]))  # guides are background
            if settings.a2v:
                gain = settings.a2v_gain
                a2v = routing.audio_to_video(masks, threshold, gain, run.audio_tokens, run.dtype)
            if settings.v2a:
                gates = self.gates[..., 0]
                v2a = routing.video_to_audio(masks, threshold, gates, self.lanes, run.dtype)
        return a2v, v2a
