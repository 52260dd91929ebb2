"""What Save Stems writes for editors, as other people's readers see it."""

import io
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import opentimelineio as otio
import pytest
import torch
from wavinfo import WavInfoReader

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.scene import Source
from stemweave.core.stems.buses import bus_of
from stemweave.core.stems.timecode import parse_timecode
from stemweave.nodes.stems import SaveStems
from stemweave.tests.graph import small_scene
from stemweave.tests.host import posix_only
from stemweave.tests.media import clip_file, probe, read_render, read_video
from stemweave.tests.stems import save, stems_of, tone

NAMES = ["clerk", "雨 & <rain>", "band"]
FILM, VIDEO = Fraction(24_000, 1001), Fraction(30_000, 1001)


def shot(fps=25, frames=50):
    sources = [
        {"name": NAMES[0], "prompt": "x", "kind": "female_speech", "windows": "0.2-0.6, 1-1.5"},
        {"name": NAMES[1], "prompt": "rain"},
        {"name": NAMES[2], "prompt": "x", "kind": "music", "windows": "0-1"},
    ]
    picture = {"width": 96, "height": 64, "fps": str(fps), "frames": frames}
    sounds = {name: tone(200 * n, seconds=2, level=0.2) for n, name in enumerate(NAMES, start=1)}
    stems = stems_of(small_scene(picture=picture, sources=sources), **sounds)
    return replace(stems, frames=torch.tensor([0.8, 0.3, 0.1]).expand(frames, 64, 96, 3))


@pytest.mark.parametrize(
    ("fps", "timecode", "first_sample", "samples"),
    [
        (25, "01:00:00:00", 172_800_000, 232_320),
        (FILM, "01:00:00:12", 172_996_824, 242_242),
        (VIDEO, "10:00:00;00", 1_727_998_272, 193_794),
        (25, "23:59:59:24", 4_147_198_080, 232_320),
    ],
)
def test_every_file_starts_at_the_timecode_and_has_the_scenes_length(
    fps, timecode, first_sample, samples
):
    path = save(shot(fps, 121), timecode=timecode, prores=True, submixes=True)
    manifest, folder = read_render(path)[0], path.parent
    assert {f.relative_to(folder).as_posix() for f in folder.rglob("*.*")} == {
        path.name,
        *manifest["files"],
    }
    wavs = [WavInfoReader(str(folder / f)) for f in manifest["files"] if f.endswith(".wav")]
    assert len(wavs) == 8
    for wav in wavs:
        assert (wav.fmt.sample_rate, wav.fmt.bits_per_sample) == (48_000, 24)
        assert (wav.bext.time_reference, wav.data.frame_count) == (first_sample, samples)
    assert "clerk" in [wav.bext.description for wav in wavs]

    for file, codec in [(manifest["video"], "h264"), (manifest["prores"], "prores")]:
        picture, *others = probe(folder / file)
        assert (picture["codec_name"], picture["nb_read_frames"]) == (codec, "121")
        assert Fraction(picture["avg_frame_rate"]) == Fraction(picture["r_frame_rate"]) == fps
        assert picture["tags"]["timecode"] == timecode
    tracks = [stream for stream in others if stream["codec_type"] == "audio"]
    assert [track["tags"]["handler_name"] for track in tracks] == NAMES
    assert {(t["codec_name"], t["duration_ts"]) for t in tracks} == {("pcm_s24le", samples)}


def test_the_movs_tracks_are_the_stems_and_its_colours_are_true():
    path = save(shot(), prores=True)
    for number, stem in enumerate(read_render(path)[1].values()):
        with av.open(path.with_name("prores.mov")) as container:
            parts = [frame.to_ndarray()[0] for frame in container.decode(audio=number)]
        assert np.array_equal(np.concatenate(parts).reshape(-1, 2).T >> 8, stem)
    with av.open(path.with_name("prores.mov")) as container:
        planes = [np.frombuffer(p, "<u2")[0] for p in next(container.decode(video=0)).planes]
    luma = 0.2126 * 0.8 + 0.7152 * 0.3 + 0.0722 * 0.1
    bt709 = [64 + 876 * luma, 512 + 896 * (0.1 - luma) / 1.8556, 512 + 896 * (0.8 - luma) / 1.5748]
    assert planes == pytest.approx(bt709, abs=2)  # of 1,024


def test_the_users_own_footage_becomes_prores_at_its_own_size():
    stems = replace(shot(8, 12), frames=None, footage=clip_file((1280, 48), 12, Fraction(8)))
    frames, rate, _ = read_video(path := save(stems, prores=True).with_name("prores.mov"))
    assert (frames.shape, rate) == ((12, 48, 1280, 3), 8)
    with av.open(path) as copy, av.open(io.BytesIO(stems.footage)) as original:
        for new, old in zip(copy.decode(video=0), original.decode(video=0), strict=True):
            luma = np.frombuffer(new.planes[0], "<u2")[0]
            assert luma / 4 == pytest.approx(bytes(old.planes[0])[0], abs=1)


@pytest.mark.parametrize("fps", [25, FILM])
def test_the_timeline_has_the_picture_a_track_per_stem_and_a_marker_per_window(fps, tmp_path):
    folder = shutil.move(save(shot(fps)).parent, tmp_path / "moved")
    timeline = otio.adapters.read_from_file(str(folder / "timeline.otio"))
    start = timeline.global_start_time
    assert start.to_timecode() == "01:00:00:00"
    assert [(t.kind, t.name) for t in timeline.tracks] == [
        ("Video", "picture"),
        *(("Audio", name) for name in NAMES),
    ]
    for (clip,) in timeline.tracks:
        assert (folder / clip.media_reference.target_url).is_file()
        assert clip.source_range == clip.available_range()
        assert (clip.source_range.start_time, clip.duration().value) == (start, 50)
    ranges = [marker.marked_range for marker in timeline.tracks[1][0].markers]
    edges = [edge - start for r in ranges for edge in (r.start_time, r.end_time_exclusive())]
    assert [edge.to_seconds() for edge in edges] == pytest.approx([0.2, 0.6, 1, 1.5], abs=1e-4)


