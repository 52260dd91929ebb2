"""Nodes that describe a scene and make it ready for sampling."""

import json
from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io

from ..core.documents import faults_in, validate
from ..core.scene.prompts import picture_prompt
from ..core.scene.reading import parse_scene
from ..core.scene.recipes import PRESETS
from ..core.scene.scene import Scene, Source
from ..core.soundwich.texts import scene_texts
from .host.notices import Progress
from .host.values import at_frame_rate, empty_pair, encode_text
from .sockets import (
    EncodedScene,
    EncodedSceneType,
    SceneType,
    SourcesType,
    scene_input,
    schema,
    verdict,
)

FROM_PROMPT = "from prompt"
_NEW_SCENE = {
    "name": "scene",
    "seed": 42,
    "seconds": 10,
    "picture": {"prompt": "A quiet street at dusk, one steady shot."},
    "sources": [],
}


class SourceNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Source",
            "scene",
            "One thing that makes a sound. It becomes one stem. Chain several into a Scene.",
            inputs=[
                SourcesType.Input("sources", optional=True, tooltip="The sources before this one."),
                io.String.Input("name", default="voice", tooltip="Names the stem and its file."),
                io.String.Input(
                    "prompt",
                    multiline=True,
                    tooltip="This sound alone. Put spoken words in quotes.",
                ),
                io.Combo.Input(
                    "kind",
                    options=[FROM_PROMPT, *PRESETS],
                    tooltip="Picks the carrier that makes it sound on time.",
                ),
                io.String.Input(
                    "windows",
                    default="",
                    tooltip="When it sounds, in seconds, like 0.5-3, 4-6.5. Empty leaves it free.",
                ),
                io.String.Input(
                    "visible",
                    default="",
                    tooltip="Who makes the sound. Needs a box, or a mask on the Entity Router.",
                ),
                io.String.Input(
                    "box",
                    default="",
                    tooltip="Where it is: left, top, right, bottom, each from 0 to 1.",
                ),
                io.Float.Input(
                    "gain",
                    default=1.0,
                    min=0.0,
                    max=100.0,
                    step=0.05,
                    tooltip="Where its fader starts. A change here samples again; one on the "
                    "Stem Mixer does not.",
                ),
                io.Boolean.Input(
                    "in_scene",
                    default=True,
                    tooltip="Whether it shares context with the other sources. Turn it off for "
                    "background music.",
                ),
                io.String.Input(
                    "exclude",
                    default="",
                    tooltip="What it must not sound like. Empty means the other sources.",
                ),
            ],
            outputs=[SourcesType.Output(display_name="sources")],
        )

    @classmethod
    def execute(
        cls,
        name: str,
        kind: str = FROM_PROMPT,
        box: str = "",
        sources: Sequence[Source] = (),
        **fields: Any,
    ) -> io.NodeOutput:
        fields |= {
            "name": name,
            "kind": "" if kind == FROM_PROMPT else kind,
            "box": box.strip() or None,
        }
        with faults_in(f"source {name!r}"):
            return io.NodeOutput((*sources, validate(Source, fields)))


class SceneNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Scene",
            "scene",
            "The picture, its sound sources and when each sounds. It owns length, size and rate.",
            inputs=[
                SourcesType.Input(
                    "sources", optional=True, tooltip="Added after those in the text."
                ),
                io.String.Input(
                    "text",
                    multiline=True,
                    dynamic_prompts=False,
                    default=json.dumps(_NEW_SCENE, indent=2),
                    tooltip="A scene as JSON, or in the Soundwich authors' YAML.",
                ),
            ],
            outputs=[SceneType.Output(display_name="scene"), io.Int.Output(display_name="seed")],
        )

    @classmethod
    def validate_inputs(cls, text: str | None, sources: Sequence[Source] | None = ()) -> bool | str:
        if text is None or sources is None:  # linked, so not known until the graph runs
            return True
        return verdict(lambda: parse_scene(text))

    @classmethod
    def execute(cls, text: str, sources: Sequence[Source] = ()) -> io.NodeOutput:
        scene = parse_scene(text, sources)
        return io.NodeOutput(scene, scene.seed)


class EncodeScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Encode Scene",
            "scene",
            "Encodes every prompt of the scene and of its carriers, each distinct one once.",
            inputs=[io.Clip.Input("clip", tooltip="The LTX-2.5 text encoder."), scene_input()],
            outputs=[
                EncodedSceneType.Output(display_name="encoded_scene"),
                io.Conditioning.Output(display_name="positive"),
                io.Conditioning.Output(display_name="negative"),
            ],
        )

    @classmethod
    def execute(cls, clip: Any, scene: Scene) -> io.NodeOutput:
        texts = scene_texts(scene)
        prompts, progress = {}, Progress(len(texts))
        for text in texts:
            prompts[text] = encode_text(clip, text)
            progress.advance()
        picture = picture_prompt(scene)
        return io.NodeOutput(
            EncodedScene(scene, prompts),
            at_frame_rate(prompts[picture.positive], scene.clip),
            at_frame_rate(prompts[picture.negative], scene.clip),
        )


class EmptySceneLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Empty Scene Latent",
            "scene",
            "Where Stem Formation starts: a half-size video, and an audio lane for each source.",
            inputs=[scene_input()],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(cls, scene: Scene) -> io.NodeOutput:
        return io.NodeOutput({"samples": empty_pair(scene.clip.padded().halved(), scene.lanes)})
