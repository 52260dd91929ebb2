"""One denoising step of the shipped plans and lane block, at the paper's size.

Every stem has a window and a kind of its own, and takes part in the scene. The boxes cover half
the picture.
"""

from dataclasses import dataclass
from typing import Any

import comfy.ldm.modules.attention
import torch

from ..core.scene.clip import Clip
from ..core.scene.method import Broadcast, Formation, Gather, Integration, Replay, Router
from ..core.scene.reading import scene_from_data
from ..core.scene.recipes import PRESETS
from ..core.scene.scene import Scene
from ..core.soundwich.carriers import Carrier, Carriers, Recorder
from ..core.soundwich.controls import Mechanisms, Run
from ..core.soundwich.masks import scene_tokens
from ..core.soundwich.plan import AUDIO_BINS, AUDIO_CHANNELS, VIDEO_CHANNELS, Plan
from ..core.soundwich.recordings import Recording
from ..core.soundwich.stages import Stage, recording_plan
from ..nodes.host.forward import Forward

TEXT_TOKENS = 1024
DTYPE = torch.bfloat16


def paper_scene(stems: int) -> Scene:
    sources = [
        {
            "name": f"source {n}",
            "prompt": f"sound {n}",
            "kind": kind,
            "windows": [[n, n + 2]],
            "box": [n / stems, 0, (n + 1) / stems, 0.5],
        }
        for n, kind in zip(range(stems), PRESETS, strict=False)
    ]
    return scene_from_data({"picture": {"prompt": "picture", "frames": 249}, "sources": sources})


@dataclass(frozen=True)
class Step:
    """Call it to run the step. Without a plan, it is a plain pass: the stock model on one lane."""

    net: Any
    clip: Clip
    plan: Plan | None = None
    layout: Any = Forward

    def __call__(self) -> None:
        net, clip, plan = self.net, self.clip, self.plan
        passes, lanes = (len(plan.passes), plan.lanes) if plan else (1, 1)
        video = self._noise(passes, VIDEO_CHANNELS, *clip.latent_shape)
        audio = self._noise(passes, AUDIO_CHANNELS, lanes * clip.audio_tokens, AUDIO_BINS)
        text = self._noise(1, TEXT_TOKENS, net.inner_dim + net.audio_inner_dim)
        sigmas = (torch.full((passes,), 0.9, device=video.device),) * 2
        exact = comfy.ldm.modules.attention.attention_pytorch
        options = {"optimized_attention_override": lambda _, *a, **k: exact(*a, **k)}
        if plan:
            texts = dict.fromkeys([*plan.video_texts, *plan.audio_texts], text)
            options = self.layout(net, plan, texts).patched(options, step=0)
        net([video, audio], sigmas, text.repeat(passes, 1, 1), transformer_options=options)

    def _noise(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=DTYPE, device=self.net.scale_shift_table.device)


def stage_step(net: Any, settings: Formation | Integration, stems: int) -> Step:
    """The first step, which is the dearest: Stem Formation gathers only in its first half."""
    scene, blocks = paper_scene(stems), len(net.transformer_blocks)
    carrier = Carrier(torch.randn(1, blocks, net.audio_inner_dim).half(), torch.ones(1, blocks))
    replay = Replay(), Carriers({source.kind: carrier for source in scene.sources}, carrier)
    if isinstance(settings, Formation):
        clip, mechanisms = scene.clip.halved(), Mechanisms(replay, gather=Gather())
    else:
        router = Router(), scene_tokens(scene, {}, Router().threshold)
        clip, mechanisms = scene.clip, Mechanisms(replay, broadcast=Broadcast(), router=router)
    frames, rows, columns = clip.latent_shape
    device = net.scale_shift_table.device
    run = Run(1, clip.audio_tokens, (rows, columns), frames * rows * columns, device, DTYPE)
    return Step(net, clip, Stage(scene, settings, mechanisms).plan(run))


def recording_step(net: Any, recording: Recording) -> Step:
    means = net.scale_shift_table.new_empty(1, len(net.transformer_blocks), net.audio_inner_dim)
    recorder = Recorder(means, recording.recipe.quantile, recording.loudest)
    return Step(net, recording.clip, recording_plan(recording.recipe, recorder))
