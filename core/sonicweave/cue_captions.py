"""A source's caption, as one clip and for each of its windows. It needs no torch."""

from ..scene.lines import has_own_lines, spoken_prompt, window_lines
from ..scene.prompts import joined
from ..scene.scene import Source
from .caption import TURN, Caption, parse_caption
from .prose import to_caption


def whole_caption(source: Source, shared: str = "") -> Caption:
    """`shared` is what the scene adds to every source's prompt."""
    is_tagged = parse_caption(source.prompt) is not None
    caption = to_caption(joined(source.prompt if is_tagged else spoken_prompt(source), shared))
    if has_own_lines(source):
        return _saying(caption, TURN.join(filter(None, window_lines(source))))
    return caption


def window_captions(source: Source, shared: str = "") -> list[Caption]:
    """One for each window, or without any, for the whole scene."""
    whole = whole_caption(source, shared)
    # A tagged prompt has its lines in its tags.
    lines = window_lines(source) if has_own_lines(source) else whole.words.split(TURN)
    if len(lines) != len(source.windows) or (whole.speech and whole.lyrics):
        return [whole] * max(len(source.windows), 1)
    return [_saying(whole, line) for line in lines]


def _saying(caption: Caption, words: str) -> Caption:
    if words == caption.words:
        return caption
    field = "lyrics" if caption.lyrics else "speech"
    return Caption.model_validate(caption.model_dump() | {field: words}).completed()
