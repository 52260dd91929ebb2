"""The plans of Stem Formation, Scene Integration and a carrier recording."""

from dataclasses import dataclass, replace
from itertools import compress

from ..errors import StemweaveError
from ..guidance import APG, CFG, Guidance
from ..scene.method import Formation, Integration
from ..scene.prompts import lane_prompts
from ..scene.recipes import Recipe
from ..scene.scene import Scene
from . import routing
from .carriers import Recorder
from .controls import Controls, Mechanisms, Run
from .plan import Pass, Plan, Reading, by_lane

FORMATION = "Stem Formation"
INTEGRATION = "Scene Integration"

# A prompt's name is its text. These two arrive as conditioning, which the user may have changed.
PICTURE_POSITIVE = "\0picture positive"
PICTURE_NEGATIVE = "\0picture negative"


class _Passes(list[Pass]):
    """Holds only the passes that something reads."""

    def read(self, positive: Pass, negative: Pass, guidance: Guidance, lanes: int = 0) -> Reading:
        if not guidance.needs_negative:
            return Reading(self._number(positive))
        guide = by_lane(guidance.for_run(), lanes) if lanes else guidance.for_run()
        return Reading(self._number(positive), self._number(negative), guide)

    def _number(self, wanted: Pass) -> int:
        if wanted not in self:
            self.append(wanted)
        return self.index(wanted)


@dataclass(frozen=True, eq=False)
class Stage:
    """Stem Formation or Scene Integration of a scene, as the type of `settings` says."""

    scene: Scene
    settings: Formation | Integration
    mechanisms: Mechanisms

    def __post_init__(self) -> None:
        mechanisms, scene = self.mechanisms, self.scene
        node, present = "Scene Gather", bool(mechanisms.gather)
        if isinstance(self.settings, Formation):
            node, present = "Scene Broadcast", bool(mechanisms.broadcast)
        if present:
            raise StemweaveError(
                f"{node} has no part in {self.name}. Remove it, or change the Stem Guider's stage."
            )
        grid = (len(scene.sources), *scene.clip.padded().latent_shape)
        if mechanisms.router and mechanisms.router[1].shape != grid:
            raise StemweaveError("Give the Entity Router the same scene as the Stem Guider.")

    @property
    def name(self) -> str:
        return FORMATION if isinstance(self.settings, Formation) else INTEGRATION

    @property
    def lanes(self) -> int:
        with_scene_lane = self.name == FORMATION or self.scene.method.scene_lane == "both_stages"
        return self.scene.lanes if with_scene_lane else len(self.scene.sources)

    def heard_by_picture(self) -> "Stage":
        """With frozen sound, a stem that the router keeps from the picture can affect nothing."""
        scene, router = self.scene, self.mechanisms.router
        if not (router and router[0].a2v) or self.lanes > len(scene.sources):
            return self
        seen = (router[1] > router[0].threshold).flatten(1).any(dim=1)
        if not seen.any():
            return self
        fewer = {
            "sources": tuple(compress(scene.sources, seen)),
            "method": scene.method.model_copy(update={"scene_lane": "off"}),
        }
        mechanisms = replace(self.mechanisms, router=(router[0], router[1][seen]))
        return Stage(scene.model_copy(update=fewer), self.settings, mechanisms)

    def plan(self, run: Run) -> Plan:
        settings, controls = self.settings, Controls(self.scene, self.mechanisms, run, self.lanes)
        prompts, passes = lane_prompts(self.scene)[: self.lanes], _Passes()
        positives = tuple(prompt.positive for prompt in prompts)
        negatives = tuple(prompt.negative for prompt in prompts)
        guidance: Guidance = CFG(settings.audio_cfg, settings.audio_rescale)
        if settings.audio_guidance == "apg":
            guidance = APG(settings.audio_cfg, settings.audio_eta)

        def sound(steered: Pass, unwanted: Pass) -> Reading:
            if run.sound_frozen:
                return Reading(0)
            return passes.read(steered, unwanted, guidance, self.lanes)

        if isinstance(settings, Integration):  # one pass gives both the picture and the stems
            shared = controls.broadcasting()
            steered = Pass(PICTURE_POSITIVE, positives, (*controls.after_broadcasting(),), shared)
            passes.append(steered)
            audio = sound(steered, Pass(PICTURE_POSITIVE, negatives, (), shared))
            return Plan(tuple(passes), Reading(0), audio, controls.stems, *controls.routes())

        def picture(wanted: Pass) -> Reading:
            unwanted = Pass(PICTURE_NEGATIVE, (PICTURE_NEGATIVE,) * self.lanes)
            scale = CFG(settings.video_cfg, settings.video_rescale)
            return Reading(0) if run.picture_frozen else passes.read(wanted, unwanted, scale)

        if self.mechanisms.router and not run.picture_frozen:
            raise StemweaveError(
                f"Entity Router has a part in {FORMATION} only when the picture is given, as in "
                "foley. Remove it, or change the Stem Guider's stage."
            )
        rewrites = tuple(controls.after_gathering())
        steered = Pass(PICTURE_POSITIVE, positives, rewrites, controls.gathering())
        if settings.draft:
            video, audio = picture(steered), sound(steered, Pass(None, negatives))
        else:  # two passes guide each lane by its own prompts, and two the picture by the picture's
            audio = sound(steered, Pass(PICTURE_POSITIVE, negatives))
            video = picture(Pass(PICTURE_POSITIVE, (PICTURE_POSITIVE,) * self.lanes))
        return Plan(tuple(passes), video, audio, controls.stems, *controls.routes())


def recording_plan(recipe: Recipe, recorder: Recorder) -> Plan:
    """An ordinary guided generation with one lane, whose positive pass is recorded."""
    passes, wanted = _Passes(), Pass(recipe.prompt, (recipe.prompt,), (recorder,))
    unwanted = Pass(recipe.negative, (recipe.negative,))
    video = passes.read(wanted, unwanted, CFG(recipe.video_cfg, recipe.video_rescale))
    audio = passes.read(wanted, unwanted, CFG(recipe.audio_cfg, recipe.audio_rescale))
    return Plan(
        tuple(passes),
        video,
        audio,
        stems=1,
        a2v=routing.OPEN if recipe.a2v else None,
        v2a=routing.OPEN if recipe.v2a else None,
    )
