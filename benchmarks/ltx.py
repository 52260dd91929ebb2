"""LTX-2.5's transformer on random weights, at its real size unless told otherwise."""

from typing import Any

import comfy.ops
import torch
from comfy.ldm.lightricks.av_model import LTXAVModel

from ..core.soundwich.ltx_config import config_of
from ..nodes.host.quantising import as_int8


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
