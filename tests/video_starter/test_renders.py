"""Soundwich on the video starter, judged on the files that a real server delivers."""

import json
from fractions import Fraction

import pytest
import torch

from stemweave.benchmarks.soundwich import graphs, measures
from stemweave.benchmarks.soundwich.lanterns import LanternScene
from stemweave.benchmarks.soundwich.suites import VideoStarter
from stemweave.cli.client import listed
from stemweave.cli.orders import with_scene
from stemweave.cli.server import ON_CPU
from stemweave.cli.workflows import inputs_of, shipped
from stemweave.core.errors import StemweaveError
from stemweave.core.scene.reading import parse_scene
from stemweave.core.soundwich.takes import load_take
from stemweave.starter.video.world import Lantern, Shot, Sound
from stemweave.tests.media import read_video
from stemweave.tests.rehearsal.stage import stand_in_server

SCENE = parse_scene("""
seconds: 3
picture: {prompt: "a red lantern on the left, a blue lantern on the right", width: 256, height: 128}
sources:
  - {name: red, prompt: the red lantern sounds a bell, windows: 0.3-1.1, box: [0, 0, 0.5, 1]}
  - {name: blue, prompt: the blue lantern sounds a siren, windows: 1.8-2.6, box: [0.5, 0, 1, 1]}
""")
WORLD = LanternScene(
    SCENE,
    Shot(
        (
            Lantern("red", (0.22, 0.45), (0.02, 0), Sound("bell", SCENE.sources[0].windows)),
            Lantern("blue", (0.8, 0.55), (0, 0), Sound("siren", SCENE.sources[1].windows)),
        )
    ),
)
UNTIMED = graphs.changed(SCENE, sources=[s | {"windows": []} for s in SCENE.resolved()["sources"]])
# The benchmark's first scenes with no steady rain, which can silence stems: see docs/measures.md.
DRY = (1, 2, 3, 6)


class Renderer:
    def __init__(self, server, base):
        self.server, self.input, self.output = server, base / "input", base / "out"

    def __call__(self, graph):
        history = self.server.wait(self.server.submit(graph))
        self.take = max(listed(history, "take"), key=lambda name: "_final_" in name)
        (file,) = listed(history, "manifest")
        return measures.Render(self.output / file["subfolder"] / file["filename"])

    def row(self, row, number=0):
        trial = VideoStarter().trial(row, number, getattr(self, "take", ""))
        for name, write in trial.uploads.items():
            write(self.input / name)
        return trial.measure(self(trial.graph))


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    base = tmp_path_factory.mktemp("video_starter")
    with stand_in_server(base, base / "out", *ON_CPU) as server:
        renderer = Renderer(server, base)
        WORLD.write_clip(renderer.input / "clip.mp4")
        yield renderer


@pytest.mark.parametrize("weights", ["float", "int8 convrot"])
def test_each_stem_is_its_own_sound_in_its_window_and_lights_its_own_lantern(render, weights):
    graph = with_scene(shipped("video_starter"), SCENE)
    inputs_of(graph, "StemweaveVideoStarterLoader")["weights"] = weights
    made = render(graph)
    frames, rate, sound = read_video(made.manifest_path.with_name("video.mp4"))
    assert (frames.shape, rate, bool(sound.any())) == ((75, 128, 256, 3), Fraction(25), True)
    assert [measures.heard_as(stem) for stem in made.stems.values()] == ["bell", "siren"]
    assert measures.timing(made, SCENE, SCENE.sources)["energy_inside"] > 0.9
    lanterns = measures.lanterns_follow(made, SCENE, 2)
    assert (lanterns["follows_own_stem"], lanterns["own_colour"]) == (1, 1)


def test_without_carrier_replay_the_windows_are_lost(render):
    graph = graphs.bypassed(with_scene(shipped("video_starter"), SCENE), "StemweaveCarrierReplay")
    assert measures.timing(render(graph), SCENE, SCENE.sources)["energy_inside"] < 0.7


def test_without_the_entity_router_lanterns_follow_other_stems(render):
    def following(row):
        return sum(render.row(row, number)["follows_own_stem"] for number in DRY) / len(DRY)

    assert following("full") > 0.85 > following("no_entity_router")


def test_foley_and_its_retake_follow_their_own_lantern_only_when_routed(render):
    graph = graphs.foley_graph(UNTIMED, "clip.mp4")
    unrouted = measures.stems_follow(
        render(graphs.bypassed(graph, "StemweaveEntityRouter")), SCENE, 2
    )
    routed = measures.stems_follow(render(graph), SCENE, 2)
    assert routed["follows_own_source"] == 1
    assert routed["correlation"] > unrouted["correlation"] + 0.1
    retaken = render(graphs.edit_graph(render.take, "stems: {red: {replace: {seed: 1}}}", "keep"))
    assert measures.stems_follow(retaken, SCENE, 1)["follows_own_source"] == 1


def test_a_retime_with_a_refit_moves_the_glow(render):
    render.row("full", DRY[0])
    assert render.row("retime", DRY[0])["follows_own_stem"] == 1


def test_a_recording_drives_its_lantern(render):
    assert render.row("recording")["follows_own_stem"] == 1


def test_a_still_is_kept(render):
    assert render.row("still")["in_stills_place"] == 1


@pytest.mark.slow
def test_sam_2_follows_a_drifting_lantern_from_a_click_and_its_stem_follows_it(render):
    clicks = [{"x": 0.19, "y": 0.45}, {"x": 0.8, "y": 0.55}]
    sources = [
        source | {"box": None, "points": [click]}
        for source, click in zip(UNTIMED.resolved()["sources"], clicks, strict=True)
    ]
    scene = graphs.changed(UNTIMED, sources=sources, method={"tracking": {"frame_stride": 24}})
    graph = graphs.foley_graph(scene, "clip.mp4")
    inputs_of(graph, "StemweaveTrackEntities")["sam2"] = "facebook/sam2.1-hiera-tiny"
    assert measures.stems_follow(render(graph), SCENE, 2)["follows_own_source"] == 1

    # The lantern's middle crosses from 0.19 to 0.25, which is the edge of the third column.
    mask = load_take(render.output / "stemweave_takes" / render.take).masks["red"]
    by_column = mask.sum(dim=1) / mask.sum(dim=(1, 2))[:, None]
    assert by_column[0, 2] < 0.15
    assert by_column[-1, 2] == pytest.approx(0.5, abs=0.12)
    assert torch.all(by_column[:, 3:] == 0)


def test_a_server_refuses_an_unknown_word_before_it_samples(render):
    graph = shipped("video_starter")
    owl = SCENE.resolved() | {"sources": [{"name": "bird", "prompt": "an owl"}]}
    inputs_of(graph, "StemweaveScene")["text"] = json.dumps(owl)
    with pytest.raises(StemweaveError, match=r"EncodeScene: source 'bird', prompt: .* 'owl'"):
        render(graph)
