"""What a step costs, in arithmetic, calls and memory, and the work that is left out."""

from collections import Counter
from dataclasses import replace

import comfy.model_management
import pytest
import torch
from comfy.patcher_extension import WrappersMP
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from stemweave.benchmarks import arithmetic, blocks, ltx
from stemweave.benchmarks.baseline import Baseline
from stemweave.benchmarks.steps import stage_step
from stemweave.core.errors import StemweaveError
from stemweave.core.scene.method import Formation, Integration
from stemweave.core.soundwich.ltx_config import BLOCKS
from stemweave.core.soundwich.stages import INTEGRATION, Stage
from stemweave.nodes.host.material import frozen
from stemweave.nodes.host.memory import Need
from stemweave.nodes.mechanisms import SceneGather
from stemweave.tests.graph import (
    SIGMAS,
    CountingEncoder,
    both_stages,
    distance,
    empty_latent,
    formation_guider,
    full_size_latent,
    guider_of,
    integration_guider,
    sample,
    sigmas_of,
    small_scene,
    with_lora,
)


def batch_sizes(layer):
    sizes = []
    layer.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    return sizes


@pytest.fixture
def videos(model):
    """How many videos each forward has."""
    return batch_sizes(model.model.diffusion_model.transformer_blocks[0].attn1)


def test_the_arithmetic_meets_its_targets():
    figures = arithmetic.measure()
    for stage, floor, limits in [
        ("formation", 4, (352, 375, 421)),
        ("integration", 1, (402, 410, 425)),
    ]:
        for counted, limit in zip(figures[f"{stage}_tflop"].values(), limits, strict=True):
            assert floor * figures[f"{stage}_plain_pass_tflop"] < counted <= limit
    assert figures["draft_pflop"] <= 11.7 < figures["generation_pflop"]
    assert figures["generation_pflop"] < figures["first_run_pflop"] <= 55


@pytest.mark.parametrize(("settings", "authors"), [(Formation(), 483.6), (Integration(), 502.9)])
def test_the_baseline_does_the_arithmetic_of_the_authors_code(settings, authors):
    one, two = (
        arithmetic.tflop(
            replace(stage_step(ltx.transformer(n, "meta"), settings, 4), layout=Baseline)
        )
        for n in (1, 2)
    )
    assert one + (BLOCKS - 1) * (two - one) == pytest.approx(authors, rel=1e-3)


def test_the_gpu_benchmarks_int8_model_runs():
    net = ltx.transformer(2, "cpu", int8=True, heads=4, video_head=64, audio_head=64)
    assert net.transformer_blocks[1].attn1.to_q.weight._qdata.dtype == torch.int8
    step = stage_step(net, Formation(), 2)
    figures = blocks.compare(replace(step, clip=replace(step.clip, width=32, height=32)))
    assert 0 < figures["peak_gb"]["plain_pass"] < figures["peak_gb"]["ours"]


@pytest.mark.parametrize("settings", [Formation(), Formation(draft=True), Integration(audio_cfg=2)])
def test_each_weight_is_used_once_a_step_and_nothing_waits_for_the_device(settings):
    net, calls = ltx.transformer(2, "meta"), Counter()  # where reading a value back would raise
    layers = [layer for layer in net.transformer_blocks.modules() if hasattr(layer, "weight")]
    for layer in layers:
        layer.register_forward_pre_hook(lambda called, _: calls.update([called]))
    stage_step(net, settings, 4)()
    assert calls == Counter(layers)


@pytest.mark.parametrize(
    ("settings", "passes"),
    [
        ({}, 4),
        ({"audio_cfg": 1}, 3),
        ({"video_cfg": 1}, 3),
        ({"audio_cfg": 1, "video_cfg": 1}, 2),
        ({"draft": True}, 2),
        ({"draft": True, "video_cfg": 1}, 1),
    ],
)
def test_a_step_is_one_forward_with_one_video_per_pass(model, scene, videos, settings, passes):
    sample(guider_of(model, scene, **settings), empty_latent(scene), SIGMAS)
    assert videos == [passes] * 2


def test_skipping_a_pass_equals_guiding_by_one(model, scene):
    def guided(scale):
        guider = guider_of(model, scene, audio_cfg=scale, video_cfg=scale)
        return sample(guider, empty_latent(scene), SIGMAS)

    assert distance(guided(1), guided(1 + 1e-7)) < 1e-5


@pytest.mark.parametrize("picture", [True, False])
def test_a_frozen_picture_or_frozen_sound_is_not_guided(model, videos, picture):
    scene = small_scene(sources=[{"name": "voice", "prompt": "speaks"}])
    latent = frozen(empty_latent(scene), scene, () if picture else ["voice"], picture)
    sample(guider_of(model, scene), latent, SIGMAS)
    assert videos == [2, 2]


def test_a_refit_leaves_out_the_stems_that_the_picture_cannot_hear(model, monkeypatch):
    sources = small_scene().resolved()["sources"]
    method = small_scene().resolved()["method"] | {"scene_lane": "off"}
    scene = small_scene(sources=[sources[2], *sources[:2]], method=method)
    guider, latent = (
        integration_guider(model, scene),
        frozen(full_size_latent(scene), scene, scene.names),
    )
    lanes = batch_sizes(model.model.diffusion_model.transformer_blocks[0].audio_attn1)
    fewer = sample(guider, latent, sigmas_of(scene, "refinement"))
    monkeypatch.setattr(Stage, "heard_by_picture", lambda stage: stage)
    assert distance(fewer, sample(guider, latent, sigmas_of(scene, "refinement"))) < 1e-5
    assert lanes == [2] * 8 + [3] * 8


