"""What the stem player needs: each stem before its fader, and a small copy of the picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..drawing import peaks
from . import footage, video
from .audio import quantise, write_wav
from .mixer_settings import Channel
from .mixing import before_fader
from .stems import Stems
from .timecode import Timecode

PEAKS = 600  # across a waveform
_LONGER_SIDE = 512


def write_audition(
    stems: Stems, channels: Mapping[str, Channel], level: bool, folder: Path
) -> dict[str, Any]:
    lanes = []
    for number, stem in enumerate(stems.stems):
        waveform = before_fader(stems, stem, channels.get(stem.name, Channel()), level).waveform
        levels = peaks(waveform.numpy(), PEAKS)
        scale = max(float(levels.max()), 1.0)  # the file cannot pass full scale, so the player does
        write_wav(folder / f"{number}.wav", quantise(waveform / scale), stem.name)
        check = stems.checks.stems.get(stem.name) if stems.checks else None
        lanes.append(
            {
                "name": stem.name,
                "file": f"{number}.wav",
                "scale": scale,
                "gain": stem.gain,
                "peaks": [round(peak, 3) for peak in levels.tolist()],
                "windows": stems.windows(stem),
                "flags": check.flags if check else (),
                "measures": check.summary if check else "",
            }
        )
    return {"seconds": stems.seconds, "stems": lanes, "picture": _picture(stems, folder)}


def _picture(stems: Stems, folder: Path) -> str | None:
    if stems.footage and stems.scene:
        frames = footage.upright_frames(stems.footage, stems.scene.clip, _LONGER_SIDE)
    elif stems.frames is not None:
        step = -(-max(stems.frames.shape[1:3]) // _LONGER_SIDE)
        height, width = (side // (2 * step) * 2 * step for side in stems.frames.shape[1:3])
        frames = video.as_frames(stems.frames[:, :height:step, :width:step])
    else:
        return None
    start = Timecode("00:00:00:00", 0, stems.fps)
    video.write_mp4(path := folder / "picture.mp4", frames, start, None, video.FOR_SCRUBBING)
    return path.name
