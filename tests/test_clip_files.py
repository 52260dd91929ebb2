"""Ordinary clips: their real length, and a delivery that keeps their picture and nothing else."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from comfy_api.latest import InputImpl

from stemweave.core.scene.picture_files import clip_of, with_clip
from stemweave.core.stems.channels import RATE
from stemweave.core.stems.footage import read_footage
from stemweave.core.stems.remux import picture_only
from stemweave.core.stems.stems import Stems
from stemweave.nodes.host.pictures import footage_of
from stemweave.tests.graph import small_scene
from stemweave.tests.media import FAULTS, clip_file, ffmpeg, probe, read_render
from stemweave.tests.stems import save

PATTERN = ("-f", "lavfi", "-i", "testsrc2=s=160x90:r=30:d=2")
H264 = ("-c:v", "libx264", "-pix_fmt", "yuv420p")
HLG = ("-color_primaries", "bt2020", "-color_trc", "arib-std-b67", "-colorspace", "bt2020nc")
FALLING = "settb=1/120,setpts='if(lt(N,30),4*N,120+5*(N-30))'"
MADE = {
    "clock3000.mp4": (*PATTERN, *H264, "-video_track_timescale", 3000),
    "b_frames.avi": (*PATTERN, *H264, "-frames:v", 20),
    "xvid.avi": (*PATTERN, "-c:v", "mpeg4", "-bf", 2, "-vtag", "xvid"),
    "falling.mp4": (
        *PATTERN,
        "-vf",
        FALLING,
        "-frames:v",
        54,
        "-fps_mode",
        "passthrough",
        "-enc_time_base",
        "1/120",
        *H264,
    ),
    "shown_early.mov": (*PATTERN, *H264, "-movflags", "negative_cts_offsets", "-use_editlist", 0),
    "stream.ts": (*PATTERN, *H264),
    "web.webm": (*PATTERN, "-c:v", "libvpx", "-deadline", "realtime"),
    "film.mkv": ("-f", "lavfi", "-i", "testsrc2=s=160x90:r=24000/1001:d=2", *H264),
}


def clip_path(name, tmp_path):
    if name not in MADE:
        return FAULTS / name
    ffmpeg(*MADE[name], tmp_path / name)
    return tmp_path / name


def delivered(footage, **options):
    scene = with_clip(small_scene(sources=[{"name": "a", "prompt": "a"}]), footage.clip)
    stems = Stems(scene=scene, footage=footage.file).add("a", torch.rand(2, RATE) / 9, RATE)
    path = save(stems, **options)
    manifest = read_render(path)[0]
    assert manifest["missing"] == {}
    return path.with_name(manifest["prores"] or manifest["video"])


def pictures(path):
    """As FFmpeg shows them."""
    return ffmpeg("-i", path, "-fps_mode", "passthrough", "-an", "-f", "rawvideo", "-")


@pytest.mark.parametrize(
    ("name", "seconds", "fps"),
    [
        ("vfr_timescale600.mp4", 2, 30),
        ("clock3000.mp4", 2, 30),
        ("shown_early.mov", 2, 30),
        ("hevc_hvc1.mov", 2, 25),
        ("prores422.mov", 2, 25),
        ("anam_container.mp4", 2, 25),
        ("hold.gif", 3.46, 25),
        ("start30.mkv", 2, 25),
        ("b_frames.avi", 20 / 30, 30),
        ("xvid.avi", 2, 30),
        ("falling.mp4", 2, 27),
        ("stream.ts", 2, 30),
        ("web.webm", 2, 30),
        ("film.mkv", 2.002, 24_000 / 1001),
    ],
)
def test_a_clip_has_its_real_length_and_is_delivered_picture_for_picture(
    tmp_path, name, seconds, fps
):
    path = clip_path(name, tmp_path)
    footage = read_footage(footage_of(InputImpl.VideoFromFile(str(path))))
    assert footage.clip.seconds == pytest.approx(seconds, abs=0.021)
    assert float(footage.clip.fps) == pytest.approx(fps, rel=0.005)
    assert (clip_of(path).frames, clip_of(path).fps) == (footage.clip.frames, footage.clip.fps)
    video = delivered(footage)
    assert pictures(video) == pictures(path)
    with av.open(video) as container:
        times = [frame.time for frame in container.decode(video=0)]
        assert container.duration / av.time_base == pytest.approx(seconds, abs=0.07)
    assert times[0] == pytest.approx(0, abs=0.03) and times == sorted(set(times))


def test_a_clip_cut_without_encoding_starts_where_it_was_cut(tmp_path):
    ffmpeg("-ss", 0.5, "-i", FAULTS / "anam_container.mp4", "-c", "copy", tmp_path / "cut.mp4")
    footage = read_footage(tmp_path / "cut.mp4")
    assert footage.clip.frames == 37
    assert pictures(delivered(footage)) == pictures(tmp_path / "cut.mp4")


def test_a_clip_trimmed_in_comfyui_is_delivered():
    video = InputImpl.VideoFromFile(
        str(FAULTS / "vfr_timescale600.mp4"), start_time=0.5, duration=1
    )
    footage = read_footage(footage_of(video))
    assert int(probe(delivered(footage))[0]["nb_read_frames"]) == footage.clip.frames == 30


def test_a_clip_cropped_in_a_later_comfyui_goes_through_its_own_saving():
    class Cropped(InputImpl.VideoFromFile):
        def get_dimensions(self):
            return 32, 32

        def save_to(self, path, **_):
            path.write(clip_file((32, 32), 4, Fraction(25)))

    clip = read_footage(footage_of(Cropped(io.BytesIO(clip_file((64, 32), 4, Fraction(25)))))).clip
    assert clip.width == clip.height


@pytest.mark.parametrize("name", ["hevc_hvc1.mov", "prores422.mov", "anam_container.mp4"])
def test_the_tag_the_profile_the_pixel_shape_and_the_colours_are_kept(name):
    keys = ["codec_tag_string", "profile", "sample_aspect_ratio", "color_transfer", "color_space"]
    before, after = probe(FAULTS / name)[0], probe(delivered(read_footage(FAULTS / name)))[0]
    assert [after.get(key) for key in keys] == [before.get(key) for key in keys]


def test_an_upright_phone_clip_stays_upright(tmp_path):
    clip, level = (FAULTS / "vfr_timescale600.mp4").read_bytes(), (1 << 16, 0, 0, 0, 1 << 16)
    at = clip.index(struct.pack(">5i", *level), clip.index(b"tkhd"))  # the track's matrix
    turned = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "a.mp4").write_bytes(clip[:at] + turned + clip[at + len(turned) :])
    footage = read_footage(tmp_path / "a.mp4")
    assert footage.clip == clip_of(tmp_path / "a.mp4")
    assert footage.clip.height > footage.clip.width
    assert pictures(delivered(footage)) == pictures(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("pixels", "tags"), [("yuv420p10le", HLG), ("yuv420p", ("-colorspace", "bt709"))]
)
def test_prores_keeps_a_clips_colours(tmp_path, pixels, tags):
    source = ("-f", "lavfi", "-i", "color=0xc04020:s=64x64:d=0.2")
    ffmpeg(*source, "-c:v", "libx264", "-pix_fmt", pixels, *tags, "-qp", 0, tmp_path / "a.mp4")
    prores = delivered(read_footage(tmp_path / "a.mp4"), prores=True)
    before, after = probe(tmp_path / "a.mp4")[0], probe(prores)[0]
    for key in ("color_primaries", "color_transfer", "color_space"):
        assert after[key] == before.get(key, "bt709")
    first, second = (
        np.frombuffer(
            ffmpeg("-i", path, "-frames:v", 1, "-pix_fmt", "yuv444p10le", "-f", "rawvideo", "-"),
            "<u2",
        )[:: 64 * 64]
        for path in (tmp_path / "a.mp4", prores)
    )
    assert second.astype(int) == pytest.approx(first.astype(int), abs=4)  # of 1,024


def test_a_clips_own_sound_and_its_location_go_nowhere():
    footage = read_footage(FAULTS / "with_sound_and_gps.mp4")
    for file in (footage.file, delivered(footage).read_bytes()):
        with av.open(io.BytesIO(file)) as container:
            assert not any("location" in key for key in container.metadata)
    with av.open(io.BytesIO(footage.file)) as container:
        assert [stream.type for stream in container.streams] == ["video"]
    assert picture_only(footage.file) == footage.file
