"""Which submix a source belongs to."""

from typing import Literal

from ..scene.lines import spoken_prompt
from ..scene.scene import Source
from ..sonicweave.prose import chief_sound

Bus = Literal["dialogue", "music", "effects"]

SUBMIXES: dict[str, tuple[Bus, ...]] = {
    "dialogue": ("dialogue",),
    "music": ("music",),
    "effects": ("effects",),
    "music_and_effects": ("music", "effects"),
}
_BY_TAG: dict[str, Bus] = {"speech": "dialogue", "lyrics": "music", "music": "music"}


def bus_of(source: Source) -> Bus:
    """By the words of its kind, or without one by its prompt, sorted as a caption's are."""
    text = source.kind.replace("_", " ") or spoken_prompt(source)
    return _BY_TAG.get(chief_sound(text), "effects")
