"""What is measured on a render's delivered files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from statistics import fmean

import av
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...core.miniature import sound_codec
from ...core.miniature.checkpoint import load_codecs
from ...core.miniature.vocabulary import SOUNDS, parse
from ...core.scene.scene import Scene, Source
from ...core.stems.activity import active_spans
from ...core.stems.audio import read_audio
from ...core.stems.channels import RATE, to_stereo
from ...core.stems.checks import check
from ...core.stems.manifest import read_manifest
from ...core.stems.stems import Stems
from ...starter import VIDEO_WEIGHTS, synthesis
from ...starter.video.painting import PAPERS
from ...starter.video.soundtrack import LEVEL, glow, synthesised
from ..judges import Classifier

Measures = dict[str, float]  # each averaged over a scene's sources; absent where none has it

FOLLOWS = 0.5  # the least correlation at which one thing is said to follow another
_REAL_CLIPS = 30  # of each sound, for the classifier
_SHORTEST_JUDGED = 0.6  # seconds; a shorter sound is repeated
_PAPER = 0.2  # of full scale: how much more of its brightest than of its dimmest primary
_FAINTEST_GLOW = 300  # in white pixels; a lantern that brightens less has not glowed
_IN_PLACE = 10  # pixels; a lantern is 37 wide, and may drift 4 in half a second


@dataclass(frozen=True)
class Render:
    manifest_path: Path

    @cached_property
    def stems(self) -> dict[str, Tensor]:
        folder, listed = self.manifest_path.parent, read_manifest(self.manifest_path)["stems"]
        return {stem["name"]: read_audio(folder / stem["file"], RATE) for stem in listed}

    @cached_property
    def frames(self) -> Tensor:
        """(frames, height, width, 3)"""
        path = self.manifest_path.with_name(read_manifest(self.manifest_path)["video"])
        with av.open(path) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        return torch.from_numpy(np.stack(frames)) / 255


def _means(**values: Sequence[float | None]) -> Measures:
    known = {name: [x for x in each if x is not None] for name, each in values.items()}
    return {name: fmean(each) for name, each in known.items() if each}


def timing(render: Render, scene: Scene, sources: Sequence[Source]) -> Measures:
    """The paper's measures, against these sources' windows. A silent stem has nothing inside."""
    timed, stems = [source for source in sources if source.windows], Stems((), scene)
    for source in timed:
        stems = stems.add(source.name, render.stems[source.name], RATE)
    checks = check(stems)
    found = checks.stems.values()
    return _means(
        energy_inside=[_energy_inside(render.stems[source.name], source) for source in timed],
        activity_inside=[
            1 - (each.off_window_share or 0) if each.activity else 0 for each in found
        ],
        window_success=[each.window_success for each in found],
        onset_error=[each.onset_error for each in found],
        temporal_iou=[each.temporal_iou for each in found],
        order_accuracy=[checks.order_accuracy],
    )


def _energy_inside(stem: Tensor, source: Source) -> float:
    power, times = stem.square().sum(dim=0), torch.arange(stem.shape[1]) / RATE
    start, end = torch.tensor(source.windows).T[..., None]
    inside = ((times >= start) & (times <= end)).any(dim=0)
    return float(power[inside].sum() / power.sum().clamp(min=1e-12))


def _sounding_part(waveform: Tensor, rate: int) -> Tensor | None:
    """Its active spans end to end, in mono, at the classifier's rate."""
    mono = to_stereo(waveform, rate, synthesis.RATE).mean(dim=0)
    spans = active_spans(mono[None], synthesis.RATE)
    if not spans:
        return None
    part = torch.cat(
        [mono[round(a * synthesis.RATE) : round(b * synthesis.RATE)] for a, b in spans]
    )
    return part.repeat(int(_SHORTEST_JUDGED * synthesis.RATE) // len(part) + 1)


@cache
def classifier() -> Classifier:
    """It hears only the synthesisers' own sound, half of it through the codec."""
    rng, labels, parts = np.random.default_rng(2), [], []
    _, codec = load_codecs(VIDEO_WEIGHTS)
    for kind, number in product(SOUNDS, range(_REAL_CLIPS)):
        samples = round(rng.choice([0.6, 0.9, 1.2, 1.6, 3]) * sound_codec.RATE)
        real = synthesised(kind, rng)[:samples]
        if number % 2:
            real = codec.decode(codec.encode(real[None])[0])
        part = _sounding_part(real[None], sound_codec.RATE)
        if part is not None:
            labels.append(kind)
            parts.append(part)
    return Classifier(labels, parts)


def heard_as(stem: Tensor) -> str | None:
    part = _sounding_part(stem, RATE)
    return None if part is None else classifier().name(part)


def identity(render: Render, sources: Sequence[Source]) -> Measures:
    return _means(
        own_sound=[heard_as(render.stems[s.name]) in parse(s.prompt).concepts for s in sources]
    )


def _region(frames: Tensor, source: Source) -> Tensor:
    assert source.box
    left, _, right, _ = (round(edge * frames.shape[2]) for edge in source.box)
    return frames[:, :, left:right]


def _paper(frames: Tensor, colour: str) -> Tensor:
    """(frames, height, width): whether each pixel is of a lantern of that colour."""
    tinted = frames - frames.amin(dim=-1, keepdim=True)
    papers = F.normalize(torch.tensor(list(PAPERS.values())), dim=1)
    is_nearest = (tinted @ papers.T).argmax(dim=-1) == list(PAPERS).index(colour)
    return is_nearest & (tinted.amax(dim=-1) > _PAPER)


def correlations(render: Render, scene: Scene) -> Tensor:
    """(lanterns, stems): of the light in each box with the glow that each stem should cause."""
    lanterns = [source for source in scene.sources if source.box]
    light = torch.stack([_region(render.frames, s).mean(dim=3).sum(dim=(1, 2)) for s in lanterns])
    glows = light.amax(dim=1) - light.amin(dim=1) >= _FAINTEST_GLOW
    tracks = [to_stereo(render.stems[s.name], RATE, sound_codec.RATE)[0] for s in lanterns]
    levels = [F.avg_pool1d(track[None].square(), 512).sqrt().quantile(0.95) for track in tracks]
    levelled = [LEVEL * x / level.clamp(min=1e-3) for x, level in zip(tracks, levels, strict=True)]
    wanted = glow(torch.stack(levelled)[None], scene.clip)[0]
    both = torch.cat([light, wanted]).corrcoef().nan_to_num()
    return both[: len(lanterns), len(lanterns) :] * glows[:, None]


def _follows_own(correlations: Tensor, count: int) -> list[float]:
    """For the first rows: whether the diagonal is the row's highest, and is high."""
    own = correlations.diagonal()
    return ((own == correlations.amax(dim=1)) & (own >= FOLLOWS)).float().tolist()[:count]


def lanterns_follow(render: Render, scene: Scene, count: int) -> Measures:
    """Of the first `count` lanterns. A source is named after its colour."""
    found = correlations(render, scene)

    def has_its_colour(source: Source) -> bool:
        region = _region(render.frames[::8], source)
        return max(PAPERS, key=lambda colour: int(_paper(region, colour).sum())) == source.name

    return _means(
        follows_own_stem=_follows_own(found, count),
        correlation=found.diagonal().tolist()[:count],
        own_colour=[has_its_colour(source) for source in scene.sources[:count]],
    )


def stems_follow(render: Render, scene: Scene, count: int) -> Measures:
    """Of the first `count` stems, when the picture was given."""
    found = correlations(render, scene).T
    return _means(
        follows_own_source=_follows_own(found, count), correlation=found.diagonal().tolist()[:count]
    )


def still_kept(render: Render, scene: Scene, still: Tensor) -> Measures:
    """Whether each lantern is where the still has it, half a second into the clip."""
    pair = torch.stack([still, render.frames[round(scene.clip.fps / 2)]])

    def stays(colour: str) -> bool:
        before, after = (torch.nonzero(paper).float().mean(dim=0) for paper in _paper(pair, colour))
        return bool((after - before).norm() <= _IN_PLACE)

    return _means(in_stills_place=[stays(source.name) for source in scene.sources if source.box])
