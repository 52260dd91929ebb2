"""The scene format, its nodes, and `stemweave check`."""

import json
import os
import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.prompts import lane_prompts
from stemweave.core.scene.reading import parse_scene, read_scene, scene_from_data
from stemweave.nodes.scene import SceneNode, SourceNode
from stemweave.tests.graph import CountingEncoder, empty_latent, encode, small_scene
from stemweave.tests.host import ROOT

HARBOUR = ROOT / "tests/scenes/harbour_office.yaml"


def with_source(scene=(), **fields):
    return scene_from_data(
        {"sources": [{"name": "dog", "prompt": "barks", **fields}], **dict(scene)}
    )


@pytest.mark.parametrize(
    "windows",
    [
        "0.5-3, 4-6.5",
        "4 – 6.5; .5 to 3s",
        "0:00.5-0:03\n0:04-0:06.5",
        [["4", "6.5"], [0.5, 3]],
        ["0.5-3", {"start": 4, "end": "0:06.5"}],
    ],
)
def test_windows_as_people_type_them(windows):
    assert with_source(windows=windows).sources[0].windows == ((0.5, 3), (4, 6.5))


def test_window_texts_follow_their_windows_into_order():
    source = with_source(windows="4-5, 1-2", window_texts=["late", "early"]).sources[0]
    assert source.window_texts == ("early", "late")


@pytest.mark.parametrize(
    ("typed", "rate"),
    [
        (23.976, "24000/1001"),
        ("29.97", "30000/1001"),
        (30000 / 1001, "30000/1001"),
        ("24000/1001", "24000/1001"),
        (25.0, "25"),
        (12.5, "25/2"),
    ],
)
def test_frame_rates_are_exact(typed, rate):
    assert with_source({"picture": {"fps": typed}}).clip.fps == Fraction(rate)


@pytest.mark.parametrize(
    ("fields", "scene", "message"),
    [
        ({"windows": [[3, 1]]}, {}, "source 'dog', windows item 1: starts at 3 s"),
        ({"windows": [[9, 11]]}, {}, "source 'dog', windows: 9-11 ends after the clip's 10 s"),
        ({"windows": [[-1, 1]]}, {}, "source 'dog', windows item 1"),
        ({"windows": "0,5-3"}, {}, "source 'dog', windows item 1: '0' is not a start and an end"),
        ({"windows": [0.5, 3]}, {}, "source 'dog', windows item 1: 0.5 is not a start and an end"),
        ({"window": []}, {}, "source 'dog': unknown field 'window'. Did you mean 'windows'"),
        ({"kind": "female_speach"}, {}, "source 'dog', kind: .* Did you mean 'female_speech'"),
        ({"prompt": " "}, {}, "source 'dog', prompt: this is empty"),
        ({"prompt": None}, {}, "source 'dog', prompt: this field is required"),
        ({"gain": float("nan")}, {}, "source 'dog', gain"),
        ({"box": [0.5, 0, 0.4, 1]}, {}, "source 'dog', box: expected left, top, right, bottom"),
        (
            {"box": [10, 10, 200, 200]},
            {},
            "source 'dog', box item 1: should be less than or equal to 1",
        ),
        ({"points": [{"x": 0, "y": 0, "frame": 250}]}, {}, "source 'dog', points: frame 250"),
        ({}, {"sources": []}, "sources: the list is empty"),
        ({}, {"sources": [{"name": "a", "prompt": "a"}] * 2}, "source 'a', name: another source"),
        ({}, {"version": 2, "novel": 1}, "version: .* Update Stemweave"),
        ({}, {"seconds": 0}, "seconds: should give from 1"),
        ({}, {"seconds": 1e308}, "seconds: should give from 1"),
        (
            {},
            {"seconds": 5, "picture": {"frames": 249}},
            "seconds is 5, but picture.frames gives 9.96",
        ),
        ({}, {"picture": {"fps": "1/0"}}, "picture.fps: '1/0' is not a frame rate"),
        ({}, {"picture": {"width": 769}}, "picture.width: should be a multiple of 2"),
        ({}, {"method": {"replay": {"fether": 1}}}, "method.replay: .* Did you mean 'feather'"),
    ],
)
def test_a_fault_names_its_source_and_field(fields, scene, message):
    with pytest.raises(StemweaveError, match=message):
        with_source(scene, **fields)


