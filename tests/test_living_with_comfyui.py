"""Wrong wiring is refused before sampling, and other packs either act or are named."""

import subprocess
import sys

import comfy.model_management
import comfy.ops
import comfy.samplers
import comfy.sd
import pytest
import torch
from comfy.ldm.lightricks.model import LTXVModel
from comfy.ldm.modules.attention import optimized_attention
from comfy.patcher_extension import WrappersMP

from stemweave.core.errors import StemweaveError
from stemweave.core.soundwich.groups import Group
from stemweave.core.soundwich.stages import FORMATION, INTEGRATION
from stemweave.nodes.host.attention import attend
from stemweave.nodes.host.values import pair, scene_video
from stemweave.nodes.mechanisms import EntityRouter, SceneBroadcast, SceneGather
from stemweave.nodes.sampling import SceneSigmas, StemGuider
from stemweave.tests.graph import (
    SIGMAS,
    capture,
    distance,
    empty_latent,
    encode,
    formation_guider,
    full_size_latent,
    guider_of,
    sample,
    small_scene,
)
from stemweave.tests.host import host_runs_ltx_25
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.packs.stand_in_nodes import TextEncoder


@pytest.fixture
def unsampled(model):
    """A model that fails the test if it is ever loaded for sampling."""
    model.add_wrapper(WrappersMP.PREPARE_SAMPLING, lambda *_, **__: pytest.fail("it sampled"))
    return model


def run(model, scene, **keywords):
    return sample(guider_of(model, scene), empty_latent(scene), SIGMAS, **keywords)


def stock_run(model):
    scene = small_scene(sources=[{"name": "all", "prompt": "all"}])
    guider = comfy.samplers.CFGGuider(model)
    guider.set_conds(*encode(scene)[1:])
    return sample(guider, empty_latent(scene), SIGMAS)


def test_a_model_of_another_family_is_refused_by_file(scene, tmp_path):
    config = {
        "num_layers": 1,
        "num_attention_heads": 2,
        "attention_head_dim": 16,
        "cross_attention_dim": 32,
    }
    net = LTXVModel(**config, operations=comfy.ops.disable_weight_init)
    file = stand_ins.save(
        stand_ins.randomised(net, 0), {"transformer": config}, tmp_path / "silent.safetensors"
    )
    model = comfy.sd.load_diffusion_model(str(file))
    for use in (guider_of, SceneGather.execute, lambda m, s: capture(m, s, SIGMAS)):
        with pytest.raises(
            StemweaveError, match=r"silent.safetensors is of the LTXV family.*Load an LTX-2.5"
        ):
            use(model, scene)


def test_ltx_2_0_is_refused(scene, tmp_path):
    file = stand_ins.transformer(tmp_path / "old.safetensors", 0, cross_attention_adaln=False)
    with pytest.raises(StemweaveError, match=r"old.safetensors is an LTX-2.0"):
        guider_of(comfy.sd.load_diffusion_model(str(file)), scene)


@pytest.mark.parametrize("int8", [True, False])
def test_an_ltx_25_file_runs_or_names_the_comfyui_it_needs(scene, tmp_path, int8):
    file = stand_ins.transformer(tmp_path / "new.safetensors", 0, int8, ltx_25=True)
    model = comfy.sd.load_diffusion_model(str(file))
    if host_runs_ltx_25():
        assert all(part.isfinite().all() for part in run(model, scene))
        return
    for use in (guider_of, lambda m, s: capture(m, s, SIGMAS)):
        with pytest.raises(
            StemweaveError, match=r"new.safetensors is an LTX-2.5 file.*0\.32 or later"
        ):
            use(model, scene)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda v, a: v, "only video"),
        (lambda v, a: a, "video and audio together"),
        (lambda v, a: pair(v.repeat(2, 1, 1, 1, 1), a), "batch of one"),
        (lambda v, a: pair(v, a[:, :8]), "1 audio lanes, but the scene has 4"),
        (lambda v, a: pair(v, a[:, :, :9]), "9 audio tokens, but the scene needs 25"),
        (lambda v, a: pair(v[:, :, :2], a), "2 frames, but the scene needs 4"),
        (lambda v, a: pair(v.repeat(1, 1, 2, 1, 1), a), "8 frames, but the scene needs 4"),
    ],
)
def test_a_latent_that_does_not_fit_is_refused(unsampled, scene, spoil, message):
    latent = {"samples": spoil(*empty_latent(scene)["samples"].unbind())}
    with pytest.raises(StemweaveError, match=message):
        sample(guider_of(unsampled, scene), latent, SIGMAS)


