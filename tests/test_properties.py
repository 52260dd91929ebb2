"""Seeded properties of whole scenes, timeline gates and retiming."""

import json
from unicodedata import normalize

import torch
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from stemweave.core.scene.reading import parse_scene, scene_from_data
from stemweave.core.scene.recipes import PRESETS
from stemweave.core.soundwich.gates import gate, token_times
from stemweave.core.soundwich.retime import retime

TEXT = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=20).filter(
    lambda text: any(map(str.isalnum, text))
)
FRAMES = st.lists(st.integers(0, 249), max_size=8, unique=True).map(sorted)
WINDOWS = FRAMES.map(lambda at: [(a / 25, b / 25) for a, b in zip(at[::2], at[1::2], strict=False)])
UNIT = st.floats(0, 1)
SOURCE = st.fixed_dictionaries(
    {"name": TEXT, "prompt": TEXT, "windows": WINDOWS},
    optional={
        "kind": st.sampled_from(sorted(PRESETS)),
        "gain": st.floats(0, 100),
        "in_scene": st.booleans(),
        "visible": TEXT,
        "points": st.lists(st.fixed_dictionaries({"x": UNIT, "y": UNIT}), max_size=2),
    },
)
SCENE = st.fixed_dictionaries(
    {
        "sources": st.lists(
            SOURCE, min_size=1, max_size=4, unique_by=lambda s: normalize("NFC", s["name"].strip())
        )
    },
    optional={"name": TEXT, "seed": st.integers(0, 2**64 - 1)},
)


@given(SCENE)
def test_a_scene_is_the_same_in_json_in_yaml_and_as_windows_saves_it(data):
    resolved = scene_from_data(data).resolved()
    for text in (json.dumps(resolved, indent=1, ensure_ascii=False), yaml.safe_dump(resolved)):
        assert parse_scene(text).resolved() == resolved
        assert parse_scene("\ufeff" + text.replace("\n", "\r\n")).resolved() == resolved


@given(SCENE)
def test_a_scene_is_the_same_with_typed_windows_quoted_numbers_and_other_letter_case(data):
    def typed(source):
        windows = ", ".join(
            f"0:{start:05.2f} - {end}" for start, end in reversed(source["windows"])
        )
        kind = source.get("kind", "").replace("_", " ").title()
        return source | {"windows": windows, "kind": kind, "gain": str(source.get("gain", 1))}

    loose = data | {"sources": [typed(source) for source in data["sources"]]}
    assert scene_from_data(loose).resolved() == scene_from_data(data).resolved()


@given(WINDOWS.filter(bool), st.just(0.0) | st.floats(0.01, 2))
def test_a_gate_is_open_in_windows_shut_past_the_feather_and_the_most_of_its_windows(
    windows, feather
):
    times = token_times(249, 9.96)
    values = gate(windows, times, feather)
    away = torch.stack([torch.maximum(start - times, times - end) for start, end in windows]).amin(
        0
    )
    assert (values[away <= 0] == 1).all()
    assert (values[away > feather] == 0).all()
    assert (values[away.argsort()].diff() <= 0).all()
    apart = torch.stack([gate([window], times, feather) for window in reversed(windows)])
    assert torch.equal(values, apart.amax(dim=0))


@given(WINDOWS.filter(bool), st.data())
def test_a_retimed_window_carries_its_own_tokens_and_can_be_moved_back(windows, data):
    index = data.draw(st.integers(0, len(windows) - 1))
    first, last = (round(25 * time) for time in windows[index])
    target = data.draw(st.integers(0, 249 - (last - first)))
    moved = retime(windows, [None] * index + [target / 25], 249, 25.0, 249)
    assert sorted(moved.tokens) == list(range(249))
    for origin, (start, end) in zip(moved.origins, moved.windows, strict=True):
        own = range(*(round(25 * time) for time in windows[origin]))
        assert moved.tokens[round(25 * start) : round(25 * end)] == tuple(own)
    assume(not moved.astray and moved.origins == tuple(range(len(windows))))
    back = retime(moved.windows, [None] * index + [first / 25], 249, 25.0, 249)
    assert [moved.tokens[token] for token in back.tokens] == list(range(249))
