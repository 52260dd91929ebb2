"""A run's folder: where each thing is kept, and that nothing of another run is overwritten."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import StemweaveError
from ...training.trainer import STATE, Trainer
from ..checkpoint import Checkpoint, Encoders, load_checkpoint, save_checkpoint
from .reports import write_curves

Identity = dict[str, Any]  # all that must stay the same for a run to be resumed


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    @property
    def samples(self) -> Path:
        return self.path / "samples"

    @property
    def _state(self) -> Path:
        return self.path / "training.state"

    def encoders(self) -> Encoders | None:
        """Those of the run so far, if it has saved any."""
        if not self.checkpoint.exists():
            return None
        if not self._state.exists():
            raise StemweaveError(
                f"{self.checkpoint} is not from a run that can be resumed, and would be "
                "overwritten. Choose another --out, and give it to --from to fine-tune it."
            )
        return load_checkpoint(self.checkpoint).encoders

    def resume(self, trainer: Trainer, identity: Identity) -> None:
        if not self._state.exists():
            return
        with STATE.opened(self._state) as file:
            saved = json.loads(file.metadata()["run"])
        if changed := [name for name, value in identity.items() if saved.get(name) != value]:
            raise StemweaveError(
                f"{self.path} holds a run that differs in: {', '.join(changed)}. Repeat its "
                "command to resume it, or choose another --out."
            )
        trainer.load(self._state)

    def save(self, trainer: Trainer, identity: Identity, checkpoint: Checkpoint) -> None:
        """The state goes first, so that a checkpoint is never without one."""
        trainer.save(self._state, {"run": json.dumps(identity)})
        save_checkpoint(checkpoint, self.checkpoint)
        write_curves(trainer.history, self.path)
