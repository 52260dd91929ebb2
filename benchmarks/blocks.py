"""Time and peak memory of a step on real-width blocks: ours, the baseline's, and a plain pass.

A CPU runs one bfloat16 block with four stems. A CUDA GPU runs all 48 in INT8 convrot, with 2, 4
and 8 stems.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Any

import comfy.model_management
import torch

from ..core.scene.method import Formation, Integration
from ..core.soundwich.ltx_config import BLOCKS
from ..nodes.host.memory import Need
from ..nodes.host.model import Transformer
from .baseline import Baseline
from .ltx import transformer
from .steps import DTYPE, Step, stage_step

ROUNDS = 2


def _now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def seconds(step: Step) -> tuple[float, float]:
    """For one block, and for all that comes before and after the blocks."""
    net, inside = step.net, []
    device, loop = net.scale_shift_table.device, net._process_transformer_blocks

    def timed(*arguments: Any, **keywords: Any) -> Any:
        began, result = _now(device), loop(*arguments, **keywords)
        inside.append(_now(device) - began)
        return result

    net._process_transformer_blocks, began = timed, _now(device)
    try:
        step()
    finally:
        del net._process_transformer_blocks
    return sum(inside) / len(net.transformer_blocks), _now(device) - began - sum(inside)


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that torch's allocator holds at once, above what it held before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    assert profile.kineto_results
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(e.nbytes() for e in sorted(changes, key=lambda e: e.start_ns())))


def _estimate(step: Step) -> int:
    """What ComfyUI is told."""
    net, plan, clip = step.net, step.plan, step.clip
    assert plan
    sizes = Transformer(BLOCKS, net.inner_dim, net.audio_inner_dim)
    shapes = [
        torch.Size([1, 1, *clip.latent_shape]),
        torch.Size([1, 1, plan.lanes * clip.audio_tokens]),
    ]
    return len(plan.passes) * Need.of(plan, sizes, shapes, DTYPE, masked=False).per_pass


def compare(ours: Step) -> dict[str, Any]:
    device = ours.net.scale_shift_table.device
    steps = {
        "ours": ours,
        "baseline": replace(ours, layout=Baseline),
        "plain_pass": Step(ours.net, ours.clip),
    }
    peaks = {name: peak_bytes(step, device) for name, step in steps.items()}  # and warms up
    rounds = [{name: seconds(step) for name, step in steps.items()} for _ in range(ROUNDS)]
    block, outside = ({name: min(r[name][n] for r in rounds) for name in steps} for n in (0, 1))
    whole = {name: BLOCKS * block[name] + outside[name] for name in steps}
    return {
        "block_seconds": {name: round(value, 3) for name, value in block.items()},
        "step_seconds": {name: round(value, 2) for name, value in whole.items()},
        "peak_gb": {name: round(value / 1e9, 2) for name, value in peaks.items()},
        "estimated_gb": round(_estimate(ours) / 1e9, 2),
        "times_faster_per_block": round(block["baseline"] / block["ours"], 2),
        "times_faster_per_step": round(whole["baseline"] / whole["ours"], 2),
        "share_of_baseline_memory": round(peaks["ours"] / peaks["baseline"], 2),
        "plain_passes": round(whole["ours"] / whole["plain_pass"], 2),
    }


def measure() -> dict[str, Any]:
    device = comfy.model_management.get_torch_device()
    gpu = device.type == "cuda"
    net = transformer(BLOCKS if gpu else 1, device, int8=gpu)
    figures: dict[str, Any] = {"device": torch.cuda.get_device_name(device) if gpu else "cpu"}
    for name, settings in (("formation", Formation()), ("integration", Integration())):
        counts = (2, 4, 8) if gpu else (4,)
        figures[name] = {str(n): _if_it_fits(stage_step(net, settings, n)) for n in counts}
    return figures


def _if_it_fits(step: Step) -> dict[str, Any] | str:
    try:
        return compare(step)
    except torch.OutOfMemoryError:
        return "out of memory"
