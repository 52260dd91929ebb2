"""What a source says. Prompts, captions, buses and the editor all read it here.

A line is quoted in the source's prompt, or is one of its `window_texts`, or both. A window's text
in square brackets is a label, as in subtitles, and is not said.
"""

import re
from collections.abc import Iterator

from ..errors import Fault, StemweaveError
from .quotations import MARK, on_one_line, quoted
from .scene import Scene, Source

TURN = " / "  # between the lines of one window


def window_lines(source: Source) -> tuple[str, ...]:
    """For each window, its words. The prompt's lines are dealt out, if there is one for each."""
    in_prompt, own = quoted(source.prompt).lines, _own_lines(source)
    if any(own) and not _only_in_prompt(source):
        return own
    if len(in_prompt) == len(source.windows):
        return in_prompt
    return (TURN.join(in_prompt),) * len(source.windows)


def spoken_prompt(source: Source) -> str:
    """The prompt with every line in it. It stays as typed if it has them all."""
    if not _only_in_windows(source):
        return source.prompt
    lines = " ".join(f'"{line}"' for line in window_lines(source) if line)
    return f"{without_lines(source.prompt).rstrip('.,:。，： ')}: {lines}"


def without_lines(prompt: str) -> str:
    """Nor the words that only joined them."""
    frame = re.sub(rf"{MARK}(?:[\s,]|\band\b|\bthen\b)*(?={MARK})", "", quoted(prompt).frame)
    return " ".join(frame.replace(MARK, " ").split())


def line_faults(scene: Scene) -> Iterator[Fault]:
    """Where the prompt and the windows each have a line that the other lacks, one would be lost."""
    for index, source in enumerate(scene.sources):
        if (in_windows := _only_in_windows(source)) and (in_prompt := _only_in_prompt(source)):
            yield Fault(
                ("sources", index, "prompt"),
                f"it says {in_prompt[0]!r}, but window_texts says {in_windows[0]!r}. Keep the "
                "lines in one of the two.",
            )


def check_lines(scene: Scene) -> None:
    for (_, index, field), message in line_faults(scene):
        raise StemweaveError(f"source {scene.names[int(index)]!r}, {field}: {message}")


def as_label_unless_in(prompt: str, text: str) -> str:
    return f"[{text}]" if text.strip() and _bare(text) not in _bare(prompt) else text


def unlabelled(text: str) -> str:
    label = re.fullmatch(r"\[([^\[\]]*)\]", text.strip())
    return label[1] if label else text


def has_own_lines(source: Source) -> bool:
    return any(_own_lines(source))


def _own_lines(source: Source) -> tuple[str, ...]:
    """A window's text is said whole, unless it ends in a quotation as a prompt would."""
    said = (text if unlabelled(text) == text else "" for text in source.window_texts)
    texts = ((text, quoted(text)) for text in said)
    return tuple(
        TURN.join(read.lines) if read.frame.rstrip(". ").endswith(MARK) else on_one_line(text)
        for text, read in texts
    )


def _bare(text: str) -> str:
    """Its words between spaces, so that one text can be sought in another."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())
    return " ".join(["", *words, ""])


def _only_in_prompt(source: Source) -> list[str]:
    said = _bare(" ".join(_own_lines(source)))
    return [line for line in quoted(source.prompt).lines if _bare(line) not in said]


def _only_in_windows(source: Source) -> list[str]:
    prompt = _bare(source.prompt)
    return [line for line in _own_lines(source) if line and _bare(line) not in prompt]
