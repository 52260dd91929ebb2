"""`bench soundwich`, whose measures must tell the real world from a wrong one."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from stemweave.benchmarks import soundwich
from stemweave.benchmarks.soundwich import measures
from stemweave.benchmarks.soundwich.lanterns import lantern_scene
from stemweave.benchmarks.soundwich.running import Bench
from stemweave.benchmarks.soundwich.suites import LTX, Trial
from stemweave.cli.client import Client
from stemweave.cli.workflows import inputs_of
from stemweave.core.errors import StemweaveError
from stemweave.core.miniature import sound_codec
from stemweave.core.scene.reading import parse_scene
from stemweave.core.stems.channels import to_stereo
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.stage import for_stand_ins, shrunk, stand_in_server


def real(world, order):
    """The world's own frames, with its lanterns' sounds given to the sources in this order."""
    tracks = [to_stereo(track[None], sound_codec.RATE) for track in world.tracks()[0]]
    stems = {name: tracks[n] for name, n in zip(world.scene.names, order, strict=False)}
    return SimpleNamespace(frames=world.frames(), stems=stems)


def test_the_world_itself_scores_full_marks_and_swapped_stems_none():
    worlds = [world for world in map(lantern_scene, range(12)) if len(world.shot.lanterns) == 2]
    for world in worlds:
        scene, sources = world.scene, world.scene.sources[:2]
        for order, right in (((0, 1), 1), ((1, 0), 0)):
            render = real(world, order)
            assert measures.identity(render, sources)["own_sound"] == right
            assert measures.lanterns_follow(render, scene, 2)["follows_own_stem"] == right
            assert measures.stems_follow(render, scene, 2)["follows_own_source"] == right
            assert measures.timing(render, scene, sources)["window_success"] == right
            assert measures.lanterns_follow(render, scene, 2)["own_colour"] == 1
    assert len(worlds) >= 6


def test_a_lantern_that_barely_brightens_does_not_follow_its_stem():
    world = lantern_scene(0)
    render = real(world, range(3))
    assert measures.lanterns_follow(render, world.scene, 2)["follows_own_stem"] == 1
    render.frames = render.frames[:1].lerp(render.frames, 0.1)
    assert measures.lanterns_follow(render, world.scene, 2)["follows_own_stem"] == 0


class OnStandIns(LTX):
    def trial(self, row, number, take):
        trial = super().trial(row, number, take)
        data = shrunk(parse_scene(inputs_of(trial.graph, "StemweaveScene")["text"])).resolved()
        data["method"]["sigmas"]["steps"] = 1
        return Trial(for_stand_ins(trial.graph, parse_scene(json.dumps(data))), trial.measure)


@pytest.mark.slow
def test_the_ltx_scenes_run_on_a_server_and_a_run_resumes_without_one(tmp_path):
    stand_ins.write_all(tmp_path / "models")
    bench = Bench(OnStandIns(), ["full", "stock"], tmp_path / "kept")
    with stand_in_server(tmp_path, tmp_path / "out") as server:
        results = asyncio.run(bench.run([Client(server.url)], 1))
    # Noise sounds all the time, and the first scene's three windows last 5.9 of its 10 s.
    assert results["stock"][0]["activity_inside"] == pytest.approx(0.59, abs=0.01)
    assert results["full"][0]["activity_inside"] == pytest.approx(0.59 / 3, abs=0.01)
    assert asyncio.run(bench.run([Client(server.url)], 1)) == results


def test_every_ltx_scene_is_valid_and_a_server_is_asked_for():
    suite = LTX()
    texts = {json.dumps(suite.trial("stock", n, "").graph) for n in range(suite.scenes)}
    assert len(texts) == 12
    with pytest.raises(StemweaveError, match="needs --server"):
        soundwich.measure("ltx-2.5", [], None, None, None)
