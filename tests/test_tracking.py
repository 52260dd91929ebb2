"""Track Entities, with the real SAM 2.1 and without any tracker."""

import json

import pytest
import torch

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.scene import Point
from stemweave.core.soundwich import routing
from stemweave.core.soundwich.masks import box_tokens, mask_tokens
from stemweave.core.soundwich.tracking import Clue
from stemweave.nodes.host.model import mechanisms
from stemweave.nodes.host.trackers import Sam3
from stemweave.nodes.mechanisms import EntityRouter
from stemweave.nodes.tracking import TrackEntities
from stemweave.tests.graph import small_scene

GREY = torch.full((25, 64, 128, 3), 0.5)


def crossing_shapes():
    """A disc and a square that swap sides, overlapping on the way. Frames, and their true masks."""
    y, x = torch.meshgrid(torch.arange(192.0), torch.arange(320.0), indexing="ij")
    along = torch.linspace(100, 220, 33)[:, None, None]
    disc = (x - along) ** 2 + (y - 74) ** 2 < 42**2
    square = ((x - (320 - along)).abs() < 38) & ((y - 124).abs() < 38) & ~disc
    frames = torch.full((33, 192, 320, 3), 0.85)
    frames[disc], frames[square] = torch.tensor([0.9, 0.1, 0.1]), torch.tensor([0.1, 0.2, 0.8])
    return frames, {"disc": disc, "square": square}


@pytest.mark.slow
def test_sam_2_follows_two_shapes_that_cross_and_each_hears_only_its_stem(model):
    frames, truth = crossing_shapes()
    clicks = [
        {"x": 0.41, "y": 0.7, "frame": 24},
        {"x": 0.05, "y": 0.1, "frame": 32, "positive": False},
    ]
    sources = [
        {"name": "disc", "prompt": "hums", "box": [0.17, 0.15, 0.45, 0.62]},
        {"name": "square", "prompt": "ticks", "points": clicks},
    ]
    scene = small_scene(sources=sources, picture={"width": 320, "height": 192, "frames": 33})
    tracks = TrackEntities.execute(frames, scene=scene, sam2="facebook/sam2.1-hiera-tiny")[0]
    expected = {
        name: mask_tokens(mask, scene.clip, scene.method.tracking) for name, mask in truth.items()
    }
    for name, true in expected.items():
        found = tracks.tokens[name]
        overlap = found.minimum(true).sum(dim=(1, 2)) / found.maximum(true).sum(dim=(1, 2))
        print(name, overlap)
        assert overlap.min() > 0.8

    masks = mechanisms(EntityRouter.execute(model, scene, tracks=tracks)[0]).router[1]
    groups = routing.audio_to_video(masks.flatten(1), 0.05, 1.0, 1, masks).groups
    for number, true in enumerate(expected.values()):
        assert groups[number].keys.tolist() == [number]
        assert torch.isin((true.flatten() > 0.9).nonzero(), groups[number].queries).all()


def test_without_a_tracker_boxes_stay_and_overrides_move_them(scene):
    moved = [0.75, 0, 1, 0.5]
    output = TrackEntities.execute(
        GREY, scene=scene, overrides=json.dumps({"bell": {"box": moved}})
    )
    tracks, sheet = output.args
    assert list(tracks.tokens) == ["dog", "bell"]
    assert tracks.scene.source("bell").box == tuple(moved)
    for name, tokens in tracks.tokens.items():
        torch.testing.assert_close(tokens, box_tokens(tracks.scene.source(name).box, scene.clip))
    assert len({tuple(sheet[0, y, x].tolist()) for y, x in [(150, 10), (10, 315), (150, 315)]}) == 3
    assert "text" not in output.ui


def test_a_supplied_mask_wins_and_its_gaps_are_named(scene):
    mask = torch.ones(25, 8, 8)
    mask[8:17] = 0
    output = TrackEntities.execute(GREY, scene=scene, masks={"mask0": mask}, mask_names="dog")
    assert output[0].tokens["dog"].mean(dim=(1, 2)).tolist() == [1, 0, 0, 1]
    assert output.ui["text"] == [
        "Source 'dog' is lost in frames 8, 16. If it is in view, add a point."
    ]


def test_clicks_go_to_the_nearest_watched_frame_and_overrule_the_box():
    points = [{"x": 0, "y": 0, "frame": 13}, {"x": 1, "y": 1, "frame": 3, "positive": False}]
    scene = small_scene(
        sources=[{"name": "a", "prompt": "a", "box": [0, 0, 1, 1], "points": points}]
    )
    clue = Clue.of(scene.sources[0], scene)
    assert (sorted(clue.clicks), clue.anchors) == ([0, 2], [2])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (
            {"overrides": '{"rain": {"visible": "a cloud"}}'},
            "'rain' is visible, but cannot be found",
        ),
        ({"overrides": '{"dig": {}}'}, "Did you mean 'dog'"),
        ({"overrides": '{"dog": {"points": [{"x": 0, "y": 0, "frame": 99}]}}'}, "past the last"),
        ({"sam2": "someone/else"}, "unknown"),
    ],
)
def test_faults_are_named_before_the_frames_are_asked_for(scene, inputs, message):
    with pytest.raises(StemweaveError, match=message):
        TrackEntities.check_lazy_status(None, scene=scene, **inputs)


def test_a_scene_with_nobody_visible_decodes_no_frames():
    scene = small_scene(sources=[{"name": "rain", "prompt": "rain"}])
    assert TrackEntities.check_lazy_status(None, scene=scene) == []
    assert TrackEntities.execute(None, scene=scene)[0].tokens == {}


def test_sam_3_starts_afresh_at_each_click_and_works_back_from_the_first():
    class Scripted(Sam3):
        """Outlines a column at the first positive click, and keeps it."""

        def __post_init__(self):
            pass

        def _outlined(self, frame, points, box):
            mask = torch.zeros(1, 20, 20)
            mask[..., int(20 * next(point.x for point in points if point.positive))] = 1
            return mask

        def _followed(self, frames, initial_mask):
            return initial_mask.repeat(len(frames), 1, 1).bool()

    clicks = {
        2: [Point(x=0.1, y=0.5)],
        4: [Point(x=0.8, y=0.5)],
        5: [Point(x=0, y=0, positive=False)],
    }
    masks = Scripted(None, None, 0.5).track(torch.zeros(7, 20, 20, 3), Clue("dog", None, 0, clicks))
    assert masks[:, 0].int().argmax(dim=1).tolist() == [2, 2, 2, 2, 16, 16, 16]


def test_clicks_that_no_tracker_reads_are_named():
    overrides = '{"dog": {"points": [{"x": 0.1, "y": 0.1}]}}'
    frames = torch.rand(25, 32, 64, 3)
    output = TrackEntities.execute(frames, scene=small_scene(), sam2="none", overrides=overrides)
    assert "'dog': its clicks are not used, since it has no tracker" in output.ui["text"][0]
