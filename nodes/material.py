"""Nodes that bring the user's own clip into a scene, or hold stems as they are."""

from typing import Any

import torch
from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ..core.documents import faults_in
from ..core.errors import StemweaveError
from ..core.scene.clip_file import MAX_SECONDS
from ..core.scene.picture_files import with_clip
from ..core.scene.scene import Scene
from ..core.stems.footage import read_footage
from ..core.stems.material import Material
from ..core.stems.stills import crop_notices, on_canvas
from ..core.wiring import names_in
from .host import folders
from .host.material import MATERIAL, frozen
from .host.notices import notices
from .host.pictures import INTEGRATION_STILL, encode_frames, footage_of, with_still
from .host.values import Latent
from .sockets import WORKFLOW, SceneType, scene_input, schema, wired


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
            hidden=WORKFLOW,
        )

    @classmethod
    def execute(cls, video: Any, vae: Any, scene: Scene) -> io.NodeOutput:
        file, notes = footage_of(video), []
        if scene.picture.image:
            raise StemweaveError("The scene has a picture.image, and foley has a clip. Keep one.")
        if scene.picture.clip and file != folders.in_input(scene.picture.clip):
            file = folders.in_input(scene.picture.clip)
            notes.append(f"The scene's picture.clip, {file.name}, is used in place of this video.")
        footage = read_footage(file, getattr(vae, "picture_height", None))
        scene = wired(cls, with_clip(scene, footage.clip))
        samples = encode_frames(vae, footage.frames, scene)
        latent = {"samples": samples, MATERIAL: Material(footage=footage.file)}
        return io.NodeOutput(scene, latent, footage.frames, ui=notices(notes))


class FitStill(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Fit Still",
            "scene",
            "Sizes an image for ComfyUI's own first-frame and keyframe nodes, so that all of it is "
            "in the delivered picture.",
            inputs=[io.Image.Input("image", tooltip="Of any size."), scene_input()],
            outputs=[io.Image.Output()],
        )

    @classmethod
    def execute(cls, image: Tensor, scene: Scene) -> io.NodeOutput:
        pixels = (255 * image[..., :3]).round().clamp(0, 255).byte().cpu().numpy()
        stills = [Image.fromarray(each) for each in pixels]
        fitted = torch.cat([on_canvas(still, scene.clip) for still in stills])
        return io.NodeOutput(fitted, ui=notices(crop_notices(stills[0], scene.clip)))


class LockStems(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Lock Stems",
            "sampling",
            "The next sampler leaves these stems alone, and the scene's still if it has one. The "
            "picture still hears them.",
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
                io.Vae.Input("vae", optional=True, tooltip="Encodes the scene's picture.image."),
            ],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(
        cls, samples: Latent, scene: Scene, names: str = "", vae: Any = None
    ) -> io.NodeOutput:
        samples = with_still(samples, scene, vae, INTEGRATION_STILL)
        locked = names_in(names)
        with faults_in("names"):
            return io.NodeOutput(frozen(samples, scene, locked) if locked else samples)
