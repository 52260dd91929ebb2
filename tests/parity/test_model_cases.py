"""The model cases, through the shipped nodes and the host's sampler.

The tests supply noise and look at intermediate values through the host's own wrapper hooks.
"""

import json

import comfy.samplers
import comfy.sd
import comfy.utils
import pytest
import torch
from comfy.patcher_extension import WrappersMP
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from stemweave.benchmarks.baseline import Baseline
from stemweave.core.scene.prompts import lane_prompts, picture_prompt
from stemweave.core.scene.reading import scene_from_data
from stemweave.core.soundwich.carriers import Carrier, Carriers
from stemweave.core.soundwich.plan import split_lanes, unfold_lanes
from stemweave.core.soundwich.stages import FORMATION, INTEGRATION
from stemweave.nodes.carriers import CarrierCapture
from stemweave.nodes.host.values import pair
from stemweave.nodes.mechanisms import CarrierReplay, EntityRouter, SceneBroadcast, SceneGather
from stemweave.tests.graph import GivenNoise, encode, guider_of, sample, sigmas_of
from stemweave.tests.host import host_runs_ltx_25
from stemweave.tests.parity.cases import VECTORS, each_case, exact_rate

MODEL_FILE = VECTORS / "tiny_ltxav.safetensors"
GUIDANCE = ("video_cfg", "audio_cfg", "video_rescale", "audio_rescale")
ACTIVATION = ("activation_strength", "activation_peak_strength", "activation_peak_fraction")
SUPPRESSION = ("outside_suppression", "outside_silence_blend")


def load(path=MODEL_FILE):
    return comfy.sd.load_diffusion_model(str(path), {"dtype": torch.float32})


def load_with_marker(marker, folder):
    if not host_runs_ltx_25():
        pytest.skip("this ComfyUI predates LTX-2.5's first-frame marker")
    with safe_open(MODEL_FILE, "pt") as file:
        config = json.loads(file.metadata()["config"])
    config["transformer"]["use_keyframes_abs_pos_embedding"] = True
    tensors = load_file(MODEL_FILE) | {"model.diffusion_model.keyframes_abs_pos_embedding": marker}
    save_file(tensors, folder / "marked.safetensors", {"config": json.dumps(config)})
    return load(folder / "marked.safetensors")


class Contexts:
    """A text encoder that gives the case's contexts. Any other prompt would spoil the result."""

    def __init__(self, by_text):
        self.by_text = by_text

    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, text):
        unused = torch.full_like(next(iter(self.by_text.values())), torch.nan)
        return [[self.by_text.get(text, unused), {}]]


def pick(data, *names):
    return {name: data[name] for name in names if name in data}


def scene_of(case, video, pixels_per_token, **more):
    sources = [
        {"name": stem["id"], "prompt": f"sound {n}", "exclude": f"not sound {n}"}
        | pick(stem, "windows", "in_scene", *ACTIVATION)
        | {"kind": stem.get("carrier")}
        for n, stem in enumerate(case.data.get("stems", []))
    ]
    return scene_from_data(
        {
            "picture": {
                "prompt": "picture",
                "frames": case["frames"],
                "fps": exact_rate(case["frame_rate"]),
                "height": video.shape[3] * pixels_per_token,
                "width": video.shape[4] * pixels_per_token,
            },
            "sources": sources,
            "carriers": {s["kind"]: {"prompt": "recipe"} for s in sources if s["kind"]},
            "method": {
                "scene_lane": "both_stages" if case["settings"].get("scene_lane") else "off",
                "integration_suppression": case["settings"].get("suppression"),
            },
        }
        | more
    )


def contexts_of(case, scene):
    given = {name.removeprefix("context."): value for name, value in case.inputs.items()}
    by_text = {}
    for side in ("positive", "negative"):
        if f"visual_{side}" in given:
            by_text[getattr(picture_prompt(scene), side)] = given[f"visual_{side}"]
        if f"lane_{side}" in given:
            for prompt, context in zip(lane_prompts(scene), given[f"lane_{side}"], strict=True):
                by_text[getattr(prompt, side)] = context[None]
    return Contexts(by_text)


def carriers_of(case, scene):
    def carrier(name):
        unit = case.inputs.get(f"carrier.{name}.unit")
        return None if unit is None else Carrier(unit.half(), case.inputs[f"carrier.{name}.rms"])

    timed = {s["carrier"] for s in case["stems"] if s["windows"] and s.get("carrier")}
    kinds = {
        stem.get("carrier"): s.kind for stem, s in zip(case["stems"], scene.sources, strict=True)
    }
    return Carriers({kinds[name]: carrier(name) for name in timed}, carrier("quiet"))


