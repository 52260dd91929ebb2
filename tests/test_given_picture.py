"""What a stem sees of a picture that is given: in foley, and in a retake that keeps the picture."""

import json

import pytest
import torch

from stemweave.core.scene.method import Formation
from stemweave.core.soundwich.controls import Run
from stemweave.core.soundwich.stages import Stage
from stemweave.nodes.edits import EditTake
from stemweave.nodes.host.model import mechanisms
from stemweave.nodes.mechanisms import EntityRouter
from stemweave.nodes.takes import MakeTake
from stemweave.nodes.tracking import TrackEntities
from stemweave.tests.graph import empty_latent, full_size_latent, small_scene


def columns_seen(model, scene, grid, **inputs):
    """For each lane that sees anything of a frozen picture on this grid, the columns it sees."""
    routed = EntityRouter.execute(model, scene, **inputs)[0]
    frames, tokens = scene.clip.padded().latent_shape[0], scene.clip.audio_tokens
    run = Run(2, tokens, grid, frames * grid[0] * grid[1], "cpu", torch.float32, True)
    groups = Stage(scene, Formation(), mechanisms(routed)).plan(run).v2a.groups
    if groups is None:
        return "everything"
    return {int(g.queries[0]) // tokens: set((g.keys % grid[1]).tolist()) for g in groups}


def test_in_foley_each_stem_sees_its_own_box_of_the_half_size_picture(model, scene):
    dog, bell, scene_lane = 0, 1, 3  # the rain is offscreen
    assert columns_seen(model, scene, (1, 2)) == {dog: {0}, bell: {1}, scene_lane: {0, 1}}


def test_a_mask_that_barely_covers_a_token_survives_the_halving(model):
    scene = small_scene(sources=[{"name": "fly", "prompt": "buzzes", "box": [0.9, 0, 0.92, 0.5]}])
    assert columns_seen(model, scene, (1, 2)) == {0: {1}}


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("dog", "keep", {0: {3}}),  # where it was tracked, not its box
        ("bell", "keep", {0: {2}}),
        ("rain", "keep", {}),
        ("dog", "refit", "everything"),
        ("rain", "refit", "everything"),
    ],
)
def test_a_retake_sees_what_its_stem_saw_unless_the_picture_is_drawn_anew(
    model, scene, name, picture, expected
):
    mask = torch.zeros(1, 64, 128)
    mask[..., 96:] = 1
    tracks = TrackEntities.execute(
        torch.zeros(25, 64, 128, 3), scene=scene, masks={"mask0": mask}, mask_names="dog"
    )[0]
    take = MakeTake.execute(scene, empty_latent(scene), full_size_latent(scene), tracks)[0]
    edit = json.dumps({"stems": {name: {"replace": {"seed": 1}}}})
    _, (alone,), _, _, (its_tracks,) = EditTake.execute(take, edit, picture).args
    assert columns_seen(model, alone, (2, 4), tracks=its_tracks) == expected


def test_with_nobody_visible_a_retake_sees_the_whole_picture(model):
    scene = small_scene(sources=[{"name": "a", "prompt": "a"}, {"name": "b", "prompt": "b"}])
    take = MakeTake.execute(scene, empty_latent(scene), full_size_latent(scene))[0]
    _, (alone,), _, _, (tracks,) = EditTake.execute(take, "stems: {a: {replace: {}}}").args
    assert columns_seen(model, alone, (2, 4), tracks=tracks) == "everything"
