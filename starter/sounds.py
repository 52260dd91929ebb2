"""The starter's effects, ambiences and music. All are synthesised here, from no recording."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from .synthesis import RATE, Wave, drift, held, noise, repeated, ringing, struck, times, tone

Maker = Callable[[Generator, Wave], Wave]
M = TypeVar("M", bound=Maker)


@dataclass(frozen=True)
class Sound:
    tag: str  # the caption's tag for it
    make: Maker
    names: tuple[str, ...]  # each is enough to ask for it
    verbs: tuple[str, ...]


SOUNDS: dict[str, Sound] = {}


def _sound(tag: str, names: str, verbs: str) -> Callable[[M], M]:
    def register(make: M) -> M:
        SOUNDS[make.__name__] = Sound(tag, make, tuple(names.split(", ")), tuple(verbs.split()))
        return make

    return register


def _crackle(rng: Generator, t: Wave, per_second: float, centre: float, decay: float) -> Wave:
    short = times(6 * decay)
    pops = [noise(rng, short, centre * rng.uniform(0.6, 1.6), 0.8) for _ in range(6)]
    envelope = struck(short, decay, 0.0005)
    return repeated(
        t,
        lambda: pops[rng.integers(6)] * envelope * rng.uniform(0.3, 1),
        lambda: rng.exponential(1 / per_second),
    )


@_sound("ambience", "rain, rain, rainfall, a downpour, drizzle, raindrops", "falls pours patters")
def rain(rng: Generator, t: Wave) -> Wave:
    hiss = noise(rng, t, rng.uniform(3500, 5500), 1.3) + 0.25 * noise(rng, t, 600, 1.2)
    return hiss + 2 * _crackle(rng, t, 70, 3500, 0.002)


@_sound("ambience", "wind, wind, a breeze, a gale, gusts", "blows howls whistles")
def wind(rng: Generator, t: Wave) -> Wave:
    gust, pitch = drift(rng, t, 0.9), rng.uniform(330, 450)
    low, high = noise(rng, t, pitch, 0.2), noise(rng, t, 1.6 * pitch, 0.15)
    return (0.4 + gust) * ((1 - gust) * low + gust * high + 0.35 * noise(rng, t, 300, 1.4))


@_sound("ambience", "waves, the sea, the ocean, surf, sea waves, a beach", "breaks rolls crashes")
def waves(rng: Generator, t: Wave) -> Wave:
    swell = np.sin(np.pi * (t / rng.uniform(2.5, 4) + rng.random())) ** 2
    return (0.3 + swell) * noise(rng, t, 450, 1.5) + 0.6 * swell**2 * noise(rng, t, 1800, 1.2)


@_sound("ambience", "a fire, a fire, a campfire, flames, a fireplace", "crackles burns")
def fire(rng: Generator, t: Wave) -> Wave:
    roar = (0.6 + 0.5 * drift(rng, t, 5)) * noise(rng, t, 130, 1.1) + 0.08 * noise(rng, t, 4000, 1)
    return roar + 5 * _crackle(rng, t, 12, 3000, 0.003)


@_sound("ambience", "crickets, crickets, insects, night insects", "chirp trill")
def crickets(rng: Generator, t: Wave) -> Wave:
    def cricket() -> Wave:
        chirps = (t * rng.uniform(2.4, 3.2) + rng.random()) % 1 < 0.5
        return (
            chirps * np.sin(np.pi * 30 * t) ** 2 * np.sin(2 * np.pi * rng.uniform(4300, 4800) * t)
        )

    return cricket() + 0.4 * cricket() + 0.05 * noise(rng, t, 4600, 0.15)


@_sound("ambience", "birds, a bird, birdsong, songbirds, sparrows", "chirp tweet twitter")
def birds(rng: Generator, t: Wave) -> Wave:
    pitch = rng.uniform(2400, 3300)

    def chirp() -> Wave:
        short = times(rng.uniform(0.07, 0.16))
        glide = 1 + rng.choice([-0.3, 0.35]) * (short / short[-1] - 0.5)
        return tone(pitch * rng.uniform(0.9, 1.15) * glide, (1, 0.1)) * held(short, 0.02)

    return repeated(t, chirp, lambda: rng.choice([0.17, 0.17, 0.2, 0.45]))


@_sound("sfx", "thunder, thunder, a thunderclap, a thunderstorm", "rumbles rolls booms")
def thunder(rng: Generator, t: Wave) -> Wave:
    long = times(4)

    def clap() -> Wave:
        rumble = noise(rng, long, 90, 1.1) * struck(long, 1.3, 0.04) * (0.3 + drift(rng, long, 7))
        return (rumble + 0.7 * noise(rng, long, 700, 1.4) * struck(long, 0.25)) * held(long, 0.02)

    return repeated(t, clap, lambda: rng.uniform(2.5, 3.5))


@_sound("sfx", "an engine, a motor, a car engine, a truck, a car", "runs idles revs hums")
def engine(rng: Generator, t: Wave) -> Wave:
    hertz = rng.uniform(50, 70) * (1 + 0.35 * drift(rng, t, 0.7))
    return tone(hertz, [n**-0.8 for n in range(1, 15)]) + 0.25 * noise(rng, t, 700, 1.3)


@_sound("sfx", "a bell, a bell, church bells, a chime", "rings tolls strikes")
def bell(rng: Generator, t: Wave) -> Wave:
    pitch, gap = rng.choice([392, 440, 523]), rng.uniform(1, 1.6)
    modes = [
        (0.5, 0.5, 1.2),
        (1, 1, 0.9),
        (1.19, 0.7, 0.7),
        (2, 0.9, 0.6),
        (3, 0.5, 0.3),
        (4.1, 0.4, 0.2),
    ]
    stroke = ringing(times(5), [(pitch * ratio, level, decay) for ratio, level, decay in modes])
    return repeated(t, lambda: stroke, lambda: gap)


@_sound("sfx", "knocking, a knock, knocking on a door, knocks on wood", "raps bangs")
def knock(rng: Generator, t: Wave, pause: tuple[float, float] = (0.6, 0.9)) -> Wave:
    short, pitch, gap = times(0.2), rng.uniform(170, 240), rng.uniform(0.18, 0.24)
    hit = ringing(short, [(pitch, 1, 0.03), (2.3 * pitch, 0.7, 0.02), (4.1 * pitch, 0.4, 0.012)])
    hit += 0.4 * noise(rng, short, 1200, 1) * struck(short, 0.008)
    gaps = cycle([gap, gap, rng.uniform(*pause)])
    return repeated(t, lambda: hit * rng.uniform(0.7, 1), lambda: next(gaps))


@_sound("sfx", "footsteps, footsteps, steps, walking, footsteps on gravel", "crunch approach pass")
def footsteps(rng: Generator, t: Wave) -> Wave:
    short, gap = times(0.3), rng.uniform(0.45, 0.6)

    def step() -> Wave:
        grit = noise(rng, short, 2200, 1.1) * struck(short, 0.05, 0.025) * drift(rng, short, 90)
        return grit + 0.6 * noise(rng, short, 110, 0.7) * struck(short, 0.03)

    return repeated(t, step, lambda: gap * rng.uniform(0.96, 1.04))


@_sound("sfx", "an alarm, an alarm, beeping, a buzzer, a beep", "beeps sounds")
def alarm(rng: Generator, t: Wave) -> Wave:
    gap = rng.uniform(0.28, 0.4)
    short = times(0.55 * gap)
    beep = tone(np.full(len(short), rng.choice([1760, 1976])), (1, 0.2, 0.3)) * held(short, 0.005)
    return repeated(t, lambda: beep, lambda: gap)


@_sound("sfx", "a siren, a siren, a police siren, an ambulance", "wails passes")
def siren(rng: Generator, t: Wave) -> Wave:
    sweep = np.sin(2 * np.pi * (t * rng.uniform(0.5, 0.8) + rng.random()))
    return tone(950 + 280 * sweep, (1, 0.35, 0.25))


@_sound("sfx", "a clock, a clock, ticking, a ticking clock", "ticks")
def clock(rng: Generator, t: Wave) -> Wave:
    short, pitch = times(0.12), rng.uniform(2300, 3000)
    ticks = cycle(noise(rng, short, pitch * p, 0.35) * struck(short, 0.012) for p in (1, 0.7))
    return repeated(t, lambda: next(ticks), lambda: 0.5)


@_sound("sfx", "a telephone, a phone, a ringtone", "rings trills")
def telephone(rng: Generator, t: Wave) -> Wave:
    short, gap = times(rng.uniform(0.8, 1.1)), rng.uniform(1.4, 1.7)
    warble = np.where(short * 16 % 1 < 0.5, 1050.0, 1320.0)
    ring = tone(warble, (1, 0.1, 0.4, 0, 0.2)) * held(short, 0.01)
    return repeated(t, lambda: ring, lambda: gap)


@_sound("sfx", "applause, applause, clapping, an audience clapping", "swells erupts")
def applause(rng: Generator, t: Wave) -> Wave:
    return _crackle(rng, t, rng.uniform(40, 80), 1400, 0.008) + 0.08 * noise(rng, t, 1300, 1)


_SCALE = 261.63 * 2 ** (np.array([0, 2, 4, 7, 9, 12, 14, 16]) / 12)  # pentatonic, from middle C


def _melody(rng: Generator, t: Wave, note: Callable[[float, float], Wave], beat: float) -> Wave:
    """A random walk over the scale. `note` takes hertz and seconds."""
    wave, onset, degree = np.zeros(len(t)), 0, rng.integers(len(_SCALE))
    while onset < len(t):
        seconds = beat * rng.choice([1, 1, 1, 2])
        sound = note(_SCALE[degree], seconds)[: len(t) - onset]
        wave[onset : onset + len(sound)] += sound
        onset += round(seconds * RATE)
        degree = np.clip(degree + rng.choice([-2, -1, 1, 2]), 0, len(_SCALE) - 1)
    return wave


@_sound("music", "a piano, piano music, a piano melody, a piano tune, a keyboard", "plays")
def piano(rng: Generator, t: Wave) -> Wave:
    def note(hertz: float, seconds: float) -> Wave:
        short = times(seconds + 0.15)
        modes = [(hertz * n, n**-1.2, 0.5 / n**0.6) for n in range(1, 8)]
        return ringing(short, modes) * np.minimum((short[-1] - short) / 0.15, 1)

    return _melody(rng, t, note, rng.uniform(0.28, 0.42))


@_sound(
    "music", "strings, string music, violins, a cello and violins, an orchestra", "plays swells"
)
def strings(rng: Generator, t: Wave) -> Wave:
    def chord(hertz: float, seconds: float) -> Wave:
        short = times(seconds + 0.2)
        vibrato = 1 + 0.004 * np.sin(2 * np.pi * 5.5 * short)
        bowed = [1 / n for n in range(1, 11)]
        return (tone(hertz * vibrato, bowed) + tone(hertz / 2 / vibrato, bowed)) * held(short, 0.2)

    return _melody(rng, t, chord, rng.uniform(0.8, 1.1))


@_sound("music", "drums, a drum beat, drum music, percussion, a drum rhythm", "plays pounds")
def drums(rng: Generator, t: Wave) -> Wave:
    short, eighth = times(0.3), 30 / rng.uniform(95, 125)
    kick = 1.5 * tone(55 + 90 * np.exp(-short / 0.03)) * struck(short, 0.09)
    snare = 0.5 * noise(rng, short, 2000, 1.4) * struck(short, 0.06) + ringing(
        short, [(190, 0.6, 0.05)]
    )
    hat = 0.2 * noise(rng, short, 8000, 0.4) * struck(short, 0.025)
    bar = cycle([kick, 0, snare, 0, kick, kick * rng.integers(2), snare, 0])
    return repeated(t, lambda: hat + next(bar), lambda: eighth)
