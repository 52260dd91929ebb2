"""The Soundwich authors' scene and edit YAML."""

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from stemweave.core.documents import parse_document, read_text, validate
from stemweave.core.errors import StemweaveError
from stemweave.core.scene.prompts import recipe_of
from stemweave.core.scene.reading import parse_scene, read_scene
from stemweave.core.soundwich.edits import Edit, apply_edit
from stemweave.core.soundwich.retime import retime
from stemweave.tests.host import ROOT

SCENES = ROOT / "tests/scenes"


@pytest.fixture
def data():
    return yaml.safe_load((SCENES / "harbour_office.yaml").read_text())


def imported(data):
    return parse_scene(yaml.safe_dump(data))


def test_every_setting_is_imported(data):
    data["duration_seconds"] = 5
    data["generation"] |= {
        "steps": 12,
        "video_cfg": 2,
        "audio_cfg": 5,
        "video_rescale": 0.1,
        "audio_rescale": 0.2,
    }
    data["sam"] = {
        "frame_stride": 4,
        "max_frames": 9,
        "prompt_frame_index": 2,
        "score_threshold": 0.3,
    }
    data["sam"] |= {"python": "/bin/false", "backend_script": "x.py", "repo": "."}
    shared = {
        "activation_strength": 0.11,
        "activation_peak_strength": 0.12,
        "activation_peak_fraction": 0.13,
        "value_scale": 0.14,
        "outside_suppression": 0.15,
        "outside_silence_blend": 0.16,
    }
    data["method_settings"] = {
        "stage1": shared
        | {
            "window_feather": 0.1,
            "auto_negative": False,
            "scene_gather_fraction": 0.17,
            "scene_gather_strength": 0.18,
            "real_to_scene_strength": 0.19,
        },
        "stage2": {
            "start_sigma": 0.909375,
            "audio_cfg": 2,
            "suppression": False,
            "scene_coupling": False,
            "scene_to_real_strength": 0.21,
            "real_to_scene_strength": 0.22,
            "a2v_hard_route": False,
            "v2a_hard_route": True,
            "a2v_active_gain": 0.23,
            "mask_threshold": 0.24,
        },
    }
    assert imported(data).resolved()["method"] == {
        "auto_exclude": False,
        "scene_lane": "formation",
        "integration_suppression": False,
        "sigmas": {"steps": 12, "start_sigma": 0.909375},
        "formation": {"video_cfg": 2, "audio_cfg": 5, "video_rescale": 0.1, "audio_rescale": 0.2},
        "integration": {"audio_cfg": 2, "audio_rescale": 0.2},
        "replay": shared | {"feather": 0.5},
        "gather": {
            "aggregation": "raw_sum",
            "fraction": 0.17,
            "strength": 0.18,
            "scene_update": 0.19,
        },
        "broadcast": {"strength": 0.21, "scene_update": 0.22},
        "router": {"a2v": False, "v2a": True, "a2v_gain": 0.23, "threshold": 0.24},
        "tracking": {"frame_stride": 4, "max_frames": 9, "prompt_frame": 2, "score_threshold": 0.3},
    }


def test_stems_and_recipes_are_imported(data):
    same = {
        "negative": "n",
        "seed": 5,
        "quantile": 0.6,
        "width": 64,
        "height": 96,
        "frames": 9,
        "video_cfg": 2,
        "audio_cfg": 4,
        "video_rescale": 0.1,
        "audio_rescale": 0.2,
        "schedule": "distilled",
    }
    data["entity_groups"]["dog"]["carrier"] = same | {
        "positive": "p",
        "frame_rate": 30,
        "steps": 40,
        "transformer": "stage2_transformer",
        "a2v_enabled": False,
        "v2a_enabled": False,
    }
    data["sound_entities"][2] |= {
        "sam_points": [{"x": 0.1, "y": 0.2, "label": "negative"}],
        "sam_point_frame": 3,
    }
    data["stems"][1] |= {"sam_point_frame": 8, "activation_strength": 0.3, "notes": "free text"}
    scene = imported(data)
    barks = scene.sources[1]
    assert recipe_of(scene, barks).model_dump() == same | {
        "prompt": "p",
        "fps": 30,
        "model": "distilled",
        "a2v": False,
        "v2a": False,
    }
    assert [point.model_dump() for point in barks.points] == [
        {"x": 0.1, "y": 0.2, "frame": 8, "positive": False}
    ]
    assert (barks.gain, barks.activation_strength, barks.windows) == (
        0.7,
        0.3,
        ((3.3, 4.2), (8.4, 9.4)),
    )


