"""An LTX transformer's weights in INT8, as Lightricks release them for ComfyUI."""

import json
from collections.abc import Mapping

import torch
from comfy.quant_ops import QuantizedTensor
from torch import Tensor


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
