"""What happens in a shot: lanterns drift at night, and each glows when it sounds."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...core.miniature.limits import MAX_LANTERNS
from ...core.miniature.vocabulary import COLOURS, SOUNDS

Windows = tuple[tuple[float, float], ...]  # in seconds

AMBIENCE = "rain"  # the usual offscreen sound
MAX_SOUNDS = MAX_LANTERNS + 1
THROUGHOUT = ((-1.0, 99.0),)
LEVELS = {"soft": 0.45, "": 1.0, "loud": 1.6}
# Where a lantern is said to be, as a share of the picture's width or height, in mid-shot.
COLUMNS = {"left": (0.1, 0.3), "middle": (0.43, 0.57), "right": (0.7, 0.9)}
ROWS = {"top": (0.27, 0.4), "bottom": (0.6, 0.73)}

APART = 0.22  # of the width
# A model this small barely learns whose sound it hears, so it must be a good guess that a lantern
# glows when there is sound. These are the shares that sound together, in each phase of training.
_ENSEMBLE, _CHORUS = 0.9, 0.7
# The gain of a steady offscreen sound. Guidance away from a loud one would silence the others.
_BACKGROUND = 0.12
_DRIFT = (0.02, 0.025)  # the fastest, in widths and in heights a second


@dataclass(frozen=True)
class Sound:
    kind: str
    windows: Windows
    manner: str = ""  # a key of LEVELS
    variant: int = 0  # which of the kind's synthesised waveforms
    gain: float = 1.0

    @property
    def is_steady(self) -> bool:
        return self.windows == THROUGHOUT


@dataclass(frozen=True)
class Lantern:
    colour: str
    centre: tuple[float, float]  # x and y in mid-shot, from 0 to 1
    drift: tuple[float, float] = (0.0, 0.0)  # each second
    sound: Sound | None = None

    @property
    def column(self) -> str:
        return _band(self.centre[0], COLUMNS)

    @property
    def row(self) -> str:
        return _band(self.centre[1], ROWS)


@dataclass(frozen=True)
class Shot:
    lanterns: tuple[Lantern, ...]
    offscreen: Sound | None = None
    is_black: bool = False  # no sky either

    @property
    def sounds(self) -> list[Sound]:
        every = (*(lantern.sound for lantern in self.lanterns), self.offscreen)
        return [sound for sound in every if sound]


def _band(position: float, bands: dict[str, tuple[float, float]]) -> str:
    return next((name for name, (low, high) in bands.items() if low <= position <= high), "")


@dataclass(frozen=True)
class Manner:
    """What all the sounds of a shot share."""

    rng: random.Random
    seconds: float
    level: str  # a key of LEVELS
    all_steady: bool

    def sound(self, kind: str, steadiness: float = 0.03, windows: Windows = ()) -> Sound:
        rng = self.rng
        steady = self.all_steady or rng.random() < steadiness
        windows = THROUGHOUT if steady else windows or _random_windows(rng, self.seconds)
        return Sound(kind, windows, self.level, rng.getrandbits(16), rng.uniform(0.8, 1.2))


Scoring = Callable[[Manner, list[str]], list[Sound]]  # the lanterns' sounds, given a kind for each


def ensemble(manner: Manner, kinds: list[str]) -> list[Sound]:
    """Most keep a common time, each with its own sound. A clip then teaches several sounds."""
    rng, common = manner.rng, _random_windows(manner.rng, manner.seconds)
    if len(kinds) > 1 and rng.random() < 0.08:  # two of one sound are told apart only by time
        kinds = [kinds[0], kinds[0], *kinds[2:]]
    return [
        manner.sound(kind, windows=common if rng.random() < _ENSEMBLE else ()) for kind in kinds
    ]


def chorus(manner: Manner, kinds: list[str]) -> list[Sound]:
    """All make one sound together, or else each has its own time.

    After ensembles alone, the scene lane would play every sound at once, and broadcast that.
    """
    sounds = [manner.sound(kind) for kind in kinds]
    if sounds and manner.rng.random() < _CHORUS:
        return [replace(sounds[0], gain=sounds[0].gain / len(sounds))] * len(sounds)
    return sounds


def random_shot(rng: random.Random, seconds: float, scoring: Scoring = ensemble) -> Shot:
    count = rng.choices(range(MAX_LANTERNS + 1), [7, 35, 38, 20])[0]
    lanterns = random_lanterns(rng, count)
    is_black = count == 0 and rng.random() < 0.4
    if rng.random() < (0.6 if is_black else 0.04):
        return Shot(tuple(lanterns), is_black=is_black)

    level = rng.choices(list(LEVELS), [10, 75, 15])[0]
    manner = Manner(rng, seconds, level, all_steady=rng.random() < 0.06)
    kinds = rng.sample(SOUNDS, len(SOUNDS))
    lanterns = [
        lantern if rng.random() < 0.03 else replace(lantern, sound=sound)
        for lantern, sound in zip(lanterns, scoring(manner, kinds[:count]), strict=True)
    ]
    if count and rng.random() < 0.82:
        return Shot(tuple(lanterns))
    unused = kinds[count:]
    (kind,) = rng.choices(unused, [8 if kind == AMBIENCE else 1 for kind in unused])
    offscreen = manner.sound(kind, 0.7 if kind == AMBIENCE else 0.25)
    if offscreen.is_steady and level != "loud":
        offscreen = replace(offscreen, gain=_BACKGROUND * offscreen.gain)
    return Shot(tuple(lanterns), offscreen, is_black)


def random_lanterns(rng: random.Random, count: int) -> list[Lantern]:
    """Silent ones of distinct colours. Most stand in columns that have a name."""
    while True:
        if rng.random() < 0.8:
            across = [rng.uniform(*band) for band in rng.sample(list(COLUMNS.values()), count)]
        else:
            across = [rng.uniform(0.1, 0.9) for _ in range(count)]
        if all(abs(a - b) >= APART for n, a in enumerate(across) for b in across[:n]):
            break
    speed = 0 if rng.random() < 0.1 else 1
    return [
        Lantern(
            colour,
            (x, rng.uniform(ROWS["top"][0], ROWS["bottom"][1])),
            (speed * _DRIFT[0] * rng.uniform(-1, 1), speed * _DRIFT[1] * rng.uniform(-1, 1)),
        )
        for colour, x in zip(rng.sample(COLOURS, count), across, strict=True)
    ]


def _random_windows(rng: random.Random, seconds: float) -> Windows:
    def window() -> tuple[float, float]:
        length = min(rng.uniform(0.4, rng.choice([1.2, 1.2, 2.6])), 0.8 * seconds)
        start = rng.uniform(-0.25, seconds - length + 0.25)
        return start, start + length

    return tuple(sorted(window() for _ in range(rng.choice([1, 1, 2]))))
