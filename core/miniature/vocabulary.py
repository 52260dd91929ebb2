"""The video starter's English. A prompt is read as clauses, each a set of concepts."""

import re
from dataclasses import dataclass

from ..sonicweave.words import FILLER, NEGATED, stem, words

COLOURS = ("red", "green", "blue", "yellow")
PLACES = ("left", "middle", "right", "top", "bottom")
SOUNDS = ("bell", "siren", "alarm", "piano", "engine", "knock", "rain")

# Each concept, and the other words for it.
_CONCEPTS = dict.fromkeys((*COLOURS, *PLACES, *SOUNDS), "") | {
    "lantern": "lamp",
    "middle": "centre center",
    "top": "high upper",
    "bottom": "low lower",
    "bell": "chime",
    "alarm": "beep buzzer",
    "piano": "music tune",
    "engine": "motor",
    "rain": "rainfall downpour drizzle raindrops",
    "offscreen": "unseen",
    "steady": "steadily continuous continuously constant constantly throughout",
    "loud": "loudly heavy strong",
    "soft": "softly gentle gently faint distant quiet quietly",
    "silence": "silent",
    "still": "motionless",
    "black": "",
}
# True of every clip, or said of a sound that the clause also names.
_IDLE_WORDS = """
    night dark darkness dusk evening sky air paper picture scene shot side corner visible entities
    glow light lit shine drift float hang slow slowly sound noise hear make made give emit like when
    each one two three they them their which up background outside close nearby melody note
    ring toll strike struck wail play run idle rev hum fall pour patter
"""
_PHRASES = {
    r"lasts? from the first frame to the last|all the time": "steady",
    r"no sounds?( of any kind)?": "silence",
    r"(in which )?nothing moves": ", still",
    r"off[ -]screen": "offscreen",
    r"again and again|low quality": "",
}
_CLAUSE_END = re.compile(r"[,.;:!?\n]|\b(?:and|while|but|then)\b")

_MEANINGS = {
    stem(word): concept
    for concept, others in _CONCEPTS.items()
    for word in (concept, *others.split())
}
_IDLE = frozenset(stem(word) for word in (*FILLER, *_IDLE_WORDS.split()))

Clause = frozenset[str]


@dataclass(frozen=True)
class ParsedPrompt:
    clauses: tuple[Clause, ...]  # distinct, in order
    unknown: tuple[str, ...]  # words that the clauses leave out

    @property
    def concepts(self) -> frozenset[str]:
        return frozenset().union(*self.clauses)


def parse(text: str) -> ParsedPrompt:
    text = text.lower()
    for phrase, meaning in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", meaning, text)
    clauses: list[set[str]] = []
    unknown = []
    for part in _CLAUSE_END.split(NEGATED.sub("", text)):
        clauses.append(set())
        for word in words(part):
            if concept := _MEANINGS.get(stem(word)):
                if _is_second_of_its_kind(concept, clauses[-1]):
                    clauses.append(set())
                clauses[-1].add(concept)
            elif stem(word) not in _IDLE:
                unknown.append(word)
    distinct = dict.fromkeys(_completed(clause) for clause in clauses if clause)
    return ParsedPrompt(tuple(distinct), tuple(dict.fromkeys(unknown)))


def _is_second_of_its_kind(concept: str, clause: set[str]) -> bool:
    """A clause is about one lantern and one sound at most."""
    return any(concept in kind and clause & (set(kind) - {concept}) for kind in (COLOURS, SOUNDS))


def _completed(clause: set[str]) -> Clause:
    """Only a lantern has a colour."""
    return frozenset(clause | {"lantern"} if clause & set(COLOURS) else clause)
