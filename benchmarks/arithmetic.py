"""Operations at LTX-2.5's real size, counted without weights."""

from typing import Any

from torch.utils.flop_counter import FlopCounterMode

from ..core.scene.method import Formation, Integration
from ..core.soundwich import schedules
from ..core.soundwich.ltx_config import BLOCKS
from ..core.soundwich.recordings import recordings
from .ltx import transformer
from .steps import Step, paper_scene, recording_step, stage_step


def tflop(step: Step) -> float:
    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops() / 1e12


def measure() -> dict[str, Any]:
    net, scene = transformer(BLOCKS, "meta"), paper_scene(4)
    figures: dict[str, Any] = {}
    for name, settings in (("formation", Formation()), ("integration", Integration())):
        steps = {str(stems): stage_step(net, settings, stems) for stems in (2, 4, 8)}
        figures[f"{name}_tflop"] = {stems: round(tflop(step), 1) for stems, step in steps.items()}
        figures[f"{name}_plain_pass_tflop"] = round(tflop(Step(net, steps["4"].clip)), 1)

    method = scene.method
    forming, refining = (
        method.sigmas.steps,
        len(schedules.refinement(method.sigmas.start_sigma)) - 1,
    )
    carriers = sum(
        count * tflop(recording_step(net, recording))
        for formation, count in ((True, forming), (False, refining))
        for recording in recordings(scene, method.capture, formation).values()
    )
    integration = refining * figures["integration_tflop"]["4"]
    generation = forming * figures["formation_tflop"]["4"] + integration
    draft = forming * tflop(stage_step(net, Formation(draft=True), 4)) + integration
    totals = {"generation": generation, "first_run": carriers + generation, "draft": draft}
    return figures | {f"{name}_pflop": round(total / 1000, 2) for name, total in totals.items()}
