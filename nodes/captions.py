"""Nodes that write structured captions and encode them."""

from functools import partial
from typing import Any

from comfy_api.latest import io

from ..core.documents import validate
from ..core.sonicweave.caption import Caption
from ..core.sonicweave.instruction import by_language_model
from ..core.sonicweave.prose import to_caption, transcript
from ..core.sonicweave.vocabulary import check_caption
from .host.notices import notices
from .host.sound.model import START
from .host.sound.text import answer, built_in_words, dropped, encode_caption
from .host.values import with_options
from .sockets import schema, verdict, widgets


def _text_input(name: str, tooltip: str) -> io.Input:
    return io.String.Input(name, multiline=True, dynamic_prompts=False, tooltip=tooltip)


class StructuredCaption(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Structured Caption",
            "captions",
            "Writes a caption from a field for each tag. Empty fields are left out.",
            inputs=widgets(Caption),
            outputs=[io.String.Output(display_name="caption")],
        )

    @classmethod
    def execute(cls, **fields: Any) -> io.NodeOutput:
        return io.NodeOutput(str(validate(Caption, fields).completed()))


class ProseToCaption(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Prose To Caption",
            "captions",
            "Sorts English or Mandarin prose into a structured caption. Quoted words stay as "
            "typed, and nothing is added.",
            inputs=[
                _text_input("prose", "What is heard. Put spoken or sung words in quotes."),
                io.Boolean.Input(
                    "is_transcript", default=False, tooltip="All of the text is spoken words."
                ),
                io.Clip.Input(
                    "language_model",
                    optional=True,
                    tooltip="One that Generate Text accepts. Without it, rules do the sorting.",
                ),
            ],
            outputs=[io.String.Output(display_name="caption")],
        )

    @classmethod
    def execute(
        cls, prose: str, is_transcript: bool = False, language_model: Any = None
    ) -> io.NodeOutput:
        notes: list[str] = []
        if is_transcript:
            caption = transcript(prose)
        elif language_model is None:
            caption = to_caption(prose)
        else:
            caption, notes = by_language_model(prose, partial(answer, language_model))
        return io.NodeOutput(str(caption), ui=notices(notes))


class CaptionEncode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Caption Encode",
            "captions",
            "Encodes a caption for a SonicWeave model. Prose is first sorted by the rules.",
            inputs=[
                io.Clip.Input(
                    "clip", tooltip="The loader's own, or the one that the model was trained with."
                ),
                _text_input("caption", "A structured caption, or prose with its words in quotes."),
                io.Float.Input(
                    "start",
                    default=0.0,
                    min=0.0,
                    max=86_400.0,
                    step=0.1,
                    tooltip="How many seconds into an imagined recording the clip starts.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(display_name="positive"),
                io.Conditioning.Output(display_name="negative", tooltip="No caption at all."),
            ],
        )

    @classmethod
    def validate_inputs(cls, caption: str | None) -> bool | str:
        return verdict(lambda: to_caption(caption or ""))

    @classmethod
    def execute(cls, clip: Any, caption: str, start: float = 0.0) -> io.NodeOutput:
        structured = to_caption(caption)
        if words := built_in_words(clip):
            check_caption(structured, words.vocabulary)
        encoded, notes = encode_caption(clip, structured)
        positive = with_options(encoded, {START: start})
        return io.NodeOutput(positive, dropped(positive), ui=notices(notes))
