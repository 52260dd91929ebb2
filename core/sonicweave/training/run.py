"""A training run: it prepares the data, trains, saves, and resumes where it stopped."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from ...errors import StemweaveError
from ...training.trainer import Trainer, new_accelerator
from ..checkpoint import Checkpoint, Encoders, Framing
from ..config import Config
from ..dit import DiT
from . import built_in, reports
from .batches import Problems
from .folder import RunFolder
from .objective import losses
from .prepared import INDEX, Prepared, prepare
from .settings import FREE, Settings
from .sources import Source, read_sources


def _say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def _progress(sources: Sequence[Source], title: str) -> Iterable[Source]:
    return tqdm(sources, title, unit="file")


@dataclass(frozen=True)
class Run:
    data: Path
    folder: RunFolder
    settings: Settings
    parent: Checkpoint | None = None  # to fine-tune

    def train(self) -> bool:
        """Returns whether this is the first process, which is the one that writes."""
        accelerator = new_accelerator()
        first, processes = accelerator.is_main_process, accelerator.num_processes
        encoders = self._prepare() if first else Encoders()
        accelerator.wait_for_everyone()
        data = Prepared.read(self.data if self._is_prepared else self.folder.cache)
        settings = self.settings.model_copy(update={"model": self._config(data)})
        problems = Problems(data, settings, accelerator.process_index, processes)
        wanted = reports.prompts(data, settings, encoders) if first else []
        identity = settings.model_dump(mode="json", exclude=FREE)
        identity |= {"data": data.identity, "number of processes": processes}

        torch.manual_seed(settings.seed)
        model = self.parent.model() if self.parent else DiT(settings.model)
        objective = partial(losses, settings=settings, device=accelerator.device)
        trainer = Trainer(model, objective, settings, accelerator)
        self.folder.resume(trainer, identity)
        checkpoint = Checkpoint(settings.model, self._framing(data), trainer.average, encoders)

        steps = range(trainer.steps, settings.steps)
        loader = DataLoader(problems, None, sampler=steps, num_workers=settings.workers)
        bar = tqdm(loader, "Training", steps.stop, initial=steps.start, disable=not first)
        for parts in bar:
            trainer.step(parts)
            bar.set_postfix(flow=f"{trainer.history[-1][1]:.3f}", refresh=False)
            last = trainer.steps == settings.steps
            if first and (last or trainer.steps % settings.sample_every == 0):
                samples = self.folder.samples / f"step_{trainer.steps:07}"
                reports.write_samples(checkpoint, wanted, samples, accelerator.device)
            if first and not last and trainer.steps % settings.save_every == 0:
                self.folder.save(trainer, identity, checkpoint)
        if first:  # even with no step left, since the last save may have been cut short
            self.folder.save(trainer, identity, checkpoint)
        accelerator.end_training()
        return first

    @property
    def _is_prepared(self) -> bool:
        return (self.data / INDEX).is_file()

    def _prepare(self) -> Encoders:
        """Fill the cache, unless the data is prepared already. Returns the built-in encoders."""
        inherited = self.folder.encoders() or (self.parent.encoders if self.parent else None)
        if self._is_prepared:
            if inherited and (inherited.codec or inherited.words):
                raise StemweaveError(
                    "This model uses the built-in encoders. Train it on the audio files themselves."
                )
            return Encoders()
        ours = self.folder.samples.resolve()  # the run's folder may lie inside the data's
        found = read_sources(self.data, _say)
        sources = [source for source in found if ours not in source.audio.resolve().parents]
        encoders = built_in.fitted(sources, self.settings, inherited)
        encoding = built_in.encoding(encoders, self.settings.max_frames)
        prepare(sources, encoding, self.folder.cache, _say, _progress)
        return encoders

    def _config(self, data: Prepared) -> Config:
        """The widths are the data's. Only the built-in encoder gives words their places."""
        config = self.parent.config if self.parent else self.settings.model
        fitted = config.model_copy(
            update={
                "channels": data.index.channels,
                "text_width": data.index.text_width,
                "paced_text": config.paced_text and not self._is_prepared,
            }
        )
        if self.parent and fitted != config:
            raise StemweaveError(
                f"The checkpoint takes {config.channels} channels and text of width "
                f"{config.text_width}, but the data has {fitted.channels} and {fitted.text_width}. "
                "Prepare it with the checkpoint's own VAE and text encoder."
            )
        return fitted

    def _framing(self, data: Prepared) -> Framing:
        longest = max(data.index.framing.longest, self.parent.framing.longest if self.parent else 0)
        return data.index.framing.model_copy(update={"longest": longest})
