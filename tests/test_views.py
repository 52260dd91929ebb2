"""What the server tells the browser's editors."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stemweave.core.scene.hints import crowded_windows
from stemweave.core.scene.scene import Source
from stemweave.core.scene.views import scene_view
from stemweave.nodes.host import panels

KEYS = st.sampled_from(
    ["sources", "picture", "fps", "frames", "seconds", "name", "prompt", "windows", "carriers"]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1-, ", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.dictionaries(KEYS, ANYTHING), st.lists(st.dictionaries(KEYS, ANYTHING), max_size=2))
def test_any_document_gives_a_view_that_a_browser_can_read(scene, sources):
    view = json.loads(
        json.dumps(scene_view(json.dumps({"sources": sources} | scene)), allow_nan=False)
    )
    assert view["faults"] or view["document"]["sources"]


def test_a_scene_with_faults_keeps_all_its_fields_and_is_laid_out():
    text = "seconds: 4\nnmae: x\nsources: [{name: a, windows: '3-4, 1-2', gian: 2}]"
    view = scene_view(text)
    source = {"name": "a", "windows": [[1, 2], [3, 4]], "gian": "2"}
    assert view["document"] == {"seconds": "4", "nmae": "x", "sources": [source]}
    assert (view["frames"], view["fps"]) == (100, 25)
    assert "Did you mean 'name'" in view["faults"][0]["message"]


@pytest.mark.parametrize(
    ("fields", "crowded"),
    [
        ({"prompt": 'says "one two three"', "windows": "0-1"}, []),
        ({"prompt": 'says "one two three four five"', "windows": "0-1"}, [0]),
        ({"prompt": 'says "one two three four five"', "windows": "0-1, 2-3"}, []),
        ({"prompt": "说「今天的渡轮晚点了」", "windows": "0-1"}, [0]),
        ({"prompt": "x", "windows": "0-1, 2-3", "window_texts": ["a", "a b c d e"]}, [1]),
        ({"prompt": 'says "one two three four five"'}, []),
    ],
)
def test_a_line_is_measured_against_its_own_window(fields, crowded):
    assert list(crowded_windows(Source(name="a", **fields))) == crowded


def test_previews_do_not_pile_up():
    folders = []
    for _ in range(60):
        panels.for_panel(lambda folder: folders.append(folder) or {})
    assert [folder.exists() for folder in folders] == [False] * 19 + [True] * 41
