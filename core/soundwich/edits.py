"""What an edit, in the authors' format, does to a scene. Sources that it does not name are kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..documents import Record, faults_in, validate
from ..errors import StemweaveError
from ..scene.lines import unlabelled
from ..scene.prompts import exclusions
from ..scene.scene import Scene, Source
from ..scene.values import Name, Seconds, Seed, Text
from .retime import Retimed, retime


class WindowChange(Record):
    start: Seconds | None = None
    end: Seconds | None = None
    text: str | None = None


class Replacement(Record):
    positive: Text | None = None
    negative: str | None = None
    seed: Seed | None = None
    windows: tuple[WindowChange, ...] | None = None


class StemEdit(Record):
    retime: tuple[Seconds | None, ...] = ()
    replace: Replacement | None = None


class Edit(Record):
    id: Name = "edit"
    seed: Seed | None = None
    stems: dict[Name, StemEdit]


@dataclass(frozen=True)
class Edited:
    retakes: Mapping[str, Scene]  # for each replaced source, a scene that forms it alone
    moves: Mapping[str, Retimed]  # for each edited source
    scene: Scene  # refines the picture around the edited audio


def apply_edit(scene: Scene, edit: Edit) -> Edited:
    """Replacements first, then retimes."""
    sources = {source.name: source for source in scene.sources}
    replaced, moves = {}, {}
    clip = scene.clip.padded()
    for name, change in edit.stems.items():
        with faults_in("stems"):
            source = scene.source(name)
        with faults_in(f"source {name!r}"):
            if change.replace:
                source = replaced[name] = _replace(source, change.replace)
            moved = retime(
                source.windows, change.retime, clip.frames, float(clip.fps), clip.audio_tokens
            )
        texts = [source.window_texts[n] for n in moved.origins] if source.window_texts else []
        prompt = source.prompt
        for text in texts:
            prompt = _saying(prompt, unlabelled(text))
        sources[name] = _changed(source, prompt=prompt, windows=moved.windows, window_texts=texts)
        moves[name] = moved

    edited = _with(scene, list(sources.values()), edit.seed)
    retakes = {}
    for name, source in replaced.items():
        alone = _changed(source, exclude=exclusions(edited, source))
        retakes[name] = _with(scene, [alone], (edit.stems[name].replace or Replacement()).seed)
    return Edited(retakes, moves, edited)


def _replace(source: Source, replacement: Replacement) -> Source:
    prompt = replacement.positive or source.prompt
    windows = list(source.windows)
    texts = list(source.window_texts or [""] * len(windows))
    if replacement.windows is not None and len(replacement.windows) != len(windows):
        raise StemweaveError(f"replace.windows needs {len(windows)} entries, one for each window")
    for index, change in enumerate(replacement.windows or ()):
        given = change.given()
        windows[index] = given.get("start", windows[index][0]), given.get("end", windows[index][1])
        if change.text:
            if texts[index]:
                prompt = prompt.replace(unlabelled(texts[index]), change.text)
            prompt = _saying(prompt, change.text)
        texts[index] = given.get("text", texts[index])
    exclude = source.exclude if replacement.negative is None else replacement.negative
    changes = {"prompt": prompt, "exclude": exclude, "windows": windows, "window_texts": texts}
    return _changed(source, **changes, recording=None)


def _saying(prompt: str, text: str) -> str:
    return prompt if text.lower() in prompt.lower() else f"{prompt.rstrip(' .')}. {text}"


def _changed(source: Source, **changes: Any) -> Source:
    return validate(Source, source.model_dump() | changes)


def _with(scene: Scene, sources: list[Source], seed: int | None) -> Scene:
    """An edit runs without the scene lane, and always suppresses."""
    method = scene.method.model_dump() | {"scene_lane": "off", "integration_suppression": True}
    method["integration"] = {"audio_cfg": 1}
    changes = {"sources": sources, "seed": scene.seed if seed is None else seed, "method": method}
    return validate(Scene, scene.model_dump() | changes)
