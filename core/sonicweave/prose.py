"""Prose to a structured caption, by rules. It extracts, and never adds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..documents import validate
from ..errors import StemweaveError
from ..scene.quotations import MARK, check_closed, quoted, without_titles
from .caption import HAN, MAX_CHARACTERS, TURN, Caption, language, parse_caption
from .faithfulness import PLAIN_SUMMARIES, faults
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

_SENTENCE = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?;](?!\d)|[。！？；\n]")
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
class _Clause:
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
    voiced = SPEAKING.found(text) or _is_sung(text) or (person and SPEAKING_OF_PEOPLE.found(text))
    # "Birds sing" is ambience, and "a girl sings a song" is not music.
    return "vocal" if voiced and (person or sound in ("", "texture")) else sound


def _is_sung(text: str) -> bool:
    return bool(SINGING.found(text) or (SINGERS.found(text) and not SPEAKING.found(text)))


def _is_another_sound(text: str) -> bool:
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
            before, after = (_tag(x) or ("sfx" if _is_another_sound(x) else "") for x in sides)
        if after and before not in ("", after):
            yield current
            current = piece
        else:
            current += joint + piece
    yield current


def _clauses(frame: str) -> Iterator[_Clause]:
    lines = 0
    for number, sentence in enumerate(_SENTENCE.split(frame)):
        stretches = sentence.split(MARK)
        for index, stretch in enumerate(stretches):
            pieces = (piece for part in _broken(stretch) for piece in _parted(part))
            texts = [text for piece in pieces if words(text := _LEADING.sub("", piece.strip()))]
            for place, text in enumerate(texts, start=1):
                last = place == len(texts) and index < len(stretches) - 1
                yield _Clause(text, number, lines + index, last)
        lines += len(stretches) - 1


def _attribution(line: int, sentence: int, voices: list[_Clause]) -> _Clause | None:
    """The clause that leads into a line, else the one that follows it, else the last before."""
    before = [clause for clause in voices if clause.lines_before <= line]
    leading = [c for c in before if c.lines_before == line and c.sentence == sentence]
    following = [c for c in voices if c.lines_before == line + 1 and c.sentence == sentence]
    return next(iter([*leading[-1:], *following[:1], *before[-1:]]), None)


def _speaker_count(attributions: list[_Clause | None]) -> int:
    """0 where the prose leaves it open."""
    clauses = list(dict.fromkeys(attributions))
    people = [clause and next(iter(PEOPLE.found(clause.text)), None) for clause in clauses]
    plural = any(c and re.search(r"\b(two|three|both|several)\b|们|两", c.text) for c in clauses)
    return len(people) if all(people) and len(set(people)) == len(people) and not plural else 0


def _summary(frame: str) -> str:
    """The prose without its lines, and without the punctuation that held them."""
    if MARK not in frame:
        return frame
    text = re.sub(rf"[\s,:，：]*{MARK}(?=\s+[A-Z])", ". ", frame)
    text = re.sub(rf"(?<=[{HAN}])[\s,:，：]*{MARK}(?=[{HAN}])", "，", text)
    text = re.sub(r"\s+(?=[,.;，。；])", "", re.sub(rf"[\s,:，：]*{MARK}", " ", text))
    text = re.sub(r"(?<=[.。])[.。]", "", text).lstrip(" ,.，。").rstrip(" ,，")
    return text + ("。" if re.search(f"[{HAN}]$", text) else "." if text[-1:].isalnum() else "")


def by_rules(prose: str) -> Caption:
    check_closed(prose)
    source = quoted(prose)
    tags: dict[str, list[_Clause]] = {tag: [] for tag in ("", "vocal", *SOUNDS)}
    clauses = [(clause, clause.tag) for clause in _clauses(source.frame)]
    has_voice = source.lines or any(tag == "vocal" for _, tag in clauses)
    for clause, tag in clauses:
        tags["sfx" if has_voice and not tag and _is_another_sound(clause.text) else tag] += [clause]
    del tags[""]
    sentences = enumerate(_SENTENCE.split(source.frame))
    sentence_of = [number for number, text in sentences for _ in range(text.count(MARK))]
    speakers = [_attribution(line, at, tags["vocal"]) for line, at in enumerate(sentence_of)]
    sung = [bool(clause and _is_sung(clause.text)) for clause in speakers]
    tags["relation"] = [c for c in tags["vocal"] if len(PEOPLE.found(c.text)) > 1]

    fields = {tag: "; ".join(dict.fromkeys(c.text for c in found)) for tag, found in tags.items()}
    for field, wanted in [("speech", False), ("lyrics", True)]:
        turns = zip(source.lines, sung, strict=True)
        fields[field] = TURN.join(line for line, is_sung in turns if is_sung == wanted)
    fields["summary"] = _summary(source.frame)
    if source.lines and not words(source.frame):
        fields["summary"] = PLAIN_SUMMARIES[language(fields["speech"])]
    if fields["vocal"] and not (source.lines or fields["sfx"]):  # a voice with no transcript
        talk = "mixed" if fields["music"] else "speech"
        fields["type"] = "singing" if _is_sung(fields["vocal"]) else talk
    caption = validate(Caption, {**fields, "speaker_count": _speaker_count(speakers)}).completed()
    return checked(caption, prose)


def chief_sound(text: str) -> str:
    """The tag of a caption that says what a source chiefly is. Any text has one, or "".

    That is `speech` if it has any, or else its first sound, and `lyrics` for a voice that sings.
    """
    with suppress(StemweaveError):
        if tagged := parse_caption(text):
            return next((tag for tag in ("speech", "lyrics", *SOUNDS) if getattr(tagged, tag)), "")
    source = quoted(text[:MAX_CHARACTERS])
    clauses = [(clause.text, tag) for clause in _clauses(source.frame) if (tag := clause.tag)]
    voices = [text for text, tag in clauses if tag == "vocal"]
    if voices or source.lines:
        return "lyrics" if voices and all(map(_is_sung, voices)) else "speech"
    return next((tag for _, tag in clauses), "")


def checked(caption: Caption, prose: str) -> Caption:
    if found := faults(caption, prose):
        listed = "; ".join(f"{field}: {fault}" for field, fault in found.items())
        raise StemweaveError(f"the caption strays from the prose ({listed}). Write it with tags.")
    return caption


def to_caption(text: str) -> Caption:
    """Tagged text passes through, and prose is converted."""
    return parse_caption(text) or by_rules(text.removeprefix("\ufeff"))


def transcript(text: str) -> Caption:
    """The caption of words with no description."""
    if not text.strip():
        return Caption()
    return validate(
        Caption, {"summary": PLAIN_SUMMARIES[language(text)], "speech": text}
    ).completed()
