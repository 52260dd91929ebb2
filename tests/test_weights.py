"""Lanes on quantised, low-precision, patched and offloaded weights."""

from functools import partial

import comfy.memory_management
import comfy.model_patcher
import comfy.ops
import comfy.samplers
import comfy.sd
import pytest
import torch
from comfy.patcher_extension import WrappersMP
from comfy.quant_ops import QuantizedTensor

from stemweave.core.soundwich.stages import INTEGRATION
from stemweave.nodes.mechanisms import SceneGather
from stemweave.tests.graph import (
    SIGMAS,
    both_stages,
    clear_carrier_cache,
    distance,
    empty_latent,
    encode,
    guider_of,
    load_model,
    sample,
    small_scene,
    with_lora,
)
from stemweave.tests.host import stock_v2a_reads_earlier_state
from stemweave.tests.rehearsal.stand_ins import DEV


def load(form, float_file):
    if form == "int8":
        model = load_model(DEV)
        assert isinstance(
            model.model.diffusion_model.transformer_blocks[0].attn2.to_q.weight, QuantizedTensor
        )
        return model
    return comfy.sd.load_diffusion_model(str(float_file), {"dtype": getattr(torch, form)})


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize(
    ("form", "rounding"), [("float32", 1e-5), ("int8", 5e-3), ("bfloat16", 2e-2)]
)
def test_one_lane_is_the_stock_model(float_file, form, rounding, lora):
    model = load(form, float_file)
    model = with_lora(model) if lora else model
    if not stock_v2a_reads_earlier_state():  # then the two agree only without A2V
        model.model_options["transformer_options"]["a2v_cross_attn"] = False
    scene = small_scene(sources=[{"name": "all", "prompt": "a yard"}])
    stock = comfy.samplers.CFGGuider(model)
    stock.set_conds(*encode(scene)[1:])
    ours = sample(guider_of(model, scene, INTEGRATION), empty_latent(scene), SIGMAS)
    assert distance(ours, sample(stock, empty_latent(scene), SIGMAS)) < rounding


@pytest.mark.parametrize("form", ["int8", "bfloat16"])
def test_both_stages_stay_near_float32_and_follow_a_lora(float_file, model, scene, form):
    exact = both_stages(with_lora(model), scene)
    error = distance(both_stages(with_lora(load(form, float_file)), scene), exact)
    assert error < 0.08
    assert distance(both_stages(model, scene), exact) > 3 * error


@pytest.mark.parametrize(("form", "rounding"), [("float32", 1e-4), ("int8", 0.08)])
def test_offloaded_weights_give_the_same_result(float_file, scene, form, rounding):
    def offload(executor, patcher, *arguments, **keywords):
        prepared = executor(patcher, *arguments, **keywords)
        patcher.partially_unload(patcher.offload_device, memory_to_free=2**40)
        assert patcher.model.model_lowvram and patcher.lowvram_patch_counter()
        return prepared

    resident = both_stages(with_lora(load(form, float_file)), scene)
    clear_carrier_cache()
    model = with_lora(load(form, float_file))
    model.add_wrapper(WrappersMP.PREPARE_SAMPLING, offload)
    assert distance(both_stages(model, scene), resident) < rounding


def streamed(model, calls=1):
    """The LoRA'd model as on a small GPU, where no patched weight stays in memory.

    ComfyUI's own code merges the LoRA into a staged copy of the weight. With prefetch, the copy
    is staged once for the block, and the LoRA is merged into it at every call.
    """
    patches, plain = model.patches, model.clone()
    plain.patches = {key: [] for key in patches}

    def stage(layer):
        parameters = [layer.weight, layer.bias]
        buffer = torch.empty(
            comfy.memory_management.vram_aligned_size(parameters), dtype=torch.uint8
        )
        for slot, value in zip(
            comfy.memory_management.interpret_gathered_like(parameters, buffer),
            parameters,
            strict=True,
        ):
            slot.copy_(value)
        geometry = comfy.memory_management.tensors_to_geometries(parameters)
        layer._prefetch = {
            "signature": None,
            "resident": False,
            "needs_cast": False,
            "xfer_dest": buffer,
            "cast_geometry": geometry,
        }

    def forward(layer, x):
        for _ in range(calls):
            weights = comfy.ops.resolve_cast_module_with_vbar(
                layer, x.dtype, x.device, x.dtype, None, False
            )
        return torch.nn.functional.linear(x, *weights)

    layers = [model.get_model_object(key.removesuffix(".weight")) for key in patches]
    for key, layer in zip(patches, layers, strict=True):
        layer.weight_lowvram_function = comfy.model_patcher.LowVramPatch(key, patches)
        layer.forward = partial(forward, layer)

    def block(arguments, extra):
        for layer in layers:
            stage(layer)
        return extra["original_block"](arguments)

    for index in range(len(model.model.diffusion_model.transformer_blocks)):
        plain.set_model_patch_replace(block, "dit", "double_block", index)
    return plain


def test_a_lora_on_streamed_weights_is_applied_once(float_file, scene):
    def render(prepare):
        model = prepare(with_lora(load("float32", float_file)))
        return sample(
            guider_of(SceneGather.execute(model, scene)[0], scene), empty_latent(scene), SIGMAS
        )

    resident = render(lambda model: model)
    assert distance(render(streamed), resident) < 1e-4
    # The simulation does show the fault that a second call of a layer would bring.
    assert distance(render(partial(streamed, calls=2)), resident) > 1e-2
