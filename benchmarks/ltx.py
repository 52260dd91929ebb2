"""LTX-2.5's transformer on random weights, at its real size unless told otherwise."""

import json
from collections.abc import Mapping
from typing import Any

import comfy.ops
import torch
from comfy.ldm.lightricks.av_model import LTXAVModel
from comfy.quant_ops import QuantizedTensor
from torch import Tensor

BLOCKS = 48


def config_of(
    blocks: int = BLOCKS,
    heads: int = 32,
    video_head: int = 128,
    audio_head: int = 64,
    connector_layers: int = 8,
) -> dict[str, Any]:
    return {
        "num_layers": blocks,
        "num_attention_heads": heads,
        "attention_head_dim": video_head,
        "cross_attention_dim": heads * video_head,
        "audio_num_attention_heads": heads,
        "audio_attention_head_dim": audio_head,
        "audio_cross_attention_dim": heads * audio_head,
        "connector_num_layers": connector_layers,
        "connector_num_attention_heads": heads,
        "connector_attention_head_dim": video_head,
        "audio_connector_num_attention_heads": heads,
        "audio_connector_attention_head_dim": audio_head,
        "apply_gated_attention": True,
        "connector_apply_gated_attention": True,
        "cross_attention_adaln": True,
        "caption_proj_before_connector": True,
        "caption_projection_first_linear": False,
        "use_middle_indices_grid": True,
        "causal_temporal_positioning": True,
        "rope_type": "split",
        "frequencies_precision": "float64",
        "timestep_scale_multiplier": 1000,
        "av_ca_timestep_scale_multiplier": 1000,
        "ff_bias": False,
        "use_keyframes_abs_pos_embedding": True,
    }


def as_int8(tensors: Mapping[str, Tensor], group: int = 256) -> dict[str, Tensor]:
    """The blocks' matrices in the released INT8 convrot form. `group` is the rotation's size."""
    quantised = dict(tensors)
    how = {"format": "int8_tensorwise", "convrot": True, "convrot_groupsize": group}
    for name, weight in tensors.items():
        if name.startswith("transformer_blocks") and name.endswith(".weight") and weight.ndim == 2:
            if "gate_logits" in name:
                continue
            packed = QuantizedTensor.from_float(
                weight,
                "TensorWiseINT8Layout",
                per_channel=True,
                convrot=True,
                convrot_groupsize=group,
            )
            layer = name.removesuffix("weight")
            quantised[name] = packed._qdata
            quantised[f"{layer}weight_scale"] = packed._params.scale
            quantised[f"{layer}comfy_quant"] = torch.tensor(list(json.dumps(how).encode())).byte()
    return quantised


def transformer(blocks: int, device: torch.device | str, int8: bool = False, **sizes: int) -> Any:
    """In bfloat16, without text connectors. Each block has its own copy of the same weights."""

    def built(count: int, operations: Any) -> Any:
        config = config_of(count, connector_layers=0, **sizes)
        return LTXAVModel(**config, dtype=torch.bfloat16, device=device, operations=operations)

    net = built(1 if int8 else blocks, comfy.ops.disable_weight_init)
    for parameter in net.parameters():
        parameter.data.normal_(std=0.02)
    if not int8:
        return net.requires_grad_(False)
    first = as_int8(net.state_dict())
    net = built(blocks, comfy.ops.mixed_precision_ops({}, torch.bfloat16))
    net.load_state_dict(
        {
            name.replace("transformer_blocks.0.", f"transformer_blocks.{n}."): weight.clone()
            for name, weight in first.items()
            for n in range(blocks if name.startswith("transformer_blocks") else 1)
        }
    )
    return net.requires_grad_(False)
