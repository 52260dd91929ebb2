"""An identity for a MODEL's weights that survives a restart and never reads the whole file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ...core.soundwich.carriers import Weights
from .model import Model, source_file

_FILE_SAMPLES = 1024
_SAMPLE_BYTES = 4096
_MAX_HEADER_BYTES = 2**24
_TENSOR_SAMPLES = 16_384


def identify(model: Model) -> Weights | None:
    """None if the loader does not name its file, or another node changes weights out of sight."""
    file = source_file(model)
    if file is None or model.injections or model.weight_wrapper_patches:
        return None
    loader_options = [part for part in model.cached_patcher_init[1] if isinstance(part, dict)]
    cast_to = [options["dtype"] for options in loader_options if options.get("dtype")]
    digest = hashlib.sha256()
    for part in (*_sample_file(file), *_sample([cast_to, model.patches])):
        digest.update(part)
    layers = f"with {len(model.patches)} weights patched" if model.patches else "with no LoRA"
    return Weights(digest.hexdigest(), f"{file.name} {layers}, {digest.hexdigest()[:8]}")


def _sample_file(path: Path) -> Iterator[bytes]:
    """The size, the safetensors header, and evenly spaced runs of bytes."""
    size = path.stat().st_size
    yield str(size).encode()
    with path.open("rb") as file:
        yield file.read(min(int.from_bytes(file.read(8), "little"), _MAX_HEADER_BYTES))
        for offset in range(0, size, max(size // _FILE_SAMPLES, _SAMPLE_BYTES)):
            file.seek(offset)
            yield file.read(_SAMPLE_BYTES)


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
