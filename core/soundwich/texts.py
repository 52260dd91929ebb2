"""Every text that a Soundwich render of a scene needs encoded."""

from ..errors import StemweaveError
from ..scene.prompts import lane_prompts, picture_prompt
from ..scene.scene import Scene
from .recordings import recordings


def scene_texts(scene: Scene) -> list[str]:
    """The picture's, the lanes' and the carriers' prompts, each once."""
    if not scene.picture.prompt.strip():
        raise StemweaveError("picture.prompt: a video needs this. Describe what is seen.")
    for source in scene.sources:
        if source.recording:
            raise StemweaveError(
                f"source {source.name!r}, recording: a recording cannot drive the picture yet. "
                "Remove this field, or connect the audio to the Stem Mixer instead."
            )
    prompts = (picture_prompt(scene), *lane_prompts(scene))
    texts = [text for prompt in prompts for text in (prompt.positive, prompt.negative)]
    for formation in (True, False):
        for recording in recordings(scene, scene.method.capture, formation).values():
            texts += [recording.recipe.prompt, recording.recipe.negative]
    return list(dict.fromkeys(texts))
