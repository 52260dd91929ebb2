"""Nodes that make, save and load takes."""

from comfy_api.latest import io

from ..core.scene.scene import Scene
from ..core.soundwich.takes import Latents, Take, load_take, save_take
from ..core.soundwich.tracking import Tracks
from .host import folders
from .host.material import MATERIAL, frozen, material_of
from .host.notices import notices
from .host.values import Latent, pair, scene_audio, scene_video
from .sockets import WORKFLOW, SaveNode, SceneType, TakeType, TracksType, scene_input, schema, wired


def latents_of(latent: Latent, scene: Scene) -> Latents:
    """Without the frames that guides add."""
    video = scene_video(latent["samples"], scene, guided=True)
    audio = scene_audio(latent["samples"], scene, len(scene.sources))
    return video[:, :, : scene.clip.padded().latent_shape[0]], audio


def take_outputs() -> list[io.Output]:
    return [
        TakeType.Output(display_name="take"),
        SceneType.Output(display_name="scene"),
        io.Latent.Output(display_name="latent", tooltip="Of its last stage."),
        TracksType.Output(display_name="tracks"),
        io.Int.Output(display_name="seed"),
    ]


def opened(take: Take) -> io.NodeOutput:
    scene, latent = take.scene, {"samples": pair(*take.result), MATERIAL: take.material}
    if take.material.recordings:
        latent = frozen(latent, scene, take.material.recordings)
    return io.NodeOutput(take, scene, latent, Tracks(scene, take.masks), scene.seed)


class MakeTake(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Make Take",
            "takes",
            "Gathers a render's scene, latents and masks, to be saved or edited.",
            inputs=[
                scene_input(),
                io.Latent.Input("formation", tooltip="From Stem Formation's sampler."),
                io.Latent.Input("integration", optional=True, tooltip="From Scene Integration's."),
                TracksType.Input("tracks", optional=True, tooltip="From Track Entities."),
            ],
            outputs=[TakeType.Output(display_name="take")],
        )

    @classmethod
    def execute(
        cls,
        scene: Scene,
        formation: Latent,
        integration: Latent | None = None,
        tracks: Tracks | None = None,
    ) -> io.NodeOutput:
        scene = tracks.scene if tracks else scene
        final = latents_of(integration, scene) if integration else None
        seeds = dict.fromkeys(["formation", "integration"] if final else ["formation"], scene.seed)
        masks, material = tracks.tokens if tracks else {}, material_of(formation)
        return io.NodeOutput(
            Take(scene, latents_of(formation, scene), final, masks, seeds, material)
        )


class SaveTake(SaveNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Save Take",
            "takes",
            f"Saves a take as a new file in output/{folders.TAKES}, unless it is there already.",
            inputs=[TakeType.Input("take", tooltip="From Make Take or Finish Edit.")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, take: Take) -> io.NodeOutput:
        name = save_take(take, folders.output(folders.TAKES)).name
        return io.NodeOutput(ui={"take": [name]} | (notices([f"Take: {name}"]) or {}))


class LoadTake(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Load Take",
            "takes",
            "Loads a file from Save Take.",
            inputs=[
                io.Combo.Input(
                    "file",
                    options=folders.take_files(),
                    tooltip=f"From output/{folders.TAKES}, newest first.",
                )
            ],
            outputs=take_outputs(),
            hidden=WORKFLOW,
        )

    @classmethod
    def fingerprint_inputs(cls, file: str) -> str:
        return folders.stamp(folders.take_file(file))

    @classmethod
    def execute(cls, file: str) -> io.NodeOutput:
        take = load_take(folders.take_file(file))
        wired(cls, take.scene)
        return opened(take)
