"""Nodes that render a scene to stems with a SonicWeave model, and no picture."""

from functools import cache, partial
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..core.errors import StemweaveError
from ..core.guidance import APG
from ..core.scene.lines import check_lines
from ..core.scene.scene import Scene
from ..core.sonicweave.cues import cues, whole_cue
from ..core.sonicweave.prose import to_caption
from ..core.sonicweave.vocabulary import scene_faults
from ..core.soundwich.texts import carrier_texts
from .host.model import Model
from .host.notices import notices
from .host.sound.scene import SoundRenderer
from .host.sound.text import built_in_words, encode_caption
from .sockets import EncodedScene, EncodedSceneType, StemsType, scene_input, schema
from .sound import scale_input


class EncodeSoundScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Encode Sound Scene",
            "scene",
            "Turns each source's prompt into a caption, and encodes it for a SonicWeave model.",
            inputs=[io.Clip.Input("clip", tooltip="The model's text encoder."), scene_input()],
            outputs=[EncodedSceneType.Output(display_name="encoded_scene")],
        )

    @classmethod
    def execute(cls, clip: Any, scene: Scene) -> io.NodeOutput:
        check_lines(scene)
        words = built_in_words(clip)
        if words and (faults := list(scene_faults(scene, words.vocabulary))):
            raise StemweaveError("\n".join(faults))
        encode = cache(partial(encode_caption, clip))
        prompts = {text: encode(to_caption(text))[0] for text in carrier_texts(scene, True)}
        warnings: list[str] = []
        for source in (source for source in scene.sources if not source.recording):
            for cue in (*cues(scene, source), whole_cue(scene, source)):
                captions = (cue.caption, cue.negative, cue.continued)
                prompts |= {str(caption): encode(caption)[0] for caption in captions}
                warnings += [f"Source {source.name!r}: {note}" for note in encode(cue.caption)[1]]
        encoded = EncodedScene(scene, prompts, True, tuple(dict.fromkeys(warnings)))
        return io.NodeOutput(encoded)


class RenderSoundScene(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Render Sound Scene",
            "sampling",
            "Makes a stem for each source, with a clip of its own for each window. After Carrier "
            "Replay, each stem is one clip instead, which the carriers time.",
            inputs=[
                io.Model.Input("model", tooltip="From the CPE-MoE DiT Loader, or Carrier Replay."),
                io.Vae.Input("vae", tooltip="The model's codec or VAE."),
                EncodedSceneType.Input("encoded_scene", tooltip="From Encode Sound Scene."),
                io.Sampler.Input("sampler", tooltip="The paper uses euler."),
                io.Sigmas.Input("sigmas", tooltip="From Sound Sigmas."),
                scale_input(),
            ],
            outputs=[StemsType.Output(display_name="stems")],
        )

    @classmethod
    def execute(
        cls,
        model: Model,
        vae: Any,
        encoded_scene: EncodedScene,
        sampler: Any,
        sigmas: Tensor,
        scale: float = APG.scale,
    ) -> io.NodeOutput:
        encoded_scene.check_for(sound_only=True)
        scene, prompts = encoded_scene.scene, encoded_scene.prompts
        renderer = SoundRenderer(model, vae, scene, prompts, sampler, sigmas, scale)
        stems = renderer.stems(encoded_scene.warnings)
        return io.NodeOutput(stems, ui=notices(stems.warnings))