def test_text_of_the_wrong_width_is_refused(unsampled, scene):
    with pytest.raises(StemweaveError, match="width 80, but the model takes 96"):
        guider_of(unsampled, scene, encoder=TextEncoder(width=80))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: c + c, "several prompts"),
        (lambda c: [[c[0][0], {"ref_audio": {}}]], "reference audio"),
        (lambda c: [[c[0][0], {"start_percent": 0.5}]], "timestep range"),
    ],
)
def test_conditioning_that_lanes_would_drop_is_refused(unsampled, scene, spoil, message):
    encoded, positive, negative = encode(scene)
    with pytest.raises(StemweaveError, match=message):
        StemGuider.execute(unsampled, encoded, spoil(positive), negative, {"stage": FORMATION})


@pytest.mark.parametrize(
    ("node", "stage", "name"),
    [
        (SceneGather, INTEGRATION, "Scene Gather"),
        (SceneBroadcast, FORMATION, "Scene Broadcast"),
    ],
)
def test_a_mechanism_in_the_wrong_stage_is_refused(model, scene, node, stage, name):
    with pytest.raises(StemweaveError, match=f"{name} has no part in {stage}"):
        guider_of(node.execute(model, scene)[0], scene, stage)


def test_routing_stem_formation_is_refused_unless_the_picture_is_given(unsampled, scene):
    guider = guider_of(EntityRouter.execute(unsampled, scene)[0], scene, FORMATION)
    with pytest.raises(StemweaveError, match="only when the picture is given"):
        sample(guider, empty_latent(scene), SIGMAS)


def test_routing_a_latent_that_was_not_upscaled_is_refused(unsampled, scene):
    guider = guider_of(EntityRouter.execute(unsampled, scene)[0], scene, INTEGRATION)
    with pytest.raises(StemweaveError, match="Upscale"):
        sample(guider, empty_latent(scene), SIGMAS)


def test_mechanisms_are_not_silently_ignored_by_a_stock_guider(unsampled, scene):
    with pytest.raises(StemweaveError, match="only under the Stem Guider"):
        stock_run(SceneGather.execute(unsampled, scene)[0])


def test_the_scene_wins_over_a_widget_and_the_node_says_so():
    scene = small_scene(method={"sigmas": {"steps": 6}})
    output = SceneSigmas.execute(scene, {"schedule": "standard", "steps": 40})
    assert len(output[0]) == 7
    assert output.ui["text"] == ["The scene sets steps to 6, so this node's 40 is not used."]


def test_a_cancelled_run_leaves_nothing_behind(model, scene):
    before = stock_run(model)
    guider = formation_guider(model, scene, SIGMAS)
    whole, held = sample(guider, empty_latent(scene), SIGMAS), set(vars(guider))
    latent = empty_latent(scene)["samples"]

    def cancel(*_):
        comfy.model_management.interrupt_current_processing()

    with pytest.raises(comfy.model_management.InterruptProcessingException):
        guider.sample(latent + 1, latent, comfy.samplers.ksampler("euler"), SIGMAS, callback=cancel)
    assert set(vars(guider)) == held
    assert distance(stock_run(model), before) == 0
    assert distance(sample(guider, empty_latent(scene), SIGMAS), whole) == 0


@pytest.mark.parametrize("before_ours", [True, False])
def test_another_packs_block_patch_acts_around_ours(model, scene, before_ours):
    def patched(model, factor):
        def scale_video(arguments, extra):
            video, audio = extra["original_block"](arguments)["img"]
            return {"img": (video * factor, audio)}

        model = model.clone()
        model.set_model_patch_replace(scale_video, "dit", "double_block", 0)
        return model

    def render(factor):
        if before_ours:
            return run(SceneGather.execute(patched(model, factor), scene)[0], scene)
        return run(patched(SceneGather.execute(model, scene)[0], factor), scene)

    alone = run(SceneGather.execute(model, scene)[0], scene)
    assert distance(render(1), alone) == 0
    assert distance(render(2), alone) > 1e-2


def test_another_packs_attention_sees_every_call_and_none_is_masked(model, scene):
    calls = set()

    def theirs(attention, *arguments, **keywords):
        calls.add((keywords.get("mask") is not None, keywords.get("low_precision_attention", True)))
        return attention(*arguments, **keywords)

    model.model_options["transformer_options"]["optimized_attention_override"] = theirs
    guider = guider_of(EntityRouter.execute(model, scene)[0], scene, INTEGRATION)
    sample(guider, full_size_latent(scene), SIGMAS)
    assert calls == {(False, True)}


