"""Each step's batch, which follows from the step's number alone. No shot is seen twice.

The model meets what LTX meets: a picture, one mixed soundtrack and one prompt.
"""

import random
from dataclasses import dataclass
from fractions import Fraction

import torch
from torch import Tensor
from torch.utils.data import Dataset

from ...core.miniature import picture_codec, sound_codec
from ...core.miniature.limits import FRAMES, HEIGHT, WIDTH
from ...core.miniature.sound_codec import SoundCodec
from ...core.miniature.text_encoder import TOKENS, encode_clauses
from ...core.miniature.vocabulary import parse
from ...core.scene.clip import FRAMES_PER_LATENT, Clip
from .captions import caption
from .painting import paint
from .soundtrack import SoundBank, glow, mixed
from .world import Scoring, Shot, ensemble, random_shot

_FULL_SIZE = 0.42  # of the batches; the others are of Stem Formation's half size
_SOUND_ONLY = 0.05
_FIRST_FRAME = 0.12


@dataclass(frozen=True, eq=False)
class Script:
    """A batch before it is rendered, which is cheap to pass between processes."""

    clip: Clip
    shots: list[Shot]
    context: Tensor  # (B, text tokens, width)
    has_picture: bool
    gives_first_frame: bool
    seed: int

    def tracks(self, bank: SoundBank) -> Tensor:
        return bank.tracks(self.shots, self.clip.samples(sound_codec.RATE))


class Scripts(Dataset[Script]):
    def __init__(self, name: str, tokens: int, scoring: Scoring = ensemble) -> None:
        """A batch has about `tokens` video and audio tokens. `name` seeds the whole series."""
        self._name, self._tokens, self._scoring = name, tokens, scoring

    def __getitem__(self, step: int) -> Script:
        rng = random.Random(f"{self._name} {step}")
        clip = _random_clip(rng)
        has_picture = rng.random() >= _SOUND_ONLY
        frames, rows, columns = clip.latent_shape
        count = max(self._tokens // (frames * rows * columns + clip.audio_tokens), 1)
        shots = [random_shot(rng, clip.seconds, self._scoring) for _ in range(count)]
        prompts = [parse(caption(rng, shot, has_picture)).clauses[:TOKENS] for shot in shots]
        context = torch.stack([encode_clauses(clauses) for clauses in prompts])
        gives_first_frame = rng.random() < _FIRST_FRAME
        return Script(clip, shots, context, has_picture, gives_first_frame, rng.getrandbits(63))


def _random_clip(rng: random.Random) -> Clip:
    lengths = range(FRAMES[0], FRAMES[1] + 1, FRAMES_PER_LATENT)
    (frames,) = rng.choices(lengths, [1 / frames for frames in lengths])  # short ones cost less
    clip = Clip(WIDTH, HEIGHT, frames, Fraction(rng.choice([24, 25, 25, 25, 30])))
    return clip if rng.random() < _FULL_SIZE else clip.halved()


def latents(script: Script, bank: SoundBank, sound: SoundCodec) -> tuple[Tensor, Tensor]:
    """The clean video and audio."""
    tracks, clip = script.tracks(bank), script.clip
    coarse = paint(script.shots, glow(tracks, clip), clip, picture_codec.POOL)
    audio = sound.encode(mixed(script.shots, tracks))[:, :, : clip.audio_tokens]
    return picture_codec.encode_coarse(coarse), audio
