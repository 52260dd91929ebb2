"""A shot's one prompt. Like a real caption it leaves things out, and it never gives a time."""

import random

from .world import Lantern, Shot, Sound


def caption(rng: random.Random, shot: Shot, with_picture: bool = True) -> str:
    if rng.random() < 0.1:  # the unconditional model, for guidance
        return ""
    tells_picture = with_picture and rng.random() < 0.85
    tells_sound = not tells_picture or rng.random() < 0.85
    clauses = _of_picture(shot) if tells_picture else []
    for lantern in shot.lanterns:
        seen = _placed(rng, lantern) if tells_picture else ""
        heard = _heard(rng, lantern.sound) if tells_sound else ""
        clauses += _of_lantern(rng, lantern, seen, heard)
    if tells_sound:
        clauses += _of_soundtrack(rng, shot)
    return ", ".join(filter(None, clauses))


def _placed(rng: random.Random, lantern: Lantern) -> str:
    colour = lantern.colour if rng.random() < 0.95 else ""
    row = lantern.row if rng.random() < 0.4 else ""
    column = lantern.column if rng.random() < 0.95 else ""
    return f"a {colour} lantern {row} {column}"


def _heard(rng: random.Random, sound: Sound | None) -> str:
    if sound is None:
        return ""
    steady = "steady" if sound.is_steady and rng.random() < 0.3 else ""
    manner = sound.manner if rng.random() < 0.5 else ""
    return f"{steady} {manner} {sound.kind}"


def _of_lantern(rng: random.Random, lantern: Lantern, seen: str, heard: str) -> list[str]:
    """Its place and its sound, in one clause or in two. The sound may not say whose it is."""
    named = f"the {lantern.colour} lantern"
    if not heard:
        silent = lantern.sound is None and rng.random() < 0.3
        return [seen, f"{named} is silent" if silent else named if rng.random() < 0.08 else ""]
    if seen and rng.random() < 0.2:
        return [f"{seen} sounds {heard}"]
    subjects = [named, f"the {lantern.column} lantern", f"{named} {lantern.column}", ""]
    return [seen, f"{rng.choices(subjects, [72, 6, 6, 16])[0]} {heard}"]


def _of_picture(shot: Shot) -> list[str]:
    still = shot.is_black or (shot.lanterns and not any(shot.lanterns[0].drift))
    return ["a black picture" if shot.is_black else "", "nothing moves" if still else ""]


def _of_soundtrack(rng: random.Random, shot: Shot) -> list[str]:
    sounds = shot.sounds
    if not sounds:
        return ["silence"]
    offscreen = "offscreen" if shot.offscreen and rng.random() < 0.4 else ""
    steady = all(sound.is_steady for sound in sounds) and rng.random() < 0.6
    return [
        f"{_heard(rng, shot.offscreen)} {offscreen}",
        sounds[0].manner if rng.random() < 0.7 else "",
        "throughout" if steady else "",
    ]
