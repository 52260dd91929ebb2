"""What the video starter was trained on. A scene that asks for anything else is refused."""

from collections.abc import Iterator
from dataclasses import replace

from ..errors import StemweaveError
from ..scene.clip import Clip, working_size
from ..scene.lines import spoken_prompt
from ..scene.prompts import picture_prompt, recipe_of
from ..scene.scene import Scene, Source
from .vocabulary import COLOURS, PLACES, SOUNDS, parse

WIDTH, HEIGHT = 256, 128
FRAMES = (41, 137)  # the fewest and the most
FPS = (23, 30)
MAX_LANTERNS = 3

_ITS_WORLD = (
    f"It draws {', '.join(COLOURS[:-1])} and {COLOURS[-1]} lanterns, and its sounds are "
    f"{', '.join(SOUNDS)}."
)


def check_prompt(text: str) -> None:
    if faults := list(_word_faults(text)):
        raise StemweaveError("\n".join([*faults, _ITS_WORLD]))


def check_scene(scene: Scene) -> None:
    if faults := list(scene_faults(scene)):
        raise StemweaveError("\n".join(faults))


def scene_faults(scene: Scene) -> Iterator[str]:
    """Negative prompts may hold any word, since the model cannot make what it does not know."""
    clip = scene.clip
    if scene.picture.clip:  # it sees a clip at its own height
        width, height = working_size(clip.width / clip.height, HEIGHT)
        clip = replace(clip, width=width, height=height)
    yield from _size_faults(clip)
    if faults := list(_prompt_faults(scene)):
        yield from (*faults, _ITS_WORLD)


def _size_faults(clip: Clip) -> Iterator[str]:
    canvas = clip.padded()
    if (canvas.width, canvas.height) != (WIDTH, HEIGHT):
        yield (
            f"picture: the video starter cannot draw {clip.width}×{clip.height}. "
            f"Set width: {WIDTH} and height: {HEIGHT}."
        )
    if not FPS[0] <= clip.fps <= FPS[1]:
        yield f"picture.fps: the video starter runs at 24 to 30, not {float(clip.fps):g}."
    elif not FRAMES[0] <= canvas.frames <= FRAMES[1]:
        shortest, longest = (float(frames / clip.fps) for frames in FRAMES)
        yield (
            f"seconds: the video starter makes clips of {shortest:.2f} to {longest - 0.005:.2f} s, "
            f"not {clip.seconds:g}."
        )


def _prompt_faults(scene: Scene) -> Iterator[str]:
    picture = picture_prompt(scene).positive
    for field, text in [("picture.prompt", picture), ("sound.prompt", scene.sound.prompt)]:
        yield from (f"{field}: {fault}" for fault in _word_faults(text))
    if len(parse(picture).concepts & set(COLOURS)) > MAX_LANTERNS:
        yield f"picture.prompt: the video starter draws up to {MAX_LANTERNS} lanterns."
    for source in scene.sources:
        yield from (f"source {source.name!r}, {fault}" for fault in _source_faults(source, scene))


def _source_faults(source: Source, scene: Scene) -> Iterator[str]:
    if source.recording:  # its prompt only describes what is given
        return
    if faults := list(_word_faults(spoken_prompt(source))):
        yield from (f"prompt: {fault}" for fault in faults)
    elif not _names_a_sound(source.prompt):
        yield "prompt: it names no sound."
    if source.kind and source.windows and not _names_a_sound(recipe_of(scene, source).prompt):
        yield f"kind: the video starter cannot make {source.kind!r}. Leave kind out."


def _word_faults(text: str) -> Iterator[str]:
    prompt = parse(text)
    if prompt.unknown:
        yield f"the video starter does not know {', '.join(map(repr, prompt.unknown))}."
        return
    for clause in prompt.clauses:
        if clause <= set(PLACES):
            yield (
                f"{' '.join(sorted(clause))!r} has no lantern. Put the two in one clause, as in "
                '"a red lantern on the left".'
            )


def _names_a_sound(text: str) -> bool:
    return not parse(text).concepts.isdisjoint(SOUNDS)
