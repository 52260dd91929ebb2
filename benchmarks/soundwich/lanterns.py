"""Scenes of lanterns that the video starter never met, each with real material to match."""

import random
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from ...core.miniature import sound_codec
from ...core.miniature.vocabulary import COLOURS, SOUNDS
from ...core.scene.reading import scene_from_data
from ...core.scene.scene import Scene
from ...core.stems.activity import Span, overlap
from ...core.stems.audio import quantise, write_wav
from ...core.stems.channels import to_stereo
from ...core.stems.timecode import parse_timecode
from ...core.stems.video import as_frames, write_mp4
from ...starter.video.painting import paint
from ...starter.video.soundtrack import SoundBank, glow
from ...starter.video.world import AMBIENCE, APART, COLUMNS, Lantern, Shot, Sound

_BORDERS = {"left": 0.375, "middle": 0.625}  # of each column's box, on its right
_PLACES = {"left": "on the left", "middle": "in the middle", "right": "on the right"}
_FORMS = (
    "the {} lantern sounds {}",
    "the {} lantern makes the sound of {}",
    "{1} from the {0} lamp",
)
_MOST_OVERLAP = 0.3  # of the shorter window; lanterns that glow together cannot be told apart


@cache
def _bank() -> SoundBank:
    return SoundBank(variants=8, seed=1)  # training's seed is 0


@dataclass(frozen=True)
class LanternScene:
    scene: Scene  # its first sources are the lanterns, from left to right
    shot: Shot  # what the world itself makes of it

    def tracks(self) -> Tensor:
        return _bank().tracks([self.shot], self.scene.clip.samples(sound_codec.RATE))

    def frames(self) -> Tensor:
        """(frames, height, width, 3)"""
        clip = self.scene.clip
        return paint([self.shot], glow(self.tracks(), clip), clip)[0].movedim(1, -1).clamp(0, 1)

    def write_clip(self, path: Path) -> None:
        start = parse_timecode("00:00:00:00", self.scene.clip.fps)
        write_mp4(path, as_frames(self.frames()), start, None)

    def write_still(self, path: Path) -> None:
        Image.fromarray((255 * self.frames()[0]).round().byte().numpy()).save(path)

    def write_recording(self, path: Path) -> None:
        """The first lantern's sound, with the silence before and after it."""
        write_wav(path, quantise(to_stereo(self.tracks()[0, :1], sound_codec.RATE)), "recording")


def lantern_scene(number: int) -> LanternScene:
    """Two or three lanterns with a window each, and in some scenes steady rain offscreen."""
    rng = random.Random(f"bench soundwich {number}")
    count = rng.choice([2, 2, 3])
    seconds = rng.choice([3, 3, 4, 5] if count == 3 else [2, 2.4, 2.4, 3])
    columns = sorted(rng.sample(list(COLUMNS), count), key=list(COLUMNS).index)
    across = _across(rng, columns)
    kinds = rng.sample(SOUNDS, count)
    lanterns = [
        Lantern(
            colour,
            (x, rng.uniform(0.3, 0.7)),
            (rng.uniform(-0.015, 0.015), rng.uniform(-0.02, 0.02)),
            Sound(kind, (window,), variant=rng.getrandbits(16)),
        )
        for colour, x, kind, window in zip(
            rng.sample(COLOURS, count), across, kinds, _windows(rng, count, seconds), strict=True
        )
    ]
    inner = [0.5] if columns == ["left", "right"] else [_BORDERS[name] for name in columns[:-1]]
    sources: list[dict[str, Any]] = [
        {
            "name": lantern.colour,
            "prompt": _prompt(lantern.colour, kind),
            "windows": lantern.sound and lantern.sound.windows,
            "box": [left, 0, right, 1],
        }
        for lantern, kind, (left, right) in zip(
            lanterns, kinds, pairwise([0, *inner, 1]), strict=True
        )
    ]
    if rng.random() < 0.35 and AMBIENCE not in kinds:
        ambience = f"steady {AMBIENCE}"
        sources.append({"name": "ambience", "prompt": ambience, "in_scene": False, "gain": 0.3})
    seen = ", ".join(f"a {each.colour} lantern {_PLACES[each.column]}" for each in lanterns)
    data = {"name": f"lanterns_{number:03}", "seed": 1000 + number, "seconds": seconds}
    picture = {"prompt": seen, "width": 256, "height": 128}
    scene = scene_from_data(data | {"picture": picture, "sources": sources})
    return LanternScene(scene, Shot(tuple(lanterns)))


def _prompt(colour: str, kind: str) -> str:
    """One wording for each pair, since each new one records a carrier."""
    return random.Random(f"{colour} {kind}").choice(_FORMS).format(colour, kind)


def _across(rng: random.Random, columns: list[str]) -> list[float]:
    while True:
        across = [rng.uniform(*COLUMNS[column]) for column in columns]
        if all(right - left >= APART for left, right in pairwise(across)):
            return across


def _windows(rng: random.Random, count: int, seconds: float) -> list[Span]:
    while True:
        lengths = [rng.uniform(0.7, min(1.5, seconds / count)) for _ in range(count)]
        starts = [rng.uniform(0.1, seconds - length - 0.1) for length in lengths]
        windows = [(round(s, 2), round(s + n, 2)) for s, n in zip(starts, lengths, strict=True)]
        if all(
            overlap([a], [b]) <= _MOST_OVERLAP * min(a[1] - a[0], b[1] - b[0])
            for a, b in combinations(windows, 2)
        ):
            return windows


def with_first_moved(trial: LanternScene) -> LanternScene:
    """With the first lantern's window where it overlaps its old place and the others' least."""
    first, *others = trial.scene.sources
    ((start, end),) = first.windows
    taken = [window for source in others for window in source.windows]

    def crowding(window: Span) -> float:
        return 2 * overlap([window], first.windows) + overlap([window], taken)

    fifths = range(1, int(5 * (trial.scene.clip.seconds - (end - start) - 0.1)) + 1)
    window = min(((fifth / 5, fifth / 5 + end - start) for fifth in fifths), key=crowding)
    moved = first.model_copy(update={"windows": (window,)})
    return replace(trial, scene=trial.scene.model_copy(update={"sources": (moved, *others)}))
