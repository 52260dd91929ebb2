"""The settings of the Soundwich method, one block per node. The defaults are the paper's.

A block's fields are that node's widgets, in order, and the descriptions are their tooltips.
"""

from fractions import Fraction
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, model_serializer

from ..documents import Record
from .recipes import QUIET_FORMATION, QUIET_INTEGRATION, Recipe
from .values import Folded, FrameRate, Frames, GuidanceScale, Pixels, Steps, Strength, Unit

B = TypeVar("B", bound="Block")


class Block(Record):
    """Settings that remember which of them a scene gave, and save only those."""

    def over(self: B, widgets: B) -> B:
        return widgets.model_copy(update=self.given())

    @model_serializer(mode="wrap")
    def _only_given(self, serialise: Any) -> Any:
        return {
            key: value for key, value in serialise(self).items() if key in self.model_fields_set
        }


_AUDIO_CFG = "How strongly each stem follows its own prompt and avoids the other sources."
_AUDIO_RESCALE = "With cfg, pulls the audio back to its unguided level. It couples the stems."
_AUDIO_GUIDANCE = "cfg is the Soundwich paper's. apg is the APG Guider's, on each stem by itself."
_AUDIO_ETA = "With apg, how much is kept of the part of the guidance that only adds level."
AudioGuidance = Annotated[Literal["cfg", "apg"], Folded]
_SCENE_UPDATE = "How much of the stems' sum is added to the scene lane at every step."


class Sigmas(Block):
    steps: Steps = Field(
        default=40, description="Steps of Stem Formation. Carriers are recorded per count."
    )
    start_sigma: float = Field(
        default=0.95,
        ge=0.909375,
        le=1,
        description="The noise level at which Scene Integration starts. Lower keeps more.",
    )


class Formation(Block):
    video_cfg: GuidanceScale = Field(
        default=3.0, description="How strongly the picture follows its prompt."
    )
    audio_cfg: GuidanceScale = Field(default=7.0, description=_AUDIO_CFG)
    video_rescale: Unit = Field(
        default=0.0, description="Pulls the guided picture back to its unguided level."
    )
    audio_rescale: Unit = Field(default=0.0, description=_AUDIO_RESCALE)
    audio_guidance: AudioGuidance = Field(default="cfg", description=_AUDIO_GUIDANCE)
    audio_eta: Unit = Field(default=0.5, description=_AUDIO_ETA)
    draft: bool = Field(
        default=False,
        description="Two video streams in place of the paper's four, for about half the work. "
        "It changes the result, and nobody has judged it on real weights.",
    )


class Integration(Block):
    audio_cfg: GuidanceScale = Field(
        default=1.0, description=f"{_AUDIO_CFG} Above 1 it doubles the work."
    )
    audio_rescale: Unit = Field(default=0.0, description=_AUDIO_RESCALE)
    audio_guidance: AudioGuidance = Field(default="cfg", description=_AUDIO_GUIDANCE)
    audio_eta: Unit = Field(default=0.5, description=_AUDIO_ETA)


class Capture(Block):
    width: Pixels = Field(default=384, description="Width of the recordings. The authors use 768.")
    height: Pixels = Field(
        default=224, description="Height of the recordings. The authors use 448."
    )
    frames: Frames = Field(
        default=241, description="Length of the recordings, whatever the scene's."
    )
    fps: FrameRate = Field(default=Fraction(24), description="Their frame rate.")


class Replay(Block):
    feather: float = Field(
        default=0.2,
        ge=0,
        le=60,
        description="Seconds over which a source fades, outside each window.",
    )
    activation_strength: Strength = Field(
        default=0.1, description="How hard a source is pushed to sound inside its windows."
    )
    activation_peak_strength: Strength = Field(
        default=0.5, description="The same, in the first steps."
    )
    activation_peak_fraction: Unit = Field(
        default=0.1, description="The share of the steps that use the peak strength."
    )
    value_scale: Strength = Field(default=0.8, description="Multiplies both activation strengths.")
    outside_suppression: Unit = Field(
        default=0.25, description="How much a source is weakened outside its windows."
    )
    outside_silence_blend: Unit = Field(
        default=0.6, description="How far it is then blended toward silence."
    )
    suppress_toward: Annotated[Literal["quiet_carrier", "zero"], Folded] = Field(
        default="quiet_carrier", description="What stands for silence. Zero is the paper's control."
    )


class Gather(Block):
    aggregation: Annotated[Literal["rms_sum", "raw_sum"], Folded] = Field(
        default="rms_sum",
        description="rms_sum balances the sources before summing them; raw_sum does not.",
    )
    fraction: Unit = Field(
        default=0.5, description="The share of the steps, from the first, that gather."
    )
    strength: Unit = Field(
        default=1.0, description="How far gathering replaces the lane's own attention."
    )
    scene_update: Strength = Field(default=0.0, description=_SCENE_UPDATE)


class Broadcast(Block):
    strength: Strength = Field(default=1.0, description="How much of the scene each stem takes in.")
    scene_update: Strength = Field(default=0.1, description=_SCENE_UPDATE)


class Router(Block):
    a2v: bool = Field(
        default=True, description="Each source's region of the picture hears only its stem."
    )
    v2a: bool = Field(default=True, description="Each stem sees only its source's region.")
    a2v_gain: Strength = Field(
        default=1.0, description="How strongly a stem drives its own region."
    )
    threshold: Unit = Field(
        default=0.05, description="A token is inside a mask that covers more of it."
    )
    force: bool = Field(
        default=False,
        description="Route even if no source is visible. The picture then hears no sound at all.",
    )


class Tracking(Block):
    frame_stride: Frames = 8
    max_frames: int = Field(default=32, ge=2)
    prompt_frame: int = Field(default=0, ge=0)
    score_threshold: Unit = 0.5


class Method(Block):
    auto_exclude: bool = True
    scene_lane: Annotated[Literal["both_stages", "formation", "off"], Folded] = "both_stages"
    integration_suppression: bool = True
    sigmas: Sigmas = Sigmas()
    formation: Formation = Formation()
    integration: Integration = Integration()
    capture: Capture = Capture()
    replay: Replay = Replay()
    gather: Gather = Gather()
    broadcast: Broadcast = Broadcast()
    router: Router = Router()
    tracking: Tracking = Tracking()
    formation_quiet: Recipe = QUIET_FORMATION
    integration_quiet: Recipe = QUIET_INTEGRATION
