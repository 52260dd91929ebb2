"""The texts that condition the picture and each lane, composed as the Soundwich authors do."""

from dataclasses import dataclass

from .lines import spoken_prompt
from .recipes import PRESETS, Recipe, derived_recipe
from .scene import Scene, Source

DEFAULT_PICTURE_NEGATIVE = "blurry, low quality"


@dataclass(frozen=True)
class Prompt:
    positive: str
    negative: str


def squeeze(text: str) -> str:
    return " ".join(text.split())


def joined(*parts: str) -> str:
    return ". ".join(part.strip() for part in parts if part.strip())


def picture_prompt(scene: Scene) -> Prompt:
    picture = scene.picture
    positive = squeeze(picture.prompt)
    if picture.entities:
        positive += f" Visible sound entities: {', '.join(sorted(set(picture.entities)))}."
    return Prompt(positive, squeeze(picture.negative) or DEFAULT_PICTURE_NEGATIVE)


def exclusions(scene: Scene, source: Source) -> str:
    """What the source must not sound like: its own list, or else the other sources."""
    if source.exclude.strip() or not scene.method.auto_exclude:
        return source.exclude
    others = (other for other in scene.sources if other.name != source.name)
    return "; ".join(squeeze(other.description) or squeeze(other.prompt) for other in others)


def recipe_of(scene: Scene, source: Source) -> Recipe:
    """How to record the source's activation carrier."""
    if not source.kind:
        return derived_recipe(spoken_prompt(source))
    return scene.carriers.get(source.kind) or PRESETS[source.kind]


def lane_prompts(scene: Scene) -> tuple[Prompt, ...]:
    """A prompt for each source, then one for the scene lane if there is one."""
    sound = scene.sound
    prompts = [
        Prompt(
            joined(spoken_prompt(source), sound.prompt),
            joined(sound.negative, exclusions(scene, source)),
        )
        for source in scene.sources
    ]
    if scene.has_scene_lane:
        heard = (spoken_prompt(source) for source in scene.sources if source.in_scene)
        positive = joined(picture_prompt(scene).positive, *heard, sound.prompt)
        prompts.append(Prompt(positive, sound.negative.strip()))
    return tuple(prompts)
