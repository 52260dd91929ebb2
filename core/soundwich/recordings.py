"""Which carriers a scene needs, and how each is to be recorded."""

from dataclasses import dataclass

from ..scene.clip import Clip
from ..scene.method import Capture
from ..scene.prompts import recipe_of
from ..scene.recipes import Recipe
from ..scene.scene import Scene


@dataclass(frozen=True)
class Recording:
    recipe: Recipe  # with its size, length and rate filled in
    loudest: bool  # an activation carrier, as opposed to a quiet one

    @property
    def clip(self) -> Clip:
        recipe = self.recipe
        assert recipe.width and recipe.height and recipe.frames and recipe.fps
        asked = Clip(recipe.width, recipe.height, recipe.frames, recipe.fps)
        return Clip(asked.width, asked.height, asked.padded().frames, asked.fps)


def recordings(scene: Scene, settings: Capture, formation: bool) -> dict[str | None, Recording]:
    """By carrier name, or None for the quiet carrier. Sources without windows need none."""
    timed = [source for source in scene.sources if source.windows]
    recipes: dict[str | None, Recipe] = {}
    if timed and formation:
        recipes = {
            source.carrier_name: recipe_of(scene, source) for source in timed if source.is_activated
        }
        recipes[None] = scene.method.formation_quiet
    elif timed and scene.method.integration_suppression:
        recipes[None] = scene.method.integration_quiet.model_copy(update={"schedule": "distilled"})

    def filled(recipe: Recipe) -> Recipe:
        return recipe.model_copy(
            update={name: getattr(recipe, name) or value for name, value in settings}
        )

    return {name: Recording(filled(recipe), name is not None) for name, recipe in recipes.items()}