def test_coupling_can_be_off_for_the_first_stage_alone(data):
    data["method_settings"]["stage1"]["scene_coupling"] = False
    scene = imported(data)
    assert (scene.has_scene_lane, scene.method.gather.fraction) == (True, 0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda d: d["stems"][1].update(entity="terier"),
            "stem 'barks', entity: .* Did you mean 'terrier'",
        ),
        (lambda d: d["stems"][3].update(window=[]), "stem 'rain': unknown field 'window'"),
        (lambda d: d["stems"][1].update(volume=-1), "stem 'barks', volume"),
        (lambda d: d["stems"][1]["windows"][0].update(end=30), "source 'barks', windows"),
        (
            lambda d: d["sound_entities"][0].update(group="women"),
            "'clerk', group: .* Did you mean 'woman'",
        ),
        (lambda d: d["sound_entities"][0].update(sam_points=[{"x": 0, "y": 0}]), "sam_point_frame"),
        (lambda d: d["sound_entities"][0].pop("group"), "'clerk', group: this field is required"),
        (lambda d: d["entity_groups"]["dog"]["carrier"].update(steps=8), r"dog\.carrier\.steps"),
        (
            lambda d: d["method_settings"]["stage1"].update(novel=1),
            r"method_settings\.stage1: unknown",
        ),
    ],
)
def test_faults_are_named_in_the_files_own_terms(data, spoil, message):
    spoil(data)
    with pytest.raises(StemweaveError, match=message):
        imported(data)


def test_a_comma_in_unquoted_text_does_not_silently_cut_it_short():
    text = (
        (SCENES / "harbour_office.yaml").read_text().replace("man in a yellow", "man, in a yellow")
    )
    with pytest.raises(StemweaveError, match="'skipper': unknown field 'in a yellow oilskin'"):
        parse_scene(text)


def test_an_edit_as_people_save_it_finds_a_source_however_its_accents_are_stored(tmp_path):
    scene = parse_scene("sources: [{name: cafe\u0301, prompt: 雨, windows: 1-2}]")
    file = tmp_path / "edit.yaml"
    file.write_text(
        'seed: "3"\nstems:\n  café:\n    retime: [0:04.4]\n', "utf-8-sig", newline="\r\n"
    )
    edited = apply_edit(scene, validate(Edit, parse_document(read_text(file)))).scene
    assert (edited.seed, edited.sources[0].windows) == (3, ((4.4, 5.4),))
    with pytest.raises(StemweaveError, match=r"unknown field 'retiem'\. Did you mean 'retime'"):
        validate(Edit, parse_document("stems: {café: {retiem: [1]}}"))


def test_the_example_edit_changes_only_the_stems_that_it_names():
    scene = read_scene(SCENES / "harbour_office.yaml")
    edit = validate(Edit, parse_document((SCENES / "harbour_office_edit.yaml").read_text()))
    edited = apply_edit(scene, edit)
    clerk, barks, skipper, rain = edited.scene.sources
    assert (barks, rain) == scene.sources[1::2]
    assert clerk.prompt == 'a calm woman says "There is no ferry tonight"'
    assert skipper.windows == ((5.4, 8.0),)
    assert (edited.scene.seed, edited.retakes["clerk_line"].seed) == (21, 7)


@given(st.lists(st.integers(0, 241), min_size=4, max_size=4, unique=True), st.integers(0, 240))
def test_a_retime_keeps_every_token_once(edges, target):
    a, b, c, d = (frame / 24 for frame in sorted(edges))
    assume(target / 24 + b - a < 10)
    moved = retime([(a, b), (c, d)], [target / 24], 241, 24, 251)
    assert sorted(moved.tokens) == list(range(251))