@pytest.mark.parametrize("honours_override", [True, False])
def test_a_replaced_attention_layer_that_would_mix_the_lanes_is_named(
    model, scene, honours_override
):
    layer = model.model.diffusion_model.transformer_blocks[0].audio_attn2

    def theirs(x, context, transformer_options):
        options = transformer_options if honours_override else {}
        return type(layer).forward(layer, x, context[:, :9], transformer_options=options)

    model.add_object_patch("diffusion_model.transformer_blocks.0.audio_attn2.forward", theirs)
    with pytest.raises(StemweaveError, match="replaces the model's text, audio or audio-video"):
        run(model, scene)


def test_a_replaced_block_forward_is_named_but_a_siblings_is_not_ours(model, scene):
    key = "diffusion_model.transformer_blocks.1.forward"
    alone, sibling = run(model, scene), model.clone()
    sibling.add_object_patch(key, lambda x, **_: x)
    with pytest.raises(StemweaveError, match=key):
        guider_of(sibling, scene)
    stock_run(sibling)
    assert distance(run(model, scene), alone) == 0


def test_a_replaced_block_loop_is_named(model, scene):
    model.add_object_patch("diffusion_model._process_transformer_blocks", lambda x, *_, **__: x)
    with pytest.raises(StemweaveError, match="loop over its blocks"):
        run(model, scene)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda arguments: {"a_context": 2 * arguments["a_context"]},
            "changes the text of block 0",
        ),
        (lambda arguments: {"novel_bias": 1}, "novel_bias"),
    ],
)
def test_block_arguments_that_would_be_ignored_are_named(model, scene, change, message):
    def patch(arguments, extra):
        return extra["original_block"](arguments | change(arguments))

    model.set_model_patch_replace(patch, "dit", "double_block", 0)
    with pytest.raises(StemweaveError, match=message):
        run(model, scene)


def test_cfg_hooks_are_named(model, scene):
    with pytest.raises(StemweaveError, match="cfg_pp"):
        run(model, scene, sampler="euler_cfg_pp")
    model.set_model_sampler_post_cfg_function(lambda arguments: arguments["denoised"])
    with pytest.raises(StemweaveError, match="post-CFG hook"):
        guider_of(model, scene)


def test_a_non_finite_picture_names_its_stage(model, scene):
    model.model.diffusion_model.proj_out.bias.fill_(torch.nan)
    with pytest.raises(
        StemweaveError, match="Stem Formation gave non-finite values in the picture"
    ):
        run(model, scene)


def test_a_keyword_that_the_host_adds_is_passed_on(model, scene, monkeypatch):
    seen, stock = [], comfy.samplers.CFGGuider.sample

    def newer(guider, *arguments, novel=None, **keywords):
        seen.append(novel)
        return stock(guider, *arguments, **keywords)

    monkeypatch.setattr(comfy.samplers.CFGGuider, "sample", newer)
    latent, euler = empty_latent(scene)["samples"], comfy.samplers.ksampler("euler")
    guider_of(model, scene).sample(latent + 1, latent, euler, SIGMAS, novel="kept")
    assert seen == ["kept"]


def test_attention_that_is_given_its_heads_apart_has_the_same_result():
    q, k, v = torch.randn(3, 1, 6, 8)
    groups = [Group(slice(0, 2), slice(3, 6)), Group(slice(2, 6), slice(0, 3))]

    def flat(x, context, transformer_options):
        return optimized_attention(q, k, v, 2, transformer_options=transformer_options)

    def by_head(x, context, transformer_options):
        apart = (each.unflatten(2, (2, 4)).transpose(1, 2) for each in (q, k, v))
        forms = {"skip_reshape": True, "skip_output_reshape": True}
        attended = optimized_attention(*apart, 2, **forms, transformer_options=transformer_options)
        return attended.transpose(1, 2).flatten(2)

    assert torch.equal(attend(by_head, q, k, groups, {}), attend(flat, q, k, groups, {}))


def test_an_audio_latent_is_not_called_video(scene):
    audio = empty_latent(scene)["samples"].unbind()[1]
    with pytest.raises(StemweaveError, match="holds only audio"):
        scene_video(audio, scene, guided=False)


WITHOUT_A_MODULE = """
import asyncio, sys, stemweave
from stemweave.tests.host import import_host
import_host(sys.argv[1])
import comfy.sd, comfy_api.latest
sys.modules[sys.argv[2]] = None
print(len(asyncio.run(asyncio.run(stemweave.comfy_entrypoint()).get_node_list())))
"""


def test_a_part_that_the_host_lacks_costs_only_the_nodes_that_need_it(nodes, tmp_path):
    def loaded_without(module):
        command = [sys.executable, "-P", "-c", WITHOUT_A_MODULE, tmp_path, module]
        return int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])

    assert loaded_without("comfy.model_prefetch") == len(nodes)
    assert 0 < loaded_without("comfy.conds") < len(nodes)
