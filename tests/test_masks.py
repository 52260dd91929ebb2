"""From MASK inputs and boxes to the Entity Router's token masks."""

import pytest
import torch

from stemweave.core.errors import StemweaveError
from stemweave.nodes.host.model import mechanisms
from stemweave.nodes.mechanisms import EntityRouter
from stemweave.tests.graph import small_scene


def scene_with(*sources, **picture):
    named = [{"name": "abc"[n], "prompt": "x", **source} for n, source in enumerate(sources)]
    return small_scene(sources=named, picture={"width": 128, "height": 64, "frames": 25, **picture})


def tokens(model, scene, *masks, **inputs):
    sockets = {f"mask{n}": mask for n, mask in enumerate(masks)}
    return mechanisms(EntityRouter.execute(model, scene, sockets, **inputs)[0]).router[1]


def test_a_box_covers_its_share_of_each_token(model):
    (mask,) = tokens(model, scene_with({"box": [0.125, 0, 0.5, 0.5]}))
    assert mask.tolist() == [[[0.5, 1, 0, 0], [0, 0, 0, 0]]] * 4


def test_boxes_and_masks_follow_the_picture_through_padding(model):
    scene = scene_with({"box": [0, 0, 0.5, 0.25]}, width=1280, height=720, frames=100)
    delivered, padded_half = torch.zeros(100, 72, 128), torch.zeros(105, 96, 160)
    delivered[:, :18, :64] = 1
    padded_half[:, 3:25, :80] = 1  # 24 of the 768 rows lie above the picture
    padded_half[:, 25, :80] = 0.5
    expected = torch.zeros(1, 14, 24, 40)
    expected[:, :, :7, :20] = torch.tensor([0.25, 1, 1, 1, 1, 1, 0.375])[:, None]
    torch.testing.assert_close(tokens(model, scene), expected)
    for mask in (delivered, padded_half):
        torch.testing.assert_close(tokens(model, scene, mask, mask_names="a"), expected)


def test_a_moving_mask_is_read_at_every_eighth_frame(model):
    mask = torch.linspace(0.1, 1, 25)[:, None, None].expand(25, 8, 16)
    (result,) = tokens(model, scene_with({"visible": "a dog"}), mask)
    torch.testing.assert_close(result[:, 0, 0], mask[::8, 0, 0])


def test_unnamed_masks_go_to_the_visible_sources_without_a_box(model):
    scene = scene_with({"box": [0, 0, 1, 1]}, {}, {"visible": "a dog"})
    assert tokens(model, scene, torch.full((8, 16), 0.5)).mean(dim=(1, 2, 3)).tolist() == [
        1,
        0,
        0.5,
    ]


@pytest.mark.parametrize(
    ("masks", "names", "message"),
    [
        ([], "", "source 'a': it has `visible` but no mask"),
        ([torch.zeros(1, 8, 16)], "", "source 'a': its mask is empty"),
        ([torch.ones(7, 8, 16)], "", "source 'a': its mask has 7 frames"),
        ([torch.ones(1, 8, 16)], "A", "no source is called 'A'. Did you mean 'a'"),
        ([torch.ones(1, 8, 16)] * 2, "", "each of the 2 connected masks"),
        ([torch.ones(1, 8, 16)] * 2, "a\na", "each of the 2 connected masks"),
        ([torch.ones(1, 8, 16)], "a\na", "each of the 1 connected masks"),
    ],
)
def test_a_mask_that_cannot_be_used_stops_the_run(model, masks, names, message):
    with pytest.raises(StemweaveError, match=message):
        tokens(model, scene_with({"visible": "a dog"}, {}), *masks, mask_names=names)


def test_with_nobody_visible_the_routes_are_off_and_the_node_says_so(model):
    output = EntityRouter.execute(model, scene_with({}, {}))
    assert mechanisms(output[0]).router is None
    assert "both routes are off" in output.ui["text"][0]
