"""The cases that need no model."""

import copy
from fractions import Fraction

import pytest
import torch

from stemweave.core.documents import validate
from stemweave.core.errors import StemweaveError
from stemweave.core.scene.clip import Clip
from stemweave.core.scene.method import Gather, Replay, Tracking
from stemweave.core.scene.prompts import lane_prompts, picture_prompt, squeeze
from stemweave.core.scene.reading import scene_from_data
from stemweave.core.scene.recipes import QUIET_FORMATION
from stemweave.core.scene.scene import Source
from stemweave.core.soundwich import masks, schedules
from stemweave.core.soundwich.carrier_files import load_authors_carrier
from stemweave.core.soundwich.carriers import tokens_averaged
from stemweave.core.soundwich.edits import Edit, apply_edit
from stemweave.core.soundwich.gates import gate, token_times
from stemweave.core.soundwich.replay import activation_strengths
from stemweave.core.soundwich.retime import retime
from stemweave.core.stems.channels import RATE
from stemweave.core.stems.stems import Stems
from stemweave.nodes.mixer import StemMixer
from stemweave.tests.graph import sigmas_of, small_scene
from stemweave.tests.parity.cases import CASES, MODEL_KINDS, OTHER_KINDS, each_case, exact_rate


def test_no_case_is_left_out():
    assert CASES
    assert {case["kind"] for case in CASES} <= {*MODEL_KINDS, *OTHER_KINDS}


@each_case("sigmas")
def test_sigmas(case):
    scene = small_scene()
    for steps, expected in case["standard"].items():
        case.assert_absolute(sigmas_of(scene, "standard", steps=int(steps)), expected)
    for start, expected in case["refinement"].items():
        case.assert_absolute(sigmas_of(scene, "refinement", start_sigma=float(start)), expected)
    case.assert_absolute(sigmas_of(scene, "distilled"), case["distilled"])


@each_case("timeline")
def test_timeline(case):
    for n, item in enumerate(case["gates"]):
        clip = Clip(64, 64, item["frames"], Fraction(exact_rate(item["frame_rate"])))
        assert clip.audio_tokens == item["audio_tokens"]
        times = token_times(clip.audio_tokens, clip.seconds)
        result = gate(item["windows"], times, item["feather_seconds"])
        case.assert_absolute(result, case.expected[f"gate.{n}"])
    for count, expected in case["steps"].items():
        steps = int(count)
        strengths = activation_strengths(Replay(), Source(name="a", prompt="a"), steps)
        case.assert_absolute(strengths, expected["activation_strength"])
        gathering = [schedules.is_early(step, steps, Gather().fraction) for step in range(steps)]
        assert gathering == expected["gather"]
    for tokens, expected in case["tokens_averaged"].items():
        assert tokens_averaged(int(tokens), QUIET_FORMATION.quantile) == expected


@each_case("mask_pooling")
def test_mask_pooling(case):
    for n, item in enumerate(case["items"]):
        latent_frames, rows, columns = item["token_shape"]
        sampled = masks.sampled_frames(item["frames"], Tracking())
        assert sampled == item["sampled_frames"]
        chosen = masks.nearest_samples(sampled, item["frames"], latent_frames)
        pooled = masks.pool(case.inputs[f"mask.{n}"][chosen] > 0, rows, columns)
        case.assert_absolute(pooled, case.expected[f"token_mask.{n}"])


@each_case("retime")
def test_retime(case):
    for n, item in enumerate(case["items"]):
        arguments = [item[k] for k in ("windows", "retime", "frames", "frame_rate", "audio_tokens")]
        if "expected_error" in item:
            with pytest.raises(StemweaveError):
                retime(*arguments)
            continue
        result = retime(*arguments)
        case.assert_absolute(result.windows, item["expected_windows"])
        assert list(result.tokens) == item["expected_source_tokens"]
        if f"latent.{n}" in case.inputs:
            moved = case.inputs[f"latent.{n}"][:, :, list(result.tokens)]
            assert torch.equal(moved, case.expected[f"latent.{n}"])


