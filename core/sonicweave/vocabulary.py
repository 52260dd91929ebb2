"""The built-in text encoder's tokens, and the words that it lacks. This needs no torch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..documents import faults_in
from ..errors import StemweaveError
from ..scene.scene import Scene
from .caption import Caption
from .cue_captions import window_captions
from .keywords import MANNER, PEOPLE
from .words import FILLER, NEGATED, stem, words

Vocabulary = frozenset[str]  # of tokens' keys

END = '"."'  # closes a transcript, so that its place is the length of the whole
# A natural pace, in frames of 46 ms: about 18 letters or spaces a second.
_PER_LETTER = 1.18
_LETTERS_PER_CHINESE_CHARACTER = 3
_RELEASE = 3.0
_SILENCE = "no sound"
_CONTRACTIONS = {
    r"^(can't|cannot)$": "can not",
    r"^won't$": "will not",
    r"^let's$": "let us",
    r"n't$": " not",
    r"'m$": " am",
    r"'re$": " are",
    r"'ll$": " will",
    r"'ve$": " have",
    r"^(it|he|she|that|there|here|what|where|who|how)'s$": r"\1 is",
}


@dataclass(frozen=True)
class Token:
    key: str  # a spoken word in quotes, or the stem of a describing one
    typed: str
    frames: float = 0


def tokens(caption: Caption, known: Vocabulary | None = None) -> list[Token]:
    """A contraction that is not `known` is spelt out."""
    prose = [caption.summary, caption.relation, caption.vocal, caption.music, caption.sfx]
    text = "; ".join([*prose, caption.ambience, caption.texture])
    # As a set of words, "no thunder" would ask for thunder.
    described = words(
        NEGATED.sub(lambda absent: _SILENCE if _SILENCE in absent[0].lower() else "", text)
    )
    stems = {stem(word): word for word in reversed(described) if word not in FILLER}
    found = [Token(f"<{caption.type}>", "")] if caption.type else []
    found += [Token(key, stems[key]) for key in sorted(stems)]
    said = [part for word in words(caption.words) for part in _spelt_out(word, known)]
    for word in said:
        letters = len(word) if word < "\u3400" else _LETTERS_PER_CHINESE_CHARACTER
        found.append(Token(f'"{word}"', word, (letters + 1) * _PER_LETTER))
    return [*found, Token(END, "", _RELEASE)] if said else found


def _spelt_out(word: str, known: Vocabulary | None) -> list[str]:
    if known is not None and f'"{word}"' not in known:
        for contraction, whole in _CONTRACTIONS.items():
            word = re.sub(contraction, whole, word)
    return word.split()


def _unknown(caption: Caption, known: Vocabulary, spoken: bool) -> str:
    typed = (t for t in tokens(caption, known) if t.typed and bool(t.frames) == spoken)
    return ", ".join(dict.fromkeys(token.typed for token in typed if token.key not in known))


def check_caption(caption: Caption, known: Vocabulary) -> None:
    # Without one of its words, a line may say the opposite.
    if unsaid := _unknown(caption, known, spoken=True):
        raise StemweaveError(f"this model cannot say: {unsaid}. Change the line.")
    understood = {token.key for token in tokens(caption, known) if token.typed} & known
    unknown = _unknown(caption, known, spoken=False)
    if unknown and understood <= MANNER.stems | PEOPLE.stems:
        raise StemweaveError(f"this model knows no sound among: {unknown}. Describe another.")


def notices(caption: Caption, known: Vocabulary) -> list[str]:
    unknown = _unknown(caption, known, spoken=False)
    note = f"This model does not know some of the description, and leaves out: {unknown}."
    return [note] if unknown else []


def scene_faults(scene: Scene, known: Vocabulary) -> Iterator[str]:
    """Each source is judged by its own prompt, without the words that the scene adds to all."""
    for source in (source for source in scene.sources if not source.recording):
        try:
            with faults_in(f"source {source.name!r}"):
                for caption in window_captions(source):
                    check_caption(caption, known)
        except StemweaveError as error:
            yield str(error)
