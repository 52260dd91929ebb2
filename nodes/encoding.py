"""Nodes that encode a scene's prompts, and carry them from one job to the next."""

from pathlib import Path
from typing import Any

from comfy_api.latest import io

from ..core.errors import StemweaveError
from ..core.miniature.limits import check_scene
from ..core.scene.prompts import picture_prompt
from ..core.scene.scene import Scene
from ..core.soundwich.encoded import load_encoded, save_encoded
from ..core.soundwich.texts import scene_texts
from .host import folders
from .host.miniature import encode_known_words, is_clause_clip
from .host.notices import Progress
from .host.texts import encode_text
from .host.values import at_frame_rate
from .sockets import EncodedScene, EncodedSceneType, SaveNode, scene_input, schema


def _outputs() -> list[io.Output]:
    return [
        EncodedSceneType.Output(display_name="encoded_scene"),
        io.Conditioning.Output(display_name="positive"),
        io.Conditioning.Output(display_name="negative"),
    ]


def _opened(encoded: EncodedScene) -> io.NodeOutput:
    picture, clip = picture_prompt(encoded.scene), encoded.scene.clip
    texts = (encoded.prompts[text] for text in (picture.positive, picture.negative))
    return io.NodeOutput(encoded, *(at_frame_rate(text, clip) for text in texts))


def _name_input() -> io.Input:
    return io.String.Input("name", default="scene", tooltip="The same on both nodes.")


def _file(name: str) -> Path:
    return folders.temporary(name, ".safetensors")


class EncodeScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Encode Scene",
            "scene",
            "Encodes every prompt of the scene and of its carriers, each distinct one once.",
            inputs=[io.Clip.Input("clip", tooltip="The LTX-2.5 text encoder."), scene_input()],
            outputs=_outputs(),
        )

    @classmethod
    def execute(cls, clip: Any, scene: Scene) -> io.NodeOutput:
        texts, encode = scene_texts(scene), encode_text
        if is_clause_clip(clip):
            check_scene(scene)
            encode = encode_known_words
        prompts, progress = {}, Progress(len(texts))
        for text in texts:
            prompts[text] = encode(clip, text)
            progress.advance()
        return _opened(EncodedScene(scene, prompts))


class SaveEncodedScene(SaveNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Save Encoded Scene",
            "scene",
            "Keeps the prompts until ComfyUI restarts, so that a later job needs no text encoder.",
            inputs=[
                EncodedSceneType.Input("encoded_scene", tooltip="From Encode Scene."),
                _name_input(),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, encoded_scene: EncodedScene, name: str) -> io.NodeOutput:
        encoded_scene.check_for(sound_only=False)
        save_encoded(encoded_scene.scene, encoded_scene.prompts, _file(name))
        return io.NodeOutput()


class LoadEncodedScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Load Encoded Scene",
            "scene",
            "Takes the place of Encode Scene, with what Save Encoded Scene kept.",
            inputs=[_name_input()],
            outputs=_outputs(),
        )

    @classmethod
    def fingerprint_inputs(cls, name: str) -> str:
        return folders.stamp(_file(name))

    @classmethod
    def execute(cls, name: str) -> io.NodeOutput:
        if not _file(name).exists():
            raise StemweaveError(f"No encoded scene is called {name!r}. Run Save Encoded Scene.")
        return _opened(EncodedScene(*load_encoded(_file(name))))
