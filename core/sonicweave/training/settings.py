"""What a training run does. A field's default is the paper's value, or the usual one."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ...documents import validate
from ...scene.values import Folded, Seed, Strength, Unit
from ...training.settings import OptimizerSettings, Positive, Rate
from ..config import Config


class Settings(OptimizerSettings):
    model: Config = Config()
    seed: Seed = 42
    batch_size: Positive = 512  # clips in a step, over all processes
    accumulate: Positive = 1  # parts in which each process takes its share of a batch
    max_frames: Positive = 256  # longer recordings are cut into segments
    precision: Annotated[Literal["float32", "bfloat16"], Folded] = "bfloat16"
    contrastive_weight: Strength = 0.1
    balance_weight: Strength = 0.05
    shortest_span: Rate = 0.7  # the least share of a clip that is hidden from the reference
    drop_reference: Unit = 0.3
    drop_caption: Unit = 0.1
    save_every: Positive = 5000
    sample_every: Positive = 5000
    samples: tuple[str, ...] = ()  # captions; without any, the first of the data
    workers: Annotated[int, Field(ge=0)] = 0  # processes that read batches ahead

    def changed(self, changes: Any) -> "Settings":
        """With the fields of a document in place of these. `model` merges field by field."""
        given = validate(_Changes, changes or {})
        merged = self.model_dump() | given
        merged["model"] = self.model.model_dump() | validate(_Changes, given.get("model") or {})
        return validate(Settings, merged)


_Changes = dict[str, Any]

# These may differ when a run is resumed.
FREE = {"steps", "save_every", "sample_every", "samples", "workers"}

_STARTER = Settings(
    model=Config(
        text_width=256,
        width=192,
        heads=6,
        blocks=6,
        hidden=384,
        condition_width=128,
        routed_blocks=2,
        paced_text=True,
    ),
    steps=6000,
    batch_size=40,
    optimizer="muon",
    learning_rate=3e-3,
    precision="float32",
    ema_decay=0.995,
    ema_after=100,
    shortest_span=0.3,
    drop_reference=0.6,
    save_every=250,
    sample_every=1000,
)
PRESETS = {
    "paper": Settings(),
    "starter": _STARTER,
    "fine-tune": _STARTER.changed({"steps": 500, "learning_rate": 5e-4, "sample_every": 250}),
}
