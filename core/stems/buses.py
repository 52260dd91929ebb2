"""Which submix a source belongs to."""

import re
from typing import Literal

from ..scene.recipes import QUOTED
from ..scene.scene import Source

Bus = Literal["dialogue", "music", "effects"]

SUBMIXES: dict[str, tuple[Bus, ...]] = {
    "dialogue": ("dialogue",),
    "music": ("music",),
    "effects": ("effects",),
    "music_and_effects": ("music", "effects"),
}
_SPOKEN = re.compile(
    r"\b(speech|dialog(ue)?|voice(over)?|narrat\w+|(say|speak|talk|answer|ask)(s|ing)?)\b"
)
_MUSICAL = re.compile(
    r"\b(music(al)?|songs?|melody|tune|choir|band|orchestra|piano|violin|cello|guitar|flute|drums)\b"
)
_SUNG = re.compile(r"\bsing(s|ing|er)?\b")


def bus_of(source: Source) -> Bus:
    """By the words of its kind. Without a kind, by its prompt, where a quoted line is spoken."""
    text, lines = QUOTED.subn(" ", source.kind.replace("_", " ") or source.prompt.lower())
    if _SUNG.search(text) and "bird" not in text:
        return "music"
    if lines or _SPOKEN.search(text):
        return "dialogue"
    return "music" if _MUSICAL.search(text) else "effects"
