"""An identity for a MODEL's weights that survives a restart and never reads the whole file."""

import hashlib
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ...core.files import sample_file
from ...core.soundwich.carriers import Weights
from .model import KEY, Model, source_file
from .values import Conditioning

_TENSOR_SAMPLES = 16_384

# Per loaded model, since ComfyUI keeps using it if its file is then replaced.
_file_digests: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def identify(model: Model) -> Weights | None:
    """None if the loader does not name its file, or another node changes weights out of sight."""
    file = source_file(model)
    if file is None or model.injections or model.weight_wrapper_patches:
        return None
    loader_options = [part for part in model.cached_patcher_init[1] if isinstance(part, dict)]
    cast_to = [options["dtype"] for options in loader_options if options.get("dtype")]
    cast_to += ["int8" for options in loader_options if options.get("int8")]
    if model.model not in _file_digests:
        _file_digests[model.model] = hashlib.sha256(b"".join(sample_file(file)))
    digest = _file_digests[model.model].copy()
    for part in _sample([cast_to, model.patches]):
        digest.update(part)
    layers = f"with {len(model.patches)} weights patched" if model.patches else "with no LoRA"
    return Weights(digest.hexdigest(), f"{file.name} {layers}, {digest.hexdigest()[:8]}")


def loaded_digest(patcher: Model) -> str:
    """For a VAE or a text encoder, whose loaders do not all name their files."""
    samples = _sample([dict(patcher.model.state_dict()), patcher.patches])
    return hashlib.sha256(b"".join(samples)).hexdigest()


def text_digest(conditioning: Conditioning) -> str:
    """Of what a prompt was encoded to, which differs with the text encoder and its LoRAs."""
    return hashlib.sha256(b"".join(_sample([text for text, _ in conditioning]))).hexdigest()


def other_patches(model: Model) -> list[str]:
    """Where other packs have patched the model's computation. Their settings cannot be seen."""
    options = model.model_options["transformer_options"]
    blocks = options.get("patches_replace", {}).get("dit", {})
    wrappers = [key for keyed in model.wrappers.values() for key in keyed if key != KEY]
    flags = [item for item in options.items() if isinstance(item[1], int | float | str)]
    return sorted(map(str, [*model.object_patches, *blocks, *wrappers, *flags]))


def _sample(value: Any) -> Iterator[bytes]:
    """Weight patches are nests of strengths, tensors, and adapters that hold tensors."""
    if isinstance(value, torch.Tensor):
        # An odd stride visits every column of a matrix whose sides are powers of two.
        stride = value.numel() // _TENSOR_SAMPLES | 1
        yield str(tuple(value.shape)).encode()
        yield value.detach().flatten()[::stride].float().cpu().numpy().tobytes()
    elif isinstance(value, dict):
        yield from _sample(sorted(value.items()))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _sample(part)
    elif hasattr(value, "weights"):
        yield from _sample([type(value).__name__, value.weights])
    else:
        yield f"{getattr(value, '__qualname__', value)};".encode()