def test_sound_alone_has_a_timeline_and_no_prores():
    path = save(stems_of(a=tone()), prores=True)
    manifest = read_render(path)[0]
    assert (manifest["video"], manifest["prores"]) == (None, None)
    assert manifest["warnings"] == ["There is no picture, so there is no ProRes file."]
    timeline = otio.adapters.read_from_file(str(path.with_name("timeline.otio")))
    assert timeline.duration().to_seconds() == 1


@pytest.mark.parametrize(
    ("kind", "prompt", "bus"),
    [
        ("male_speech", "piano music", "dialogue"),
        ("singing", "x", "music"),
        ("dog", 'a dog says "woof"', "effects"),
        ("", 'a man: "Stop the music"', "dialogue"),
        ("", "a woman speaks", "dialogue"),
        ("", 'a girl sings "la la"', "music"),
        ("", "Soft piano music", "music"),
        ("", "birds singing", "effects"),
        ("", "rain on a bandstand", "effects"),
        ("", "a man shouts", "dialogue"),
        ("", "a woman whispers to her son", "dialogue"),
        ("", "a man says 'Hello'", "dialogue"),
        ("", 'a singer says "Thank you"', "dialogue"),
        ("", 'a singer performs "Row your boat"', "music"),
        ("", 'a song called "Moon River"', "music"),
        ("", "drums", "music"),
        ("", "a choir", "music"),
        ("", "rain drums on a tin roof", "effects"),
        ("", "an answering machine beeps", "effects"),
        ("", "a wolf calls", "effects"),
        ("", "typing on a keyboard", "effects"),
        ("", 'a stray " mark, and a piano', "music"),
        ("", "Words.\n<speech>Hello</speech>", "dialogue"),
        ("child_speech", "x", "dialogue"),
        ("music", "x", "music"),
        ("crowd", "x", "effects"),
    ],
)
def test_a_sources_submix(kind, prompt, bus):
    assert bus_of(Source(name="a", kind=kind, prompt=prompt)) == bus


@pytest.mark.parametrize("label", ["00:01:00;02", "00:10:00;00", "07:31:12;17", "07:31:12:17"])
def test_timecodes_count_frames_as_opentimelineio_does(label):
    expected = otio.opentime.from_timecode(label, float(VIDEO)).value
    assert parse_timecode(label, VIDEO).frame == expected


@pytest.mark.parametrize(
    ("timecode", "fps", "message"),
    [
        ("1:00:00", 25, "not hours, minutes"),
        ("01:00:00:25", 25, "last frame, 24"),
        ("01:00:00;00", 25, "only 29.97"),
        ("01:01:00;01", VIDEO, "drop-frame skips"),
    ],
)
def test_a_bad_timecode_is_named(timecode, fps, message):
    with pytest.raises(StemweaveError, match=message):
        SaveStems.execute(shot(fps), timecode=timecode)


STOPPED_EXPORT = """
import resource, shutil, signal, sys, torch
from dataclasses import replace
from pathlib import Path
from stemweave.core.errors import StemweaveError
from stemweave.core.scene.reading import scene_from_data
from stemweave.core.stems.export import Delivery, export
from stemweave.core.stems.stems import Stems

scene = scene_from_data({"seconds": 0.2, "sources": [{"name": "a", "prompt": "a"}]})
stems = Stems(scene=scene, frames=torch.rand(5, 256, 256, 3))
stems = stems.add("a", torch.rand(2, 9600) / 2, 48000)
out, delivery = Path(sys.argv[1]), Delivery(prores=True)
first, _ = export(stems, out, delivery)
sizes = [(first / name).stat().st_size for name in ("mix.wav", "video.mp4", "prores.mov")]
assert sizes == sorted(sizes)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for size in (100, *(size - short for size in sizes for short in (20_000, 1))):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    try:
        folder, manifest = export(stems, out, delivery)
        assert {"mix.wav", "stems/a.wav"} < set(manifest["files"])
        assert not (folder / "prores.mov").exists()
        print(*manifest["warnings"], flush=True)
        shutil.rmtree(folder)
    except StemweaveError as error:
        print(error, flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
export(stems, out, delivery)
"""


@posix_only
def test_a_full_disk_keeps_any_whole_sound_and_a_kill_harms_no_earlier_render(
    tmp_path,
):
    """The system refuses writes in the middle and at the end of each file, and at last kills."""
    command = [sys.executable, "-P", "-c", STOPPED_EXPORT, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == -signal.SIGXFSZ, result.stderr
    assert result.stdout.count("File too large. Nothing was kept.") == 3, result.stdout
    assert result.stdout.count("The video is missing, since it could not be saved: File too") == 2
    assert result.stdout.count("The ProRes file is missing") == 4
    assert sorted(folder.name for folder in tmp_path.iterdir()) == ["scene", "scene_2"]
    (path,) = tmp_path.rglob("manifest.json")
    _, stems, mix = read_render(path)
    assert np.array_equal(stems["a"], mix)
    assert len(read_video(path.with_name("prores.mov"))[0]) == 5
