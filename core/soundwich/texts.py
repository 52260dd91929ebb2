"""Every text that a Soundwich render of a scene needs encoded."""

from ..errors import StemweaveError
from ..scene.lines import check_lines
from ..scene.prompts import lane_prompts, picture_prompt
from ..scene.scene import Scene
from .recordings import recordings


def scene_texts(scene: Scene) -> list[str]:
    """The picture's, the lanes' and the carriers' prompts, each once."""
    if not scene.picture.prompt.strip():
        raise StemweaveError("picture.prompt: a video needs this. Describe what is seen.")
    check_lines(scene)
    prompts = (picture_prompt(scene), *lane_prompts(scene))
    texts = [text for prompt in prompts for text in (prompt.positive, prompt.negative)]
    return list(dict.fromkeys(texts + carrier_texts(scene, True) + carrier_texts(scene, False)))


def carrier_texts(scene: Scene, formation: bool) -> list[str]:
    wanted = recordings(scene, scene.method.capture, formation).values()
    return [text for each in wanted for text in (each.recipe.prompt, each.recipe.negative)]