@each_case("mixing")
def test_mixing(case):
    for n, item in enumerate(case["items"]):
        stems = Stems()
        for waveform, volume in zip(case.inputs[f"waveforms.{n}"], item["volumes"], strict=True):
            stems = stems.add("stem", waveform, RATE, volume)
        (mix,) = StemMixer.execute(stems)[1]["waveform"]
        case.assert_absolute(mix, case.expected[f"mix.{n}"].expand(2, -1))  # always stereo


@each_case("carrier_file")
def test_carrier_file(case):
    (carrier,) = load_authors_carrier(case.folder).by_name.values()
    case.assert_absolute(carrier.unit, case.expected["carrier.unit"])
    case.assert_absolute(carrier.rms, case.expected["carrier.rms"])


@each_case("prompts")
def test_prompts(case):
    for item in case["items"]:
        assert_prompts(case, imported(item["scene"]), item["expected"])
    for item in case["edits"]:
        original = case["items"][item["scene_item"]]
        edited = apply_edit(imported(original["scene"]), validate(Edit, item["edit"]))
        refinement = without_changes_to_untouched_stems(item, original)
        assert_prompts(case, edited.scene, refinement)
        assert edited.retakes.keys() == item["expected_takes"].keys()
        for name, take in item["expected_takes"].items():
            retake = edited.retakes[name]
            formed = retake.clip.padded().halved()
            assert (retake.seed, formed.width, formed.height) == (
                take["seed"],
                take["width"],
                take["height"],
            )
            assert_prompts(case, retake, with_exclusions_kept(take, refinement))


def imported(data):
    generation = data.get("generation", {})
    rate = {"frame_rate": exact_rate(generation.get("frame_rate", 24))}
    return scene_from_data(data | {"generation": generation | rate})


def assert_prompts(case, scene, expected):
    picture, lanes = picture_prompt(scene), lane_prompts(scene)
    assert (picture.positive, picture.negative) == (
        expected["visual_positive"],
        expected["visual_negative"],
    )
    assert scene.has_scene_lane == expected["scene_lane"]
    if scene.has_scene_lane:
        assert (lanes[-1].positive, lanes[-1].negative) == (
            expected["scene_positive"],
            expected["scene_negative"],
        )
    case.assert_absolute(scene.method.replay.feather, expected["feather_seconds"])
    assert list(scene.names) == [stem["id"] for stem in expected["stems"]]
    for source, lane, stem in zip(scene.sources, lanes, expected["stems"], strict=False):
        assert (lane.positive, lane.negative) == (stem["positive"], stem["negative"])
        assert source.visible == stem["segmentation_prompt"]
        case.assert_absolute(source.windows, stem["windows"])


def without_changes_to_untouched_stems(item, original):
    """The authors' fault: any edit snaps the windows of stems that it does not name, and appends
    their window texts to their prompts, and so to the other stems' exclusions. We leave them be.
    """
    expected = copy.deepcopy(item["expected_refinement"])
    shared = original["scene"].get("audio_globals", {}).get("positive", "").strip()

    def own(stem):
        return squeeze(stem["positive"].removesuffix(f". {shared}" if shared else ""))

    for stem, before in zip(expected["stems"], original["expected"]["stems"], strict=True):
        if stem["id"] not in item["edit"]["stems"]:
            for other in expected["stems"]:
                other["negative"] = other["negative"].replace(own(stem), own(before))
            stem |= {"positive": before["positive"], "windows": before["windows"]}
    return expected


def with_exclusions_kept(take, refinement):
    """The authors' fault: a retake is a one-stem scene, so it stops excluding the other sources.
    Ours keeps the negative that the stem has among them.
    """
    (stem,) = take["stems"]
    (among_others,) = (other for other in refinement["stems"] if other["id"] == stem["id"])
    return take | {"stems": [stem | {"negative": among_others["negative"]}]}
