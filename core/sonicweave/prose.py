"""Prose to a structured caption, by rules. It extracts, and never adds."""

import re
from contextlib import suppress

from ..documents import validate
from ..errors import StemweaveError
from ..scene.quotations import MARK, check_closed, quoted
from .caption import HAN, MAX_CHARACTERS, TURN, Caption, language, parse_caption
from .clauses import SENTENCE, Clause, clauses_of, is_another_sound, is_sung
from .faithfulness import PLAIN_SUMMARIES, faults
from .keywords import (
    PEOPLE,
    SOUNDS,
)
from .words import words


def _attribution(line: int, sentence: int, voices: list[Clause]) -> Clause | None:
    """The clause that leads into a line, else the one that follows it, else the last before."""
    before = [clause for clause in voices if clause.lines_before <= line]
    leading = [c for c in before if c.lines_before == line and c.sentence == sentence]
    following = [c for c in voices if c.lines_before == line + 1 and c.sentence == sentence]
    return next(iter([*leading[-1:], *following[:1], *before[-1:]]), None)


def _speaker_count(attributions: list[Clause | None]) -> int:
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
    tags: dict[str, list[Clause]] = {tag: [] for tag in ("", "vocal", *SOUNDS)}
    clauses = [(clause, clause.tag) for clause in clauses_of(source.frame)]
    has_voice = source.lines or any(tag == "vocal" for _, tag in clauses)
    for clause, tag in clauses:
        tags["sfx" if has_voice and not tag and is_another_sound(clause.text) else tag] += [clause]
    del tags[""]
    sentences = enumerate(SENTENCE.split(source.frame))
    sentence_of = [number for number, text in sentences for _ in range(text.count(MARK))]
    speakers = [_attribution(line, at, tags["vocal"]) for line, at in enumerate(sentence_of)]
    sung = [bool(clause and is_sung(clause.text)) for clause in speakers]
    tags["relation"] = [c for c in tags["vocal"] if len(PEOPLE.found(c.text)) > 1]

    fields = {tag: "; ".join(dict.fromkeys(c.text for c in found)) for tag, found in tags.items()}
    for field, wanted in [("speech", False), ("lyrics", True)]:
        turns = zip(source.lines, sung, strict=True)
        fields[field] = TURN.join(line for line, sings in turns if sings == wanted)
    fields["summary"] = _summary(source.frame)
    if source.lines and not words(source.frame):
        fields["summary"] = PLAIN_SUMMARIES[language(fields["speech"])]
    if fields["vocal"] and not (source.lines or fields["sfx"]):  # a voice with no transcript
        talk = "mixed" if fields["music"] else "speech"
        fields["type"] = "singing" if is_sung(fields["vocal"]) else talk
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
    clauses = [(clause.text, tag) for clause in clauses_of(source.frame) if (tag := clause.tag)]
    voices = [text for text, tag in clauses if tag == "vocal"]
    if voices or source.lines:
        return "lyrics" if voices and all(map(is_sung, voices)) else "speech"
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