def test_draft_guidance_reads_the_papers_first_and_fourth_passes(model, scene):
    def passes(**settings):
        seen, watched = [], SceneGather.execute(model, scene)[0]
        watched.add_wrapper(
            WrappersMP.DIFFUSION_MODEL, lambda run, *a, **k: seen.append(run(*a, **k)) or seen[-1]
        )
        sample(guider_of(watched, scene, **settings), empty_latent(scene), SIGMAS[::2])
        return seen[0]

    (video, audio), (draft_video, draft_audio) = passes(), passes(draft=True)
    assert distance([draft_video[:2], draft_audio[0]], [video[[0, 3]], audio[0]]) < 1e-5
    assert 1e-5 < distance([draft_audio[2]], [audio[1]]) < distance([draft_audio[2]], [audio[0]])
    # If the video hears nothing, it is the same whichever stems sound beside it.
    model.model_options["transformer_options"]["a2v_cross_attn"] = False
    assert distance([passes(draft=True)[1][2]], [passes()[1][1]]) < 1e-5


@pytest.mark.parametrize(
    ("draft", "fit", "forwards"), [(False, 3, [3, 1]), (False, 0, [1] * 4), (True, 1, [1, 1])]
)
def test_passes_that_do_not_fit_together_run_in_groups(
    model, scene, videos, monkeypatch, draft, fit, forwards
):
    host, asked, needs = comfy.model_management, [], []
    guider = formation_guider(model, scene, SIGMAS, draft=draft)
    load, of = host.load_models_gpu, Need.of
    monkeypatch.setattr(host, "load_models_gpu", lambda *a, **k: asked.append(k) or load(*a, **k))
    monkeypatch.setattr(Need, "of", lambda *a: needs.append(of(*a)) or needs[-1])
    together = sample(guider, empty_latent(scene), SIGMAS)
    need = needs[0].per_pass
    assert asked[0]["minimum_memory_required"] == pytest.approx((4 - draft) * need, rel=0.01)

    spare = host.get_total_memory(model.load_device) - host.minimum_inference_memory()
    monkeypatch.setattr(
        host, "EXTRA_RESERVED_VRAM", host.EXTRA_RESERVED_VRAM + spare - (fit + 0.5) * need
    )
    videos.clear()
    assert distance(sample(guider, empty_latent(scene), SIGMAS), together) < 1e-5
    assert videos == forwards * 2


def test_running_out_of_memory_halves_the_group_until_nothing_is_left_to_try(model, scene, videos):
    guider, room = formation_guider(model, scene, SIGMAS), 2
    together = sample(guider, empty_latent(scene), SIGMAS)

    def small_card(_, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError

    model.model.diffusion_model.transformer_blocks[1].attn1.register_forward_pre_hook(small_card)
    videos.clear()
    assert distance(sample(guider, empty_latent(scene), SIGMAS), together) < 1e-5
    assert videos == [4, 2, 2, 2, 2]
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        sample(guider, empty_latent(scene), SIGMAS)


def test_easycache_is_refused_once_the_passes_are_split(model, scene):
    from comfy_extras.nodes_easycache import EasyCacheNode

    def small_card(_, inputs):
        if len(inputs[0]) > 2:
            raise RuntimeError("aimdo memory compile error")

    guider = guider_of(EasyCacheNode.execute(model, 0.2, 0.15, 0.95, False)[0], scene)
    model.model.diffusion_model.transformer_blocks[1].attn1.register_forward_pre_hook(small_card)
    with pytest.raises(StemweaveError, match="Remove EasyCache"):
        sample(guider, empty_latent(scene), SIGMAS)


def test_a_changed_scene_encodes_and_connects_only_its_new_prompts(model, scene):
    def render(model, scene):
        encoded.clear(), connected.clear()
        return sample(guider_of(model, scene, INTEGRATION, encoder), empty_latent(scene), SIGMAS)

    encoder = CountingEncoder()
    encoded = encoder.seen
    connected = batch_sizes(model.model.diffusion_model.video_embeddings_connector)
    first = render(model, scene)
    assert len(connected) == 5
    assert distance(render(model.clone(), small_scene(name="again")), first) == 0
    assert (encoded, connected) == ([], [])
    render(model, small_scene(picture=scene.resolved()["picture"] | {"prompt": "a lane"}))
    assert len(encoded) == len(connected) == 2  # the picture's and the scene lane's
    render(with_lora(model), scene)
    assert len(connected) == 5


def test_nothing_allocated_inside_a_block_outlives_it(model, scene):
    made, survivors = [], []

    class Allocations(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            def storages(values):
                tensors = (t for t in tree_leaves(values) if isinstance(t, torch.Tensor))
                return {StorageWeakRef(tensor.untyped_storage()) for tensor in tensors}

            result = function(*args, **(kwargs or {}))
            made.extend(storages(result) - storages((args, kwargs)))
            return result

    def watch(arguments, extra):
        made.clear()
        with Allocations():
            result = extra["original_block"](arguments)
        assert made
        survivors.append(sum(not storage.expired() for storage in made))
        return result

    model.set_model_patch_replace(watch, "dit", "double_block", 0)
    both_stages(model, scene)
    assert set(survivors) == {0}
