"""The node that loads the video starter."""

from comfy_api.latest import io

from ..core.miniature.checkpoint import load_codecs
from ..starter import VIDEO_WEIGHTS
from .host import folders, miniature
from .sockets import schema

FLOAT, INT8 = "float", "int8 convrot"


class VideoStarterLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Video Starter Loader",
            "sampling",
            "Loads a miniature LTX that draws lanterns, in place of all six LTX-2.5 loaders.",
            inputs=[
                io.Combo.Input(
                    "weights",
                    options=[FLOAT, INT8],
                    tooltip="INT8 convrot is the form in which LTX-2.5 is released.",
                )
            ],
            outputs=[
                io.Model.Output(tooltip="For both stages."),
                io.Clip.Output(),
                io.Vae.Output("vae", display_name="vae"),
                io.Vae.Output("audio_vae", display_name="audio_vae"),
                io.LatentUpscaleModel.Output(display_name="upscale_model"),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: str) -> str:
        return folders.stamp(VIDEO_WEIGHTS)

    @classmethod
    def execute(cls, weights: str = FLOAT) -> io.NodeOutput:
        picture, sound = load_codecs(VIDEO_WEIGHTS)
        return io.NodeOutput(
            miniature.load_transformer(str(VIDEO_WEIGHTS), {"int8": weights == INT8}),
            miniature.clause_clip(),
            miniature.PictureVAE(picture),
            miniature.SoundVAE(sound),
            miniature.upscaler(picture),
        )
