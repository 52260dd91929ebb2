"""A render's folder: WAVs, video, a timeline, and last of all the manifest."""

import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import av
import torch
from PIL import Image
from torch import Tensor

from ..errors import StemweaveError
from ..files import new_folder, numbered, portable_name
from . import footage, remux, video
from .audio import FULL_SCALE, quantise, write_wav
from .buses import SUBMIXES
from .channels import RATE
from .loudness import decibels, integrated_lufs, true_peak
from .manifest import VERSION, missing_note, write_manifest
from .mixing import under_ceiling
from .reports import Checks
from .stems import Stem, Stems
from .timecode import DEFAULT_START, Timecode, parse_timecode
from .timeline import timeline

_CEILING = 0.9999  # leaves room for every stem to round the same way


@dataclass(frozen=True)
class Delivery:
    """What to write beside the stems, the mix and the review video."""

    timecode: str = DEFAULT_START
    timeline: bool = True
    prores: bool = False
    submixes: bool = False


def stem_files(names: Iterable[str]) -> list[str]:
    """Portable paths that differ even where letter case does not count."""
    files: dict[str, str] = {}
    for name in names:
        free = next(n for n in numbered(portable_name(name)) if n.casefold() not in files)
        files[free.casefold()] = f"stems/{free}.wav"
    return list(files.values())


def export(stems: Stems, parent: Path, delivery: Delivery) -> tuple[Path, dict[str, Any]]:
    """A new folder and its manifest. Only if the sound cannot be saved is the folder removed."""
    start = parse_timecode(delivery.timecode, stems.fps)
    try:
        folder = new_folder(parent, stems.title)
        try:
            manifest = _fill(folder, under_ceiling(stems, _CEILING), delivery, start)
            files = [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")]
            return folder, write_manifest(folder, manifest, files)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    except (OSError, av.FFmpegError) as error:
        raise StemweaveError(
            f"The render cannot be saved in {parent}: {error.strerror or error}. Nothing was kept."
        ) from None


def _fill(folder: Path, stems: Stems, delivery: Delivery, start: Timecode) -> dict[str, Any]:
    """The mix and the submixes are sums of the stems as saved, to the bit."""
    pcm = {stem.name: quantise(stem.waveform) for stem in stems.stems}

    def total(parts: Iterable[Stem]) -> Tensor:
        return sum((pcm[stem.name] for stem in parts), torch.zeros_like(pcm[stems.names[0]]))

    def wav(file: str, title: str, samples: Tensor) -> str:
        (folder / file).parent.mkdir(exist_ok=True)
        write_wav(folder / file, samples, title, start.samples(RATE))
        return file

    missing: dict[str, str] = {}

    def extra(title: str, write: Callable[[], str | None]) -> str | None:
        """The name of the file that it writes. Its failure costs nothing else."""
        before = set(folder.iterdir())
        try:
            return write()
        except (OSError, ValueError, av.FFmpegError) as error:
            missing[title] = str(getattr(error, "strerror", None) or error)
            for partial in set(folder.iterdir()) - before:
                partial.unlink()
            return None

    files, whole, checks = stem_files(stems.names), total(stems.stems), stems.checks
    mix = whole / FULL_SCALE
    manifest: dict[str, Any] = {
        "version": VERSION,
        "sample_rate": RATE,
        "samples": whole.shape[1],
        "timecode": start.label,
        "stems": [
            _entry(stems, stem, wav(file, stem.name, pcm[stem.name]))
            for stem, file in zip(stems.stems, files, strict=True)
        ],
        "mix": wav("mix.wav", "mix", whole),
        "submixes": {
            name: wav(f"submixes/{name}.wav", name, total(stems.on(buses)))
            for name, buses in (SUBMIXES if delivery.submixes else {}).items()
        },
        "loudness": _loudness(mix),
    }
    manifest["video"] = extra("video", lambda: _review(folder, stems, start, mix))
    manifest["prores"] = extra(
        "ProRes file", lambda: _prores(folder, stems, start, pcm) if delivery.prores else None
    )
    picture = manifest["prores"] or manifest["video"]
    manifest["timeline"] = extra(
        "timeline",
        lambda: _timeline(folder, stems, files, picture, start) if delivery.timeline else None,
    )
    manifest["checks"] = checks and {
        "suspects": checks.suspects,
        "order_accuracy": checks.order_accuracy,
        "picture": extra("picture of the checks", lambda: _picture_of(folder, checks)),
    }
    warnings = [*stems.warnings, *(missing_note(*each) for each in missing.items())]
    if delivery.prores and not stems.footage and stems.frames is None:
        warnings.append("There is no picture, so there is no ProRes file.")
    scene = stems.scene and stems.scene.resolved()
    return manifest | {"missing": missing, "warnings": warnings, "scene": scene}


def _timeline(
    folder: Path, stems: Stems, files: list[str], picture: str | None, start: Timecode
) -> str:
    path = folder / "timeline.otio"
    path.write_text(json.dumps(timeline(stems, files, picture, start), indent=2), "utf-8")
    return path.name


def _picture_of(folder: Path, checks: Checks) -> str:
    path = folder / "checks.png"
    Image.fromarray(checks.picture).save(path)
    return path.name


def _entry(stems: Stems, stem: Stem, file: str) -> dict[str, Any]:
    check = stems.checks and stems.checks.stems.get(stem.name)
    return {
        "name": stem.name,
        "file": file,
        "gain": stem.applied_gain,
        "bus": stems.bus(stem),
        "check": check and asdict(check),
    }


def _loudness(mix: Tensor) -> dict[str, float | None]:
    lufs, peak = integrated_lufs(mix), true_peak(mix)
    return {
        "integrated_lufs": lufs and round(lufs, 2),
        "true_peak_dbtp": round(decibels(peak), 2) if peak else None,
    }


def _review(folder: Path, stems: Stems, start: Timecode, mix: Tensor) -> str | None:
    if stems.footage:
        return remux.write_with_sound(stems.footage, folder, start, mix)
    if stems.frames is None:
        return None
    video.write_mp4(path := folder / "video.mp4", video.as_frames(stems.frames), start, mix)
    return path.name


def _prores(folder: Path, stems: Stems, start: Timecode, pcm: dict[str, Tensor]) -> str | None:
    if stems.footage and stems.scene:
        frames = footage.upright_frames(stems.footage, stems.scene.clip)
        colours = footage.colours_of(stems.footage)
    elif stems.frames is not None:
        frames = video.as_frames(stems.frames, deep=True)
        colours = video.Colours()
    else:
        return None
    video.write_prores(path := folder / "prores.mov", frames, start, pcm, colours)
    return path.name
