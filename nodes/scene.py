"""Nodes that describe a scene and make it ready for sampling."""

import json
from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io

from ..core.documents import faults_in, validate
from ..core.errors import StemweaveError
from ..core.scene.picture_files import with_picture_file
from ..core.scene.reading import parse_scene
from ..core.scene.recipes import PRESETS
from ..core.scene.scene import Scene, Source
from ..core.wiring import CLIP_NEEDS_FOLEY, names_in
from .host import folders
from .host.material import frozen, material_of, read_recordings, with_recordings
from .host.notices import notices
from .host.pictures import FORMATION_STILL, with_still
from .host.values import Audio, Latent, empty_pair, pair
from .sockets import (
    WORKFLOW,
    SceneType,
    SourcesType,
    by_source,
    in_order,
    scene_input,
    schema,
    verdict,
    wired,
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
                    tooltip="Who makes the sound. SAM 3.1 finds it by this text.",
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
            hidden=WORKFLOW,
        )

    @classmethod
    def validate_inputs(cls, text: str | None, sources: Sequence[Source] | None = ()) -> bool | str:
        if text is None or sources is None:  # linked, so not known until the graph runs
            return True
        return verdict(lambda: parse_scene(text))

    @classmethod
    def fingerprint_inputs(cls, text: str | None, **_: Any) -> str:
        """A file that is replaced under its name is read again."""
        if text is None:  # linked, so any of them may be meant
            return folders.input_stamps(None)
        try:
            return folders.input_stamps(parse_scene(text).files)
        except StemweaveError:  # its sources are all linked, or the run will report the fault
            return ""

    @classmethod
    def execute(cls, text: str, sources: Sequence[Source] = ()) -> io.NodeOutput:
        scene = parse_scene(text, sources)
        if scene.picture.file:
            scene = with_picture_file(scene, folders.in_input(scene.picture.file))
        return io.NodeOutput(wired(cls, scene), scene.seed)


class EmptySceneLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Empty Scene Latent",
            "scene",
            "Where Stem Formation starts: a half-size video, and an audio lane for each source.",
            inputs=[
                scene_input(),
                io.Vae.Input("audio_vae", optional=True, tooltip="Encodes any recordings."),
                io.Latent.Input("picture", optional=True, tooltip="From Footage. It stays frozen."),
                *by_source(
                    io.Audio.Input("recording", tooltip="A source's own sound."),
                    "recordings",
                    "Each takes the place of its source's file, and starts at the first window.",
                    "Each socket needs one.",
                ),
                io.Boolean.Input(
                    "room_tone",
                    default=True,
                    tooltip="Adds faint noise to the copy of a recording that the model hears.",
                ),
                io.Vae.Input("vae", optional=True, tooltip="Encodes the scene's picture.image."),
            ],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(
        cls,
        scene: Scene,
        audio_vae: Any = None,
        picture: Latent | None = None,
        recordings: dict[str, Audio] | None = None,
        recording_names: str = "",
        room_tone: bool = True,
        vae: Any = None,
    ) -> io.NodeOutput:
        if scene.picture.clip and not picture:
            raise StemweaveError(CLIP_NEEDS_FOLEY)
        latent = {"samples": empty_pair(scene.clip.padded().halved(), scene.lanes)}
        if picture:
            samples = pair(picture["samples"], latent["samples"].unbind()[1])
            latent = frozen(picture | {"samples": samples}, scene, (), picture=True)
        sounds = list(in_order(recordings).values())
        with faults_in("recording_names"):
            names = [scene.source(name).name for name in names_in(recording_names)]
            if not len(set(names)) == len(names) == len(sounds):
                raise StemweaveError(f"write a source's name for each of the {len(sounds)} inputs.")
        own = read_recordings(scene, dict(zip(names, sounds, strict=True)))
        latent = with_recordings(latent, scene, audio_vae, own, room_tone)
        if not picture:
            latent = with_still(latent, scene, vae, FORMATION_STILL)
        return io.NodeOutput(latent, ui=notices(material_of(latent).warnings))
