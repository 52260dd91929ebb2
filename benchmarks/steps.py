"""One denoising step of the shipped plans and lane block, at the paper's size.

Every stem has a window and takes part in the scene, and the boxes cover half the picture.
"""

from collections.abc import Callable
from typing import Any

import comfy.ldm.modules.attention
import comfy.ops
import torch
from comfy.ldm.lightricks.av_model import LTXAVModel

from ..core.scene.clip import Clip
from ..core.scene.method import Broadcast, Formation, Gather, Integration, Replay, Router
from ..core.scene.reading import scene_from_data
from ..core.scene.scene import Scene
from ..core.soundwich.carriers import Carrier, Carriers
from ..core.soundwich.controls import Mechanisms, Run
from ..core.soundwich.masks import scene_tokens
from ..core.soundwich.plan import AUDIO_BINS, AUDIO_CHANNELS, VIDEO_CHANNELS
from ..core.soundwich.stages import Stage
from ..nodes.host.forward import Forward, lane_block
from .ltx import config_of

TEXT_TOKENS = 1024
DTYPE = torch.float32  # many CPUs only emulate bfloat16
Step = Callable[[], object]


def transformer(blocks: int, device: str) -> Any:
    config = config_of(blocks, connector_layers=0)
    return LTXAVModel(
        **config, dtype=DTYPE, device=device, operations=comfy.ops.disable_weight_init
    )


def _scene(stems: int) -> Scene:
    sources = [
        {
            "name": f"source {n}",
            "prompt": f"sound {n}",
            "kind": "dog",
            "windows": [[n, n + 2]],
            "box": [n / stems, 0, (n + 1) / stems, 0.5],
        }
        for n in range(stems)
    ]
    return scene_from_data({"picture": {"prompt": "picture", "frames": 249}, "sources": sources})


def _clip(scene: Scene, formation: bool) -> Clip:
    return scene.clip.halved() if formation else scene.clip


def _noise(net: Any, *shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=DTYPE, device=net.scale_shift_table.device)


def _forward(net: Any, clip: Clip, passes: int, lanes: int, options: dict[str, Any]) -> Step:
    video = _noise(net, passes, VIDEO_CHANNELS, *clip.latent_shape)
    audio = _noise(net, passes, AUDIO_CHANNELS, lanes * clip.audio_tokens, AUDIO_BINS)
    text = _noise(net, passes, TEXT_TOKENS, net.inner_dim + net.audio_inner_dim)
    sigma = torch.full((passes,), 0.9, device=video.device)
    exact = comfy.ldm.modules.attention.attention_pytorch
    options = options | {"optimized_attention_override": lambda _, *a, **k: exact(*a, **k)}
    return lambda: net([video, audio], (sigma, sigma), text, transformer_options=options)


def plain_pass(net: Any, formation: bool) -> Step:
    """The stock model with one audio lane."""
    return _forward(net, _clip(_scene(1), formation), 1, 1, {})


def lane_step(net: Any, formation: bool, stems: int) -> Step:
    """The first step, which is the dearest: Stem Formation gathers only in its first half."""
    scene, blocks = _scene(stems), net.transformer_blocks
    carrier = Carrier(
        torch.randn(1, len(blocks), net.audio_inner_dim).half(), torch.ones(1, len(blocks))
    )
    replay = Replay(), Carriers({"dog": carrier}, carrier)
    if formation:
        stage = Stage(scene, Formation(), Mechanisms(replay, gather=Gather()))
    else:
        router = Router(), scene_tokens(scene, {}, Router().threshold)
        stage = Stage(
            scene, Integration(), Mechanisms(replay, broadcast=Broadcast(), router=router)
        )
    clip = _clip(scene, formation)
    frames, rows, columns = clip.latent_shape
    device = net.scale_shift_table.device
    plan = stage.plan(
        Run(1, clip.audio_tokens, (rows, columns), frames * rows * columns, device, DTYPE)
    )
    width = net.inner_dim + net.audio_inner_dim
    texts = {
        name: _noise(net, 1, TEXT_TOKENS, width) for name in {*plan.video_texts, *plan.audio_texts}
    }
    options = Forward(blocks, lane_block(plan, texts, net.inner_dim), step=0).patched({})
    return _forward(net, clip, len(plan.passes), plan.lanes, options)
