"""What a run shows of itself: loss curves and samples."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor

from ...drawing import Chart
from ...errors import StemweaveError
from ...files import replacing, write_atomically
from ...guidance import APG
from ...stems.audio import quantise, write_wav
from ...stems.channels import to_stereo
from ..checkpoint import Checkpoint, Encoders
from ..dit import Conditions, DiT
from ..prose import to_caption
from ..sampling import sigmas
from ..word_encoder import Text
from .objective import LOSSES
from .prepared import Prepared
from .settings import Settings

_CURVE_POINTS = 300
_SAMPLES = 4
_SAMPLE_STEPS = 24
_SAMPLE_SECONDS = 3


def write_curves(history: list[list[float]], folder: Path) -> None:
    rows = (",".join(f"{loss:.6g}" for loss in row) for row in history)
    table = f"step,{','.join(LOSSES)}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(rows, 1))
    write_atomically(folder / "losses.csv", table.encode())
    stretches = np.array_split(np.array(history), min(len(history), _CURVE_POINTS))
    chart = Chart()
    for name, curve in zip(LOSSES, np.array([s.mean(axis=0) for s in stretches]).T, strict=True):
        # The first steps would flatten the rest.
        chart.curve(f"{name}: {curve[-1]:.4g}", curve, curve.min(), np.quantile(curve, 0.98))
    chart.axis(len(history), "steps")
    with replacing(folder / "losses.png") as temporary:
        Image.fromarray(chart.pixels()).save(temporary, "PNG")


@dataclass(frozen=True, eq=False)
class Prompt:
    caption: str
    text: Text
    frames: int


def prompts(data: Prepared, settings: Settings, encoders: Encoders) -> list[Prompt]:
    if not settings.samples:
        examples = data.index.examples
        spread = examples[:: max(len(examples) // _SAMPLES - 1, 1)][:_SAMPLES]
        return [Prompt(e.caption, data.load(e)[1], e.frames) for e in spread]
    if encoders.words is None:
        raise StemweaveError(
            "samples: the text encoder of prepared data is not at hand. Leave samples out, and "
            "captions of the data are used."
        )
    frames = data.index.framing.frames(_SAMPLE_SECONDS)
    captions = map(to_caption, settings.samples)
    return [Prompt(str(caption), encoders.words.encode(caption), frames) for caption in captions]


def write_samples(
    checkpoint: Checkpoint, wanted: list[Prompt], folder: Path, device: torch.device
) -> None:
    """Sound, or without the built-in codec, files for ComfyUI's Load Latent."""
    model, codec = checkpoint.model().to(device), checkpoint.encoders.codec
    for number, prompt in enumerate(wanted, start=1):
        latent = _generated(model, prompt, device)
        write_atomically(folder / f"{number}.txt", f"{prompt.caption}\n".encode())
        if codec:
            waveform = to_stereo(codec.decode(latent)[None], checkpoint.framing.rate)
            write_wav(folder / f"{number}.wav", quantise(waveform), f"preview {number}")
        else:
            stored = {
                "latent_tensor": latent.T[None].contiguous(),
                "latent_format_version_0": torch.empty(0),
            }
            safetensors.torch.save_file(stored, folder / f"{number}.latent")


@torch.no_grad()
def _generated(model: DiT, prompt: Prompt, device: torch.device) -> Tensor:
    """Euler steps under APG. The second row of each pass has no caption."""
    states, places = prompt.text.states.to(device), prompt.text.places
    given = Conditions(
        states.expand(2, -1, -1),
        torch.tensor([[True], [False]], device=device).expand(2, len(states)),
        states.new_zeros(2),
        None if places is None else places.to(device).expand(2, -1),
    )
    generator, guide = torch.Generator().manual_seed(0), APG().for_run()
    x = torch.randn(1, prompt.frames, model.config.channels, generator=generator).to(device)
    for sigma, following in pairwise(sigmas(_SAMPLE_STEPS, sway=True).tolist()):
        velocity = model(x.expand(2, -1, -1), x.new_full((2,), 1 - sigma), given).velocity
        x = x.lerp(guide(*(x + sigma * velocity).chunk(2)), 1 - following / sigma)
    return x[0].cpu()
