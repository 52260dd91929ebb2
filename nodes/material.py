"""Nodes that bring the user's own clip into a scene, or hold stems as they are."""

from typing import Any

from comfy_api.latest import io

from ..core.documents import faults_in, validate
from ..core.scene.scene import Scene
from ..core.stems.footage import MAX_SECONDS, read_footage
from ..core.stems.material import Material
from .host.material import MATERIAL, encode_frames, footage_of, frozen
from .host.values import Latent
from .sockets import SceneType, names_in, scene_input, schema


class Footage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Footage",
            "scene",
            f"Makes a clip of up to {MAX_SECONDS} s the scene's picture, to be given sound.",
            inputs=[
                io.Video.Input("video", tooltip="Of any size and rate. Its own sound is not used."),
                io.Vae.Input("vae", tooltip="The LTX-2.5 video VAE."),
                scene_input(),
            ],
            outputs=[
                SceneType.Output(display_name="scene", tooltip="With the clip's length and rate."),
                io.Latent.Output(display_name="picture", tooltip="For Empty Scene Latent."),
                io.Image.Output(display_name="frames", tooltip="For Track Entities."),
            ],
        )

    @classmethod
    def execute(cls, video: Any, vae: Any, scene: Scene) -> io.NodeOutput:
        footage = footage_of(video)
        clip, frames = read_footage(footage, getattr(vae, "picture_height", None))
        data = scene.model_dump(exclude={"seconds"})
        data["picture"] |= vars(clip)
        with faults_in("With the clip's length"):
            scene = validate(Scene, data)
        latent = {"samples": encode_frames(vae, frames, scene), MATERIAL: Material(footage=footage)}
        return io.NodeOutput(scene, latent, frames)


class LockStems(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Lock Stems",
            "sampling",
            "The next sampler leaves these stems alone. The picture still hears them.",
            inputs=[
                io.Latent.Input("samples", tooltip="What Scene Integration would start from."),
                scene_input(),
                io.String.Input(
                    "names",
                    default="",
                    multiline=True,
                    dynamic_prompts=False,
                    placeholder="stems to lock, one name per line",
                    tooltip="One source's name per line. Empty locks nothing.",
                ),
            ],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(cls, samples: Latent, scene: Scene, names: str = "") -> io.NodeOutput:
        locked = names_in(names)
        with faults_in("names"):
            return io.NodeOutput(frozen(samples, scene, locked) if locked else samples)
