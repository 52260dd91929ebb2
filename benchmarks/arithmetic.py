"""Operations in one step at LTX-2.5's real size, counted without weights."""

from typing import Any

from torch.utils.flop_counter import FlopCounterMode

from .steps import Step, lane_step, plain_pass, transformer


def tflop(step: Step) -> float:
    with FlopCounterMode(display=False) as counter:
        step()
    return round(counter.get_total_flops() / 1e12, 1)


def measure() -> dict[str, Any]:
    net = transformer(48, "meta")
    figures: dict[str, Any] = {}
    for name, formation in (("formation", True), ("integration", False)):
        figures[f"{name}_plain_pass_tflop"] = tflop(plain_pass(net, formation))
        figures[f"{name}_tflop"] = {str(n): tflop(lane_step(net, formation, n)) for n in (2, 4, 8)}
    return figures