def as_pair(video, lanes):
    return pair(video, lanes.flatten(0, 1)[None])


def observed(model, kind):
    """A clone of the model, and a list that fills with what the wrapped call returns."""
    model, seen = model.clone(), []

    def wrapper(executor, *arguments, **keywords):
        seen.append(executor(*arguments, **keywords))
        return seen[-1]

    model.add_wrapper(kind, wrapper)
    return model, seen


def unpacked(packed, video, lanes):
    """A sampler's flat rows as videos (rows, …) and audio (rows, lanes, 8, T, 16)."""
    _, channels, tokens, bins = lanes.shape
    count = (packed.shape[-1] - video.numel()) // lanes[0].numel()  # an edit leaves some out
    shapes = [video.shape, (1, channels, count * tokens, bins)]
    videos, audio = comfy.utils.unpack_latents(packed, shapes)
    return videos, unfold_lanes(audio, count).unflatten(1, (count, channels))


def run_stage(case, model, scene, stage, latent, noise, sigmas):
    model, steps = observed(model, WrappersMP.PREDICT_NOISE)
    model, forwards = observed(model, WrappersMP.APPLY_MODEL)
    settings = pick(case["settings"], *GUIDANCE)
    guider = guider_of(model, scene, stage, contexts_of(case, scene), **settings)
    case_sigmas = case.inputs["sigmas"]
    torch.testing.assert_close(sigmas, case_sigmas, rtol=0, atol=1e-6)
    video, audio = sample(guider, latent, case_sigmas, GivenNoise(as_pair(*noise)))
    assert len(forwards) == case["steps"]

    first_video, first_audio = unpacked(steps[0], *noise)
    results = {"final.video": video, "final.audio": split_lanes(audio)}
    results |= {"step0.video": first_video, "step0.audio": first_audio[0]}
    for number, (v, a) in enumerate(zip(*unpacked(forwards[0], *noise), strict=True), start=1):
        results |= {f"step0.pass{number}_video": v[None], f"step0.pass{number}_audio": a}
    return results


@each_case("forward")
def test_forward(case):
    video, audio = case.inputs["latent.video"], case.inputs["latent.audio"]
    sigma, audio_sigma = case["settings"]["video_sigma"], case["settings"]["audio_sigma"]
    scene = scene_of(case, video, 64, sources=[{"name": "all", "prompt": "picture"}])
    model, velocities = observed(load(), WrappersMP.DIFFUSION_MODEL)
    guider = guider_of(
        model, scene, INTEGRATION, Contexts({"picture": case.inputs["context.positive"]})
    )
    latent = {"samples": pair(video, audio)}
    if audio_sigma != sigma:
        level = torch.full_like(audio, audio_sigma / sigma)
        latent["noise_mask"] = pair(torch.ones_like(video), level)
    # With the latent as its own noise, the sampler starts from the latent.
    sample(guider, latent, torch.tensor([sigma, 0.0]), GivenNoise(latent["samples"]))
    case.assert_relative(
        dict(zip(("velocity.video", "velocity.audio"), velocities[0], strict=True))
    )


