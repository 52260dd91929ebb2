"""Check Stems, on tones whose timing is known."""

import numpy as np
import pytest
import torch
from PIL import Image

from stemweave.nodes.stems import CheckStems
from stemweave.tests.graph import small_scene
from stemweave.tests.media import read_render
from stemweave.tests.stems import bursts, mixed, save, stems_of, tone


def stems_for(**sources):
    """From each source's windows and its sound, over ten seconds."""
    listed = [{"name": n, "prompt": n, "windows": windows} for n, (windows, _) in sources.items()]
    scene = small_scene(picture={"frames": 250}, sources=listed)
    return stems_of(scene, **{name: sound for name, (_, sound) in sources.items()})


def checks_of(**sources):
    return CheckStems.execute(stems_for(**sources))[0].checks


def sounding(*spans):
    return bursts(*spans, seconds=10)


@pytest.mark.parametrize(
    ("windows", "spans", "measures", "flags"),
    [
        ("1-3", [(1, 3)], (1, 0, 0, 1), ()),
        ("1-3", [(1.5, 2.5)], (1, 0, 0.5, 0.5), ()),
        ("1-3", [(2, 4)], (0, 0.5, 1, 1 / 3), ("spilling",)),
        ("1-3", [(1, 3), (8, 9)], (0, 1 / 3, 0, 2 / 3), ("spilling",)),
        ("1-3, 6-8", [(1, 3), (7, 9)], (0.5, 0.25, 0.5, 2 / 3), ("spilling",)),
        ("1-3, 6-8", [(1, 3)], (0.5, 0, 0, 1), ("missed window",)),
        ("1-3, 2-4", [(1, 4)], (1, 0, 0, 1), ()),
        ("1-2, 2-4", [(1, 4)], (1, 0, 0, 1), ()),
        ("1-3", [(5, 6)], (0, 1, 4, 0), ("spilling", "missed window")),
        ("1-3", [(0, 0)], (0, None, None, None), ("silent",)),
        ("", [(1, 3)], (None, None, None, None), ()),
    ],
)
def test_the_papers_measures(windows, spans, measures, flags):
    found = checks_of(a=(windows, sounding(*spans))).stems["a"]
    got = (found.window_success, found.off_window_share, found.onset_error, found.temporal_iou)
    assert got == pytest.approx(measures, abs=0.021)  # activity is found in 20 ms frames
    assert found.flags == flags


def test_order_counts_only_pairs_that_were_asked_for_in_an_order():
    early, middle, late = sounding((1, 2)), sounding((4, 5)), sounding((7, 8))
    assert checks_of(a=("1-2", early), b=("4-5", middle)).order_accuracy == 1
    swapped = checks_of(a=("1-2", middle), b=("4-5", early), c=("7-8", late))
    assert swapped.order_accuracy == pytest.approx(2 / 3, abs=1e-4)
    assert checks_of(a=("1-5", middle), b=("2-5", early)).order_accuracy is None


def test_flags_reach_the_manifest_and_the_picture_whatever_the_mixer_does():
    loud = tone(seconds=10, level=2).clamp(-1, 1)
    stems = stems_for(
        fine=("1-3", sounding((1, 3))),
        loud=("", loud),
        broken=("", torch.full_like(loud, torch.nan)),
    )
    checked, picture = CheckStems.execute(stems).args
    path = save(mixed(checked, {"fine": {"mute": True}})[0])
    manifest = read_render(path)[0]
    suspects = {"loud": ["clipped"], "broken": ["non-finite", "silent"]}
    assert manifest["checks"]["suspects"] == suspects
    assert manifest["stems"][0]["check"]["window_success"] == 1
    with Image.open(path.with_name(manifest["checks"]["picture"])) as saved:
        assert np.array_equal(saved, (picture[0] * 255).round())
    waveform = np.flatnonzero((picture[0, 40] * 255).round().eq(torch.tensor([230, 159, 0])).all(1))
    assert (waveform[[0, -1]] - 64) / 92 == pytest.approx([1, 3], abs=0.02)

    after = CheckStems.execute(mixed(stems, {"fine": {"mute": True}, "loud": {"gain": 0.1}})[0])[0]
    assert {name: list(flags) for name, flags in after.checks.suspects.items()} == suspects
