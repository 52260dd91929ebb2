"""How much device memory a step needs beside the weights, and so how many passes run together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import torch

from ...core.soundwich.plan import Plan
from .model import Model, Transformer

# How many tensors of a stream's width are alive at once, for each of its tokens. `bench blocks`
# measures the peak beside this estimate. A noise mask gives every token its own timestep values.
_STATES = 15
_TIMESTEPS = 4
_TEXT_STATES = 2
_TEXT_TOKENS = 1024


@dataclass(frozen=True)
class Need:
    per_pass: int  # bytes

    @classmethod
    def of(
        cls,
        plan: Plan,
        sizes: Transformer,
        shapes: Sequence[torch.Size],
        dtype: torch.dtype,
        masked: bool,
    ) -> "Need":
        video, audio = shapes[0][2:].numel() * sizes.video_width, shapes[1][2] * sizes.audio_width
        text = _TEXT_TOKENS * (sizes.video_width + plan.lanes * sizes.audio_width)
        values = (_STATES + masked * _TIMESTEPS) * (video + audio) + _TEXT_STATES * text
        return cls(values * dtype.itemsize)

    def passes_that_fit(self, device: torch.device) -> int:
        """If need be with every weight offloaded, since each further forward moves them again."""
        host = comfy.model_management
        room = host.get_total_memory(device) - host.minimum_inference_memory()
        return max(int(room // self.per_pass), 1)

    def reserve(
        self, passes: int, executor: Any, model: Model, _: Any, *rest: Any, **more: Any
    ) -> Any:
        """A PREPARE_SAMPLING wrapper. The host asks only for a shape, so give one of that cost."""
        elements = passes * self.per_pass / model.model.memory_required([1, 1, 1])
        return executor(model, (1, 1, round(elements)), *rest, **more)