@each_case("capture")
def test_capture(case):
    inputs, settings = case.inputs, case["settings"]
    noise = inputs["noise.video"], inputs["noise.audio"]
    stage = INTEGRATION if case["sampler"] == "euler_ancestral" else FORMATION
    recipe = {"prompt": "wanted", "negative": "unwanted"} | pick(settings, "quantile", *GUIDANCE)
    scene = scene_of(
        case,
        noise[0],
        64,
        sources=[{"name": "timed", "prompt": "timed", "kind": "own", "windows": [[0, 0.01]]}],
        carriers={"own": recipe},
        method={"formation_quiet": recipe, "integration_quiet": recipe},
    )

    def with_the_cases_noise(executor, guider, sigmas, extra, callback, drawn, *rest):
        sampler = executor.class_obj
        assert (
            sampler.sampler_function
            is comfy.samplers.sampler_object(case["sampler"]).sampler_function
        )
        if stage == INTEGRATION:
            steps = zip(inputs["step_noise.video"], inputs["step_noise.audio"], strict=True)
            sampler.extra_options = pick(settings, "eta", "s_noise") | {
                "noise_sampler": lambda *_: comfy.utils.pack_latents(next(steps))[0].to(drawn)
            }
        given = comfy.utils.pack_latents(noise)[0].to(drawn)
        assert given.shape == drawn.shape
        return executor(guider, sigmas, extra, callback, given, *rest)

    model, finals = observed(load(), WrappersMP.OUTER_SAMPLE)
    model.add_wrapper(WrappersMP.SAMPLER_SAMPLE, with_the_cases_noise)
    contexts = Contexts(
        {"wanted": inputs["context.positive"], "unwanted": inputs["context.negative"]}
    )
    size = {"height": 32 * noise[0].shape[3], "width": 32 * noise[0].shape[4]}
    carriers = CarrierCapture.execute(
        model,
        inputs["sigmas"],
        encode(scene, contexts)[0],
        stage,
        frames=case["frames"],
        fps=exact_rate(case["frame_rate"]),
        **size,
    )[0]

    carrier = carriers.activation["own"] if settings["role"] == "activation" else carriers.quiet
    video, audio = unpacked(finals[-1], *noise)
    results = {"carrier.unit": carrier.unit, "carrier.rms": carrier.rms}
    case.assert_relative(results | {"final.video": video, "final.audio": audio[0]})


def with_replay(case, model, scene):
    settings = case["settings"]
    values = pick(settings, "value_scale", *ACTIVATION, *SUPPRESSION)
    carriers = carriers_of(case, scene)
    return CarrierReplay.execute(
        model, scene, carriers, feather=settings["feather_seconds"], **values
    )[0]


@pytest.fixture(params=["ours", "baseline"])
def layout(request, monkeypatch):
    """The benchmarks' baseline must compute the same, or comparing with it would mean nothing."""
    if request.param == "baseline":
        monkeypatch.setattr("stemweave.nodes.host.lanes.Forward", Baseline)


@each_case("formation")
def test_formation(case, tmp_path, layout):
    inputs, settings = case.inputs, case["settings"]
    noise = inputs["noise.video"], inputs["noise.audio"]
    scene = scene_of(case, noise[0], 64)
    marker = inputs.get("keyframe_marker")
    model = load() if marker is None else load_with_marker(marker, tmp_path)
    model = SceneGather.execute(
        with_replay(case, model, scene),
        scene,
        aggregation=settings["scene_aggregation"],
        fraction=settings["scene_gather_fraction"],
        strength=settings["scene_gather_strength"],
        scene_update=settings["real_to_scene_strength"],
    )[0]
    latent = {"samples": as_pair(*map(torch.zeros_like, noise))}
    sigmas = sigmas_of(scene, "standard", steps=case["steps"])
    case.assert_relative(run_stage(case, model, scene, FORMATION, latent, noise, sigmas))


@each_case("integration", "edit")
def test_integration(case, layout):
    inputs, settings = case.inputs, case["settings"]
    video, audio = inputs["latent.video"], inputs["latent.audio"]
    scene = scene_of(case, video, 32)
    model = with_replay(case, load(), scene)
    model = SceneBroadcast.execute(
        model,
        scene,
        strength=settings["scene_to_real_strength"],
        scene_update=settings["real_to_scene_strength"],
    )[0]
    # A stem whose mask is empty is offscreen. Marked as visible, it would stop the run.
    visible = {
        name: mask
        for name, mask in zip(scene.names, inputs["token_masks"], strict=True)
        if (mask > settings["mask_threshold"]).any()
    }
    model = EntityRouter.execute(
        model,
        scene,
        masks={f"mask{n}": mask for n, mask in enumerate(visible.values())},
        mask_names="\n".join(visible),
        a2v=settings["a2v_hard_route"],
        v2a=settings["v2a_hard_route"],
        a2v_gain=settings["a2v_active_gain"],
        threshold=settings["mask_threshold"],
        force=True,
    )[0]
    latent = {"samples": as_pair(video, audio)}
    if settings["freeze_audio"]:
        latent["noise_mask"] = as_pair(torch.ones_like(video), torch.zeros_like(audio))
    noise = inputs["noise.video"], inputs.get("noise.audio", torch.ones_like(audio))
    sigmas = sigmas_of(scene, "refinement", start_sigma=settings["start_sigma"])

    results = run_stage(case, model, scene, INTEGRATION, latent, noise, sigmas)
    case.assert_relative(results)
    if settings["freeze_audio"]:
        assert torch.equal(results["final.audio"], audio)
