"""What the video starter reads in a prompt, and what it refuses."""

import random

import pytest

from stemweave.core.errors import StemweaveError
from stemweave.core.miniature.limits import check_scene
from stemweave.core.miniature.vocabulary import parse
from stemweave.core.scene.reading import scene_from_data
from stemweave.core.scene.recipes import PRESETS, QUIET_FORMATION, derived_recipe
from stemweave.starter.video.captions import caption
from stemweave.starter.video.world import chorus, ensemble, random_shot

PICTURE = {"prompt": "a red lantern", "width": 256, "height": 128}
BELL = {"name": "it", "prompt": "a bell"}


def read(text):
    return [" ".join(sorted(clause - {"lantern"})) for clause in parse(text).clauses]


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("a red lantern on the left, a blue lantern on the right", ["left red", "blue right"]),
        (
            "A RED lamp at the top left and a green one in the centre.",
            ["left red top", "green middle"],
        ),
        ("the yellow lantern’s bells ring softly", ["bell soft yellow"]),
        ("heavy rain off-screen, no wind", ["loud offscreen rain"]),
        ("the red lantern beeps while the blue one knocks", ["alarm red", "blue knock"]),
        (derived_recipe("the red lantern sounds a siren").prompt, ["red siren", "loud", "steady"]),
        (PRESETS["impact"].prompt, ["knock", "loud", "steady"]),
        (QUIET_FORMATION.prompt, ["black", "still", "silence"]),
    ],
)
def test_a_prompt_is_read_as_clauses(text, clauses):
    assert read(text) == clauses


def test_every_word_of_the_training_captions_is_known():
    rng = random.Random(0)
    shots = [random_shot(rng, 3, scoring) for scoring in (ensemble, chorus) * 250]
    assert {parse(caption(rng, shot)).unknown for shot in shots} == {()}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"picture": PICTURE | {"prompt": "a purple lantern"}}, "picture.prompt: .* know 'purple'"),
        ({"picture": PICTURE | {"entities": ["dog"]}}, "picture.prompt: .* know 'dog'"),
        ({"picture": PICTURE | {"prompt": "on the left, a red lantern"}}, "'left' has no lantern"),
        ({"picture": PICTURE | {"prompt": "red, green, blue, yellow"}}, "up to 3 lanterns"),
        ({"sources": [BELL | {"prompt": "an owl hoots"}]}, "'it', prompt: .* 'owl', 'hoots'"),
        ({"sources": [BELL | {"prompt": "the bell doesn't ring"}]}, 'know "doesn\'t"'),
        ({"sources": [BELL | {"prompt": "the red lantern glows"}]}, "names no sound"),
        ({"sources": [BELL | {"kind": "dog", "windows": "0-1"}]}, "kind: .* cannot make 'dog'"),
        ({"sound": {"prompt": "in a cathedral"}}, "sound.prompt: .* 'cathedral'"),
        ({"picture": {"prompt": "a red lantern"}}, "cannot draw 768×448. Set width: 256"),
        ({"picture": PICTURE | {"fps": 60}}, "picture.fps: .* not 60"),
        ({"seconds": 10}, "seconds: .* 1.64 to 5.4. s, not 10"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(changes, message):
    scene = scene_from_data({"seconds": 3, "picture": PICTURE, "sources": [BELL]} | changes)
    with pytest.raises(StemweaveError, match=message):
        check_scene(scene)


def test_negatives_and_a_recordings_description_may_hold_any_word():
    sources = [
        BELL | {"exclude": "owls", "kind": "bell", "windows": "0-1"},
        {"name": "mine", "prompt": "my kettle", "recording": "kettle.wav"},
    ]
    picture = PICTURE | {"negative": "subtitles", "width": 228, "fps": 23.976}
    assert (
        check_scene(scene_from_data({"seconds": 5, "picture": picture, "sources": sources})) is None
    )
