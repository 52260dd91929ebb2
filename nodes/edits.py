"""Nodes that edit a take. What an edit does not need is a lazy input, and so is never run."""

from dataclasses import dataclass

import torch
from comfy_api.latest import io

from ..core.documents import faults_in, parse_document, validate
from ..core.errors import StemweaveError
from ..core.soundwich.edits import Edit
from ..core.soundwich.revisions import Revision, refitted
from ..core.soundwich.takes import Take
from ..core.soundwich.tracking import Tracks
from .host.material import frozen
from .host.values import Latent, empty_pair, pair
from .sockets import SceneType, TakeType, TracksType, schema, verdict
from .takes import latents_of, opened, take_outputs

RevisionType = io.Custom("STEMWEAVE_REVISION")
NewSoundType = io.Custom("STEMWEAVE_NEW_SOUND")
KEEP, REFIT = "keep", "refit"


@dataclass(frozen=True, eq=False)
class NewSound:
    take: Take
    refit: bool


def _parsed(text: str) -> Edit:
    with faults_in("edit"):
        return validate(Edit, parse_document(text) or {})


class EditTake(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        each = {"is_output_list": True, "tooltip": "One for each stem that is replaced."}
        return schema(
            "Edit Take",
            "takes",
            "Moves or replaces stems. The others stay exactly as they are.",
            inputs=[
                TakeType.Input("take", tooltip="From Load Take, Make Take or Finish Edit."),
                io.String.Input(
                    "edit",
                    default="stems:\n  voice:\n    retime: [2.5]\n",
                    multiline=True,
                    dynamic_prompts=False,
                    tooltip="YAML or JSON. By stem: `retime`, a new start for each window, or "
                    "`replace`, with any of positive, negative, seed and windows.",
                ),
                io.Combo.Input(
                    "picture",
                    options=[KEEP, REFIT],
                    tooltip="Refit draws it again around the new sound, as the paper does.",
                ),
            ],
            outputs=[
                RevisionType.Output(display_name="revision"),
                SceneType.Output(display_name="retake_scene", **each),
                io.Latent.Output(display_name="retake_latent", **each),
                io.Int.Output(display_name="retake_seed", **each),
                TracksType.Output(display_name="retake_tracks", **each),
            ],
        )

    @classmethod
    def validate_inputs(cls, edit: str | None) -> bool | str:
        return edit is None or verdict(lambda: _parsed(edit))

    @classmethod
    def execute(cls, take: Take, edit: str, picture: str = KEEP) -> io.NodeOutput:
        revision = Revision.of(take, _parsed(edit), picture == REFIT)
        tracks = [revision.retake(name) for name in revision.edited.retakes]
        scenes, latents = [each.scene for each in tracks], []
        for scene in scenes:
            video, audio = empty_pair(scene.clip.padded().halved(), lanes=1).unbind()
            audio = torch.zeros_like(take.result[1][:, : audio.shape[1]])
            latent = {"samples": pair(video if revision.refit else take.result[0], audio)}
            latents.append(latent if revision.refit else frozen(latent, scene, (), picture=True))
        return io.NodeOutput(revision, scenes, latents, [scene.seed for scene in scenes], tracks)


class JoinRetakes(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Join Retakes",
            "takes",
            "Puts the replaced stems among the others and moves the windows. Its other outputs "
            "feed the Scene Integration that refits the picture.",
            inputs=[
                RevisionType.Input("revision", tooltip="From Edit Take."),
                io.Latent.Input(
                    "retakes",
                    lazy=True,
                    optional=True,
                    tooltip="Stem Formation of Edit Take's retakes.",
                ),
            ],
            outputs=[
                NewSoundType.Output(display_name="new_sound"),
                SceneType.Output(display_name="scene"),
                io.Latent.Output(display_name="latent", tooltip="To upscale. Its sound is frozen."),
                TracksType.Output(display_name="tracks"),
                io.Int.Output(display_name="seed"),
            ],
            is_input_list=True,
        )

    @classmethod
    def check_lazy_status(cls, revision: list[Revision], **inputs: object) -> list[str]:
        return list(inputs) if revision[0].edited.retakes else []

    @classmethod
    def execute(
        cls, revision: list[Revision], retakes: list[Latent | None] | None = None
    ) -> io.NodeOutput:
        scenes = revision[0].edited.retakes
        made = [latent for latent in retakes or () if latent is not None] if scenes else []
        if len(made) != len(scenes):
            raise StemweaveError("The edit replaces a stem. Connect its Stem Formation to retakes.")
        lanes = {
            n: latents_of(latent, scenes[n])[1] for n, latent in zip(scenes, made, strict=True)
        }
        take = revision[0].with_sound(lanes)
        scene, latent = take.scene, {"samples": pair(take.formation[0], take.result[1])}
        outputs = scene, frozen(latent, scene, scene.names), Tracks(scene, take.masks), scene.seed
        return io.NodeOutput(NewSound(take, revision[0].refit), *outputs)


class FinishEdit(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Finish Edit",
            "takes",
            "Gives the edited take, with the picture that was kept or the one that was refitted.",
            inputs=[
                NewSoundType.Input("new_sound", tooltip="From Join Retakes."),
                io.Latent.Input(
                    "refit", lazy=True, optional=True, tooltip="Scene Integration of its latent."
                ),
            ],
            outputs=take_outputs(),
        )

    @classmethod
    def check_lazy_status(cls, new_sound: NewSound, **inputs: object) -> list[str]:
        return list(inputs) if new_sound.refit else []

    @classmethod
    def execute(cls, new_sound: NewSound, refit: Latent | None = None) -> io.NodeOutput:
        take = new_sound.take
        if not new_sound.refit:
            return opened(take)
        if refit is None:
            raise StemweaveError("The edit refits the picture. Connect Scene Integration to refit.")
        return opened(refitted(take, latents_of(refit, take.scene)[0]))
