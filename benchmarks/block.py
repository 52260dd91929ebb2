"""The time of a four-stem step through one real-width block, in plain passes of the stock block."""

import time
from typing import Any

from .steps import Step, lane_step, plain_pass, transformer

REPEATS = 2


def seconds(step: Step) -> float:
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def measure() -> dict[str, Any]:
    net = transformer(1, "cpu")
    for parameter in net.parameters():
        parameter.normal_(std=0.02)
    figures = {}
    for name, formation in (("formation", True), ("integration", False)):
        steps = plain_pass(net, formation), lane_step(net, formation, 4)
        rounds = [[seconds(step) for step in steps] for _ in range(REPEATS)]
        plain, ours = map(min, zip(*rounds, strict=True))
        figures[name] = {
            "plain_pass_seconds": round(plain, 1),
            "step_seconds": round(ours, 1),
            "plain_passes": round(ours / plain, 2),
        }
    return figures
