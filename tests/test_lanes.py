"""What the Stem Guider computes, beyond the vectors."""

from dataclasses import replace

import comfy.samplers
import nodes as host_nodes
import pytest
import torch
from comfy_extras import nodes_lt

from stemweave.core.soundwich.plan import split_lanes
from stemweave.core.soundwich.stages import INTEGRATION
from stemweave.nodes.host.values import pair
from stemweave.nodes.mechanisms import CarrierReplay, EntityRouter, SceneBroadcast
from stemweave.nodes.sampling import StemGuider
from stemweave.tests.graph import (
    SIGMAS,
    GivenNoise,
    capture,
    distance,
    empty_latent,
    encode,
    formation_guider,
    full_size_latent,
    guider_of,
    integration_guider,
    sample,
    sigmas_of,
    small_scene,
)
from stemweave.tests.rehearsal.stand_ins import VIDEO_VAE


def changed(scene, **changes):
    return small_scene(**(scene.model_dump() | changes))


def test_reordering_sources_reorders_stems(model):
    sources = [{"name": n, "prompt": n, "exclude": f"not {n}", "in_scene": False} for n in "abc"]
    scene, order = small_scene(sources=sources), [2, 0, 1]
    video, audio = (torch.randn_like(part) for part in empty_latent(scene)["samples"].unbind())
    moved = split_lanes(audio)[order].flatten(0, 1)[None]
    first = sample(
        guider_of(model, scene), empty_latent(scene), SIGMAS, GivenNoise(pair(video, audio))
    )
    scene = small_scene(sources=[sources[n] for n in order])
    second = sample(
        guider_of(model, scene), empty_latent(scene), SIGMAS, GivenNoise(pair(video, moved))
    )
    assert (
        distance([second[0], split_lanes(second[1])], [first[0], split_lanes(first[1])[order]])
        < 1e-5
    )


def test_prompts_may_be_longer_than_the_usual_1024_tokens(model):
    def render(words):
        sources = [{"name": "a", "prompt": "word " * words}, {"name": "b", "prompt": "short"}]
        scene = small_scene(sources=sources)
        return sample(guider_of(model, scene), empty_latent(scene), SIGMAS)

    assert 1e-3 < distance(render(1200), render(1300)) < 2


def test_suppressing_toward_zero_equals_a_quiet_carrier_of_zeros(model, scene):
    carriers = capture(model, scene, SIGMAS)[0]
    nothing = replace(carriers, quiet=replace(carriers.quiet, rms=0 * carriers.quiet.rms))

    def render(carriers, **settings):
        replaying = CarrierReplay.execute(model, scene, carriers, **settings)[0]
        return sample(guider_of(replaying, scene), empty_latent(scene), SIGMAS)

    toward_zero = render(replace(carriers, quiet=None), suppress_toward="zero")
    assert distance(toward_zero, render(nothing)) == 0
    assert distance(toward_zero, render(carriers)) > 1e-3


def test_a_scene_lane_left_out_of_integration_is_not_heard(model, scene):
    latent = full_size_latent(scene)
    video, audio = latent["samples"].unbind()

    def render(scene_lane, latent):
        own = changed(scene, method={"scene_lane": scene_lane})
        guider = guider_of(
            SceneBroadcast.execute(model, own)[0], own, INTEGRATION, audio_cfg=2, audio_rescale=0.7
        )
        return sample(guider, latent, SIGMAS, GivenNoise(latent["samples"]))

    kept, without = (
        render("formation", latent),
        render("off", {"samples": pair(video, audio[:, :-8])}),
    )
    assert torch.equal(kept[1][:, -8:], audio[:, -8:])
    assert distance([kept[0], kept[1][:, :-8]], without) == 0


def test_a_zero_noise_mask_freezes_one_lane(model, scene):
    latent = full_size_latent(scene)
    video, audio = latent["samples"].unbind()
    mask = torch.ones_like(audio)
    mask[:, 8:16] = 0
    latent["noise_mask"] = pair(torch.ones_like(video), mask)
    result = sample(integration_guider(model, scene), latent, sigmas_of(scene, "refinement"))[1]
    unchanged = [
        torch.equal(a, b) for a, b in zip(split_lanes(result), split_lanes(audio), strict=True)
    ]
    assert unchanged == [False, True, False, False]


def test_stock_guides_reach_every_pass_and_count_as_background(model, scene):
    vae = host_nodes.VAELoader().load_vae(VIDEO_VAE)[0]
    encoded, *texts = encode(scene)
    routed = EntityRouter.execute(model, scene)[0]

    def render(shade):
        video, audio = nodes_lt.LTXVSeparateAVLatent.execute(full_size_latent(scene)).args
        image = torch.full((1, 64, 128, 3), shade)
        *guided, video = nodes_lt.LTXVAddGuide.execute(*texts, vae, video, image, 8, 0.8).args
        guider = StemGuider.execute(
            routed, encoded, *guided, {"stage": INTEGRATION, "audio_cfg": 2}
        )[0]
        return sample(guider, nodes_lt.LTXVConcatAVLatent.execute(video, audio)[0], SIGMAS)

    (dark, dark_audio), (light, light_audio) = render(0.0), render(1.0)
    assert dark.shape[2] == scene.clip.latent_shape[0] + 1
    assert distance([dark[:, :, :-1]], [light[:, :, :-1]]) > 1e-4
    assert distance([dark_audio], [light_audio]) > 1e-6


@pytest.mark.parametrize("sampler", ["euler_ancestral", "heun", "dpm_2"])
def test_other_samplers_replay_carriers_too(model, scene, sampler):
    plain = sample(guider_of(model, scene), empty_latent(scene), SIGMAS, sampler=sampler)
    steered = sample(
        formation_guider(model, scene, SIGMAS), empty_latent(scene), SIGMAS, sampler=sampler
    )
    assert 1e-3 < distance(steered, plain) < 1


def test_previews_and_progress_get_the_latents_own_shapes(model, scene):
    latent, seen = empty_latent(scene)["samples"], []

    def callback(step, clean, noisy, total):
        seen.append((step, total, [part.shape for part in (*clean.unbind(), *noisy.unbind())]))

    guider_of(model, scene).sample(
        latent + 1, latent, comfy.samplers.ksampler("euler"), SIGMAS, callback=callback
    )
    shapes = [part.shape for part in latent.unbind()] * 2
    assert seen == [(0, 2, shapes), (1, 2, shapes)]
