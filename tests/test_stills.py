"""A scene's own still or clip, from the scene file to the latent."""

import json

import nodes as host_nodes
import numpy as np
import pytest
import torch
from PIL import Image

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.picture_files import open_still
from stemweave.core.scene.views import Context, scene_view
from stemweave.core.stems.stems import trim_frames
from stemweave.nodes.host import folders
from stemweave.nodes.host.values import empty_pair
from stemweave.nodes.material import FitStill, LockStems
from stemweave.nodes.scene import EmptySceneLatent, SceneNode
from stemweave.tests.graph import small_scene
from stemweave.tests.media import FAULTS
from stemweave.tests.rehearsal.stand_ins import VIDEO_VAE

RAIN = [{"name": "rain", "prompt": "rain"}]


def scene_with(size=(200, 100), sources=RAIN, **picture):
    folders.in_input("").mkdir(exist_ok=True)
    Image.new("RGB", size, "red").save(folders.in_input("still.png"))
    folders.in_input("clip.gif").write_bytes((FAULTS / "hold.gif").read_bytes())
    return SceneNode.execute(json.dumps({"seconds": 1, "picture": picture, "sources": sources}))[0]


def sized(width, height):
    return small_scene(picture={"width": width, "height": height, "frames": 9}, sources=RAIN)


def test_all_of_a_still_of_the_scenes_size_is_in_the_delivered_picture():
    image, scene = torch.randint(256, (1, 720, 1280, 3)) / 255, sized(1280, 720)
    output = FitStill.execute(image, scene)
    assert (output[0].shape, output.ui) == ((1, 768, 1280, 3), None)
    assert torch.equal(trim_frames(output[0].expand(9, -1, -1, -1), scene.clip)[:1], image)


def test_a_large_photo_is_shrunk_without_moire_and_another_shape_is_cropped_with_a_notice():
    stripes = (torch.arange(4032) % 2).float()[None, None, :, None].expand(1, 3024, -1, 3)
    output = FitStill.execute(stripes, sized(768, 448))
    assert (output[0][:, :, 2:-2] - 0.5).abs().max() < 0.02
    assert "22% of its height is cropped" in output.ui["text"][0]


@pytest.mark.parametrize(
    ("given", "size"),
    [({}, (416, 828)), ({"width": 100}, (100, 200)), ({"width": 64, "height": 64}, (64, 64))],
)
def test_the_shot_takes_the_stills_shape_unless_it_has_its_own(given, size):
    clip = scene_with((300, 600), image="still.png", **given).clip
    assert (clip.width, clip.height) == size


def test_a_photo_is_turned_as_its_camera_says_and_16_bits_are_not_clipped(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert open_still(tmp_path / "a.jpg").size == (20, 40)
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    assert open_still(tmp_path / "a.png").getpixel((0, 0)) == (100, 100, 100)


def test_the_still_is_held_in_both_stages(models):
    vae = host_nodes.VAELoader().load_vae(VIDEO_VAE)[0]
    scene = scene_with(image="still.png", width=128)
    formation = EmptySceneLatent.execute(scene, vae=vae)[0]
    upscaled = {"samples": empty_pair(scene.clip.padded(), scene.lanes)}
    integration = LockStems.execute(upscaled, scene, "rain", vae)[0]
    for latent, mask, sound in [(formation, 0.3, 1), (integration, 0, 0)]:
        video, masks = latent["samples"].unbind()[0], latent["noise_mask"].unbind()
        assert [bool(frame.any()) for frame in video.unbind(2)] == [True, False, False, False]
        assert masks[0].flatten().tolist() == pytest.approx([mask, 1, 1, 1])
        assert masks[1].unique().tolist() == [sound]
    with pytest.raises(StemweaveError, match="Connect vae"):
        EmptySceneLatent.execute(scene)


def test_a_clip_sets_the_length_and_the_rate_and_needs_the_foley_workflow():
    scene = scene_with(clip="clip.gif", fps=30)
    assert (scene.clip.frames, scene.clip.fps) == (86, 25)
    with pytest.raises(StemweaveError, match="foley template"):
        EmptySceneLatent.execute(scene)
    with pytest.raises(
        StemweaveError, match=r"clip's length: .* 3-12 ends after the clip's 3.44 s"
    ):
        scene_with(sources=[RAIN[0] | {"windows": "3-12"}], clip="clip.gif")


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        ({"image": "none.png"}, "picture.image: none.png: cannot be read: No such file"),
        ({"clip": "none.mp4"}, "picture.clip: none.mp4: the clip cannot be read: No such file"),
        ({"image": "../still.png"}, "outside ComfyUI's input folder"),
        ({"image": "still.png", "clip": "clip.gif"}, "both an image and a clip"),
    ],
)
def test_a_picture_that_cannot_be_used_is_named(picture, message):
    with pytest.raises(StemweaveError, match=message):
        scene_with(**picture)


def test_the_editor_lays_a_scene_out_on_its_workflows_clip():
    text = "seconds: 20\nsources: [{name: a, prompt: a, windows: 1-3}]"
    view = scene_view(text, Context(FAULTS.joinpath, "start30.mkv"))
    assert (view["frames"], view["fps"], view["has_clip"]) == (50, 25, True)
    assert "ends after the clip's 2 s" in view["faults"][0]["message"]


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_square_frames_are_trimmed_once(scale):
    clip = sized(480, 480).clip
    side = int(512 * scale)
    trimmed = trim_frames(torch.rand(9, side, side, 1).expand(-1, -1, -1, 3), clip)
    assert trimmed.shape[1] == 480 * scale
    assert torch.equal(trim_frames(trimmed, clip), trimmed)
