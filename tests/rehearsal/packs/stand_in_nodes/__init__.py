"""Nodes that take the place of the text encoder and the tracker. Only a rehearsal loads them."""

import zlib

import torch
from comfy_api.latest import ComfyExtension, io


class TextEncoder:
    """Gives noise seeded by the prompt, shaped like Gemma's output for the tiny transformer."""

    def __init__(self, width=96):
        self.width = width

    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, text):
        generator = torch.Generator().manual_seed(zlib.crc32(text.encode()))
        states = torch.randn(1, len(text.split()) + 1, self.width, generator=generator)
        return [[states, {"unprocessed_ltxav_embeds": True}]]


class StandInTextEncoder(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema(node_id="StandInTextEncoder", outputs=[io.Clip.Output()])

    @classmethod
    def execute(cls):
        return io.NodeOutput(TextEncoder())


class StandInTrack(io.ComfyNode):
    """An ellipse that drifts down its own column of the picture."""

    @classmethod
    def define_schema(cls):
        return io.Schema(
            node_id="StandInTrack",
            inputs=[io.Custom("STEMWEAVE_SCENE").Input("scene"), io.Int.Input("source")],
            outputs=[io.Mask.Output()],
        )

    @classmethod
    def execute(cls, scene, source):
        clip, columns = scene.clip, len(scene.sources)
        across = torch.linspace(0, 1, clip.width) - (source + 0.5) / columns
        down = torch.linspace(0, 1, clip.height) - torch.linspace(0.4, 0.6, clip.frames)[:, None]
        distance = (across / max(0.6 / columns, 0.1)) ** 2 + (down[..., None] / 0.35) ** 2
        return io.NodeOutput((distance < 1).float())


class StandIns(ComfyExtension):
    async def get_node_list(self):
        return [StandInTextEncoder, StandInTrack]


async def comfy_entrypoint():
    return StandIns()