BOMB = "a: &a [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1 or ''}, *a{n - 1 or ''}]\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a scene"),
        ('{"seed": 1,\n}', "not valid JSON at line"),
        ('{"seed": 1, "seed": 2}', "'seed' is given twice"),
        ('{"seed": ' + "9" * 5000 + "}", "cannot be read"),
        ("seed: 1\nseed: 2", "'seed' is given twice"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: !!int x", "cannot be read"),
        (BOMB, "expands to more than"),
        ("a: &a [*a]", "expands to more than"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_text_is_explained(text, message):
    with pytest.raises(StemweaveError, match=message):
        parse_scene(text)


def test_yaml_words_stay_as_typed():
    scene = parse_scene(
        "name: 007\nseed: 010\nsources: [{name: no, prompt: 1:30, kind: Male Speech}]"
    )
    source = scene.sources[0]
    assert (scene.name, scene.seed) == ("007", 10)
    assert (source.name, source.prompt, source.kind) == ("no", "1:30", "male_speech")


@given(
    st.text(min_size=1).filter(str.strip),
    st.floats(1, 60),
    st.sampled_from([16, 25, 23.976, "2997/100"]),
    st.lists(st.floats(0, 0.4).map(lambda start: [start, start + 0.5]), max_size=3),
)
def test_a_resolved_scene_reads_back_the_same(prompt, seconds, fps, windows):
    more = {"seconds": seconds, "picture": {"fps": fps}, "method": {"gather": {"fraction": 0.5}}}
    scene = with_source(more, prompt=prompt, windows=windows)
    again = parse_scene(json.dumps(scene.resolved()))
    assert again.resolved() == scene.resolved()
    assert (again.clip, again.method.gather.given()) == (scene.clip, {"fraction": 0.5})


def test_source_nodes_follow_the_sources_in_the_text():
    first = SourceNode.execute("dog", prompt="barks", kind="dog", windows="1-2", box="0, 0, .5, 1")[
        0
    ]
    both = SourceNode.execute("rain", prompt="drips", sources=first)[0]
    scene, seed = SceneNode.execute(
        '{"seed": 3, "sources": [{"name": "a", "prompt": "hums"}]}', both
    ).args
    assert (scene.names, seed, len(first)) == (("a", "dog", "rain"), 3, 1)
    assert scene.sources[1].box == (0, 0, 0.5, 1)
    assert lane_prompts(scene)[1].negative == "hums; drips"
    with pytest.raises(StemweaveError, match="source 'dog': windows item 1"):
        SourceNode.execute("dog", prompt="barks", windows="soon")


def test_each_distinct_prompt_is_encoded_once():
    encoder = CountingEncoder()
    seen = encoder.seen
    twins = [{"name": n, "prompt": "barks", "kind": "dog", "windows": "0-1"} for n in "ab"]
    _, positive, negative = encode(
        small_scene(sources=twins, picture={"prompt": "a", "fps": 16}), encoder
    )
    assert len(seen) == len(set(seen)) == 9  # the picture 2, the lanes 3, the recipes 4
    assert positive[0][1]["frame_rate"] == negative[0][1]["frame_rate"] == 16


def test_what_a_video_cannot_use_is_refused_before_encoding():
    with pytest.raises(StemweaveError, match=r"picture\.prompt"):
        encode(with_source())


def test_the_empty_latent_is_padded_halved_and_has_a_lane_per_source():
    scene = small_scene(picture={"width": 1280, "height": 720, "frames": 100, "fps": 24})
    video, audio = empty_latent(scene)["samples"].unbind()
    assert (video.shape, audio.shape) == ((1, 128, 14, 12, 20), (1, 32, 109, 16))


def check(*paths):
    plain_locale = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "stemweave.cli", "check", *map(str, paths)]
    return subprocess.run(command, capture_output=True, text=True, env=plain_locale)


def test_check_prints_good_scenes_and_exits_2_on_bad_ones(tmp_path):
    japanese = {"sources": [{"name": "雨", "prompt": "屋根の雨"}]}
    windows, wide = tmp_path / "windows.json", tmp_path / "wide.json"
    windows.write_text(
        json.dumps(japanese, ensure_ascii=False, indent=1), "utf-8-sig", newline="\r\n"
    )
    wide.write_text(json.dumps(japanese), "utf-16")
    assert check(HARBOUR, windows).returncode == 0

    result = check(wide, HARBOUR, tmp_path / "absent.json", windows)
    assert result.returncode == 2
    expected = [read_scene(HARBOUR).resolved(), scene_from_data(japanese).resolved()]
    assert [json.loads(line) for line in result.stdout.splitlines()] == expected
    assert "wide.json: the file is not UTF-8" in result.stderr
    assert "absent.json: cannot be read" in result.stderr
