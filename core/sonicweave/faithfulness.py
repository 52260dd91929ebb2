"""The check that every caption made from prose passes: lines are exact, and nothing is added."""

from ..scene.quotations import quoted
from .caption import TURN, Caption, language
from .words import FILLER, stem, words

PLAIN_SUMMARIES = {
    "en": "Plain English speech.",
    "zh": "Plain Mandarin speech.",
    "zh,en": "Plain Mandarin and English speech.",
    "": "Plain speech.",
}
_DESCRIPTIONS = ("summary", "relation", "vocal", "music", "sfx", "ambience", "texture")


def faults(caption: Caption, prose: str) -> dict[str, str]:
    """By field, what the caption says that the prose does not."""
    source = quoted(prose)
    found = {}
    if not _shares_out(source.lines, caption.speech, caption.lyrics):
        found["speech"] = found["lyrics"] = "the quoted words are not exactly as typed"
    if caption.lang != language(caption.words):
        found["lang"] = "it is not the language of the words"
    if caption.speaker_count > len(source.lines):
        found["speaker_count"] = "there are more speakers than lines"
    known = {stem(word) for word in words(source.frame)}
    for field in _DESCRIPTIONS:
        text = getattr(caption, field)
        added = [word for word in words(text) if stem(word) not in known and word not in FILLER]
        if added and not (source.lines and text == PLAIN_SUMMARIES[language(caption.words)]):
            found[field] = f"it adds {', '.join(dict.fromkeys(added))}"
    return found


def _shares_out(lines: tuple[str, ...], speech: str, lyrics: str) -> bool:
    """Whether the two transcripts hold each line once, in order, and nothing else."""
    spoken, sung = (text and text + TURN for text in (speech, lyrics))
    reached = {(0, 0)}
    for turn in (line + TURN for line in lines):
        reached = {(a + len(turn), b) for a, b in reached if spoken.startswith(turn, a)} | {
            (a, b + len(turn)) for a, b in reached if sung.startswith(turn, b)
        }
    return (len(spoken), len(sung)) in reached
