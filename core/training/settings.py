"""How a model is optimised. A field's default is the SonicWeave paper's value, or the usual one."""

from typing import Annotated, Literal

from pydantic import Field

from ..documents import Record
from ..scene.values import Folded, Unit

Positive = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, le=1)]


class OptimizerSettings(Record):
    steps: Positive = 800_000
    optimizer: Annotated[Literal["adamw", "muon"], Folded] = "adamw"
    learning_rate: Rate = 7.5e-5
    warmup: Unit = 0.025  # a share of the steps
    weight_decay: Unit = 0.01
    clip_norm: Annotated[float, Field(gt=0)] = 1.0
    ema_decay: Unit = 0.9999
    ema_after: Annotated[int, Field(ge=0)] = 1000
