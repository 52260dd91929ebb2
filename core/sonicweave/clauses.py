"""Prose cut into clauses, each with the caption's tag that it belongs under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..scene.quotations import MARK, without_titles
from .keywords import (
    MANNER,
    PEOPLE,
    PERHAPS_MUSIC,
    SINGERS,
    SINGING,
    SOUNDS,
    SPEAKING,
    SPEAKING_OF_PEOPLE,
)
from .words import FILLER, NEGATED, words

SENTENCE = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?;](?!\d)|[。！？；\n]")
_BREAK = re.compile(
    rf"(?:,(?!\d)|[，:：—{MARK}]|\b(?:while|then|but|meanwhile)\b|同时|然后|接着)", re.I
)
# These part two sounds, but also stand inside the description of one.
_JOINT = re.compile(
    r"(\s(?:and|with|over|as|amid|against|beside|near|under|in|on|at|by|to)\s|伴随着?|伴着|和|、)",
    re.I,
)
_ADJECTIVES = re.compile(r"\s*(?:an?|the) \w+(?:, \w+)*", re.I)
_LEADING = re.compile(r"^(?:(?:and|with|as|over)\s+|背景[是有]|伴随着?|伴着)", re.I)
_MEANWHILE = {
    "as",
    "over",
    "amid",
    "against",
    "and",
}  # the joints that may bring in any other sound
_PLACE = re.compile(r"\s*(?:in|at|on|inside|outside|from|to|into|through|by|with)\b|在", re.I)
_REACH = 200  # characters of a clause that are looked back over, so that time stays linear


@dataclass(frozen=True)
class Clause:
    text: str
    sentence: int
    lines_before: int
    opens_line: bool  # the next line follows at once

    @property
    def tag(self) -> str:
        """Whoever opens a line is its speaker, unless that is plainly some other sound."""
        tag = _tag(self.text)
        return "vocal" if self.opens_line and (not tag or PEOPLE.found(self.text)) else tag


def _tag(text: str) -> str:
    text = NEGATED.sub(" ", without_titles(text))
    sound = next((tag for tag, keywords in SOUNDS.items() if keywords.found(text)), "")
    person = PEOPLE.found(text) or SINGERS.found(text)
    sound = sound or ("music" if PERHAPS_MUSIC.found(text) else "")
    voiced = SPEAKING.found(text) or is_sung(text) or (person and SPEAKING_OF_PEOPLE.found(text))
    # "Birds sing" is ambience, and "a girl sings a song" is not music.
    return "vocal" if voiced and (person or sound in ("", "texture")) else sound


def is_sung(text: str) -> bool:
    return bool(SINGING.found(text) or (SINGERS.found(text) and not SPEAKING.found(text)))


def is_another_sound(text: str) -> bool:
    """Beside a voice, any clause is one, unless it is of the speaker, the manner or the place."""
    text = NEGATED.sub(" ", text)
    named = [word for word in words(text) if word not in FILLER and not word.endswith("ly")]
    is_adjective = len(named) == 1 and not named[0].endswith(("ing", "s"))
    of_the_voice = PEOPLE.found(text) or MANNER.found(text) or _PLACE.match(text)
    return bool(named) and not (is_adjective or of_the_voice or _tag(text))


def _broken(stretch: str) -> Iterator[str]:
    """At commas and the like, but not inside "a tired, old man"."""
    *parts, last = _BREAK.split(stretch)
    held = ""
    for part in parts:
        held += part
        is_adjectives = len(held) < _REACH and _ADJECTIVES.fullmatch(held)
        if is_adjectives and not (_tag(held) or PEOPLE.found(held)):
            held += ","
        else:
            yield held
            held = ""
    yield held + last


def _parted(clause: str) -> Iterator[str]:
    current, *rest = _JOINT.split(clause)
    for joint, piece in zip(rest[::2], rest[1::2], strict=True):
        sides = current[-_REACH:], piece
        before, after = map(_tag, sides)
        if joint.strip().lower() in _MEANWHILE and "vocal" in (before, after):
            before, after = (_tag(x) or ("sfx" if is_another_sound(x) else "") for x in sides)
        if after and before not in ("", after):
            yield current
            current = piece
        else:
            current += joint + piece
    yield current


def clauses_of(frame: str) -> Iterator[Clause]:
    lines = 0
    for number, sentence in enumerate(SENTENCE.split(frame)):
        stretches = sentence.split(MARK)
        for index, stretch in enumerate(stretches):
            pieces = (piece for part in _broken(stretch) for piece in _parted(part))
            texts = [text for piece in pieces if words(text := _LEADING.sub("", piece.strip()))]
            for place, text in enumerate(texts, start=1):
                last = place == len(texts) and index < len(stretches) - 1
                yield Clause(text, number, lines + index, last)
        lines += len(stretches) - 1
