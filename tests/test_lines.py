"""The user's words are kept or refused, and a spoken line has one reading."""

import json
import subprocess
import sys

import pytest

from stemweave.core.documents import parse_document
from stemweave.core.errors import StemweaveError, printable
from stemweave.core.scene.lines import window_lines
from stemweave.core.scene.prompts import lane_prompts, recipe_of
from stemweave.core.scene.quotations import quoted
from stemweave.core.scene.reading import read_scene, scene_from_data
from stemweave.core.scene.views import Context, scene_view
from stemweave.core.sonicweave import clauses
from stemweave.core.sonicweave.checkpoint import load_checkpoint
from stemweave.core.sonicweave.cues import cues, whole_cue
from stemweave.core.sonicweave.prose import to_caption
from stemweave.core.soundwich.texts import scene_texts
from stemweave.core.stems.buses import bus_of
from stemweave.nodes.captions import CaptionEncode
from stemweave.nodes.edits import EditTake
from stemweave.nodes.sound import CPEMoEDiTLoader
from stemweave.nodes.sound_scene import EncodeSoundScene
from stemweave.starter import WEIGHTS
from stemweave.starter.limits import FAULTS as MODEL_FAULTS
from stemweave.tests.host import ROOT
from stemweave.tests.media import FAULTS


def scene_of(prompt, **source):
    source = {"name": "v", "prompt": prompt, "windows": "0-2, 3-5"} | source
    return scene_from_data({"picture": {"prompt": "a room"}, "sources": [source]})


@pytest.fixture(scope="module")
def clip():
    return CPEMoEDiTLoader.execute("starter")[1]


@pytest.mark.parametrize(
    "text",
    [
        'prompt: a woman says "Gate #4 is closed"',
        'prompt: a woman says "Gate # 4 is closed"',
        "prompt: a woman says 'Gate # 4 is closed'",
        "prompt: Platform #4 at night",
        "prompt: a finger presses the # key",
        "prompt: #1 fan cheers",
        "window_texts:\n  - Gate #4",
        'prompt: a man says: "Hello"',
        'prompt: "Hello" she says',
        '- {name: a, prompt: a man says: "Hello"}',
    ],
)
def test_text_that_yaml_would_cut_is_refused_with_the_advice_to_quote_it(text):
    with pytest.raises(StemweaveError, match=r"line \d.* in single quotes"):
        parse_document(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: heavy rain # for the mood", "heavy rain"),
        ('a: he says "Hi"  # take two', 'he says "Hi"'),
        ("a: 'Gate #4' #quoted", "Gate #4"),
        ("a: 3 #seconds", "3"),
        ("a: C# minor", "C# minor"),
        ("#first\na: rain\n#last", "rain"),
        ("a: |\n  Gate #4", "Gate #4"),
    ],
)
def test_a_plain_comment_is_still_a_comment(text, value):
    assert parse_document(text) == {"a": value}


def test_a_cut_is_refused_in_a_scene_file_and_in_an_edit():
    with pytest.raises(StemweaveError, match=r"line 2: .* after 'Platform'"):
        read_scene(FAULTS / "hash.yaml")
    edit = 'stems:\n  v:\n    replace:\n      positive: she says "Gate #4"'
    assert "single quotes" in EditTake.validate_inputs(edit)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("tests/scenes/harbour_office_edit.yaml", "an edit, not a scene"),
        ("workflows/foley.json", "a workflow, not a scene"),
        ("workflows/api/foley.json", "a workflow, not a scene"),
        ("tests/stored/0.1/manifest.json", "a render's manifest"),
        ("tests/faults/anam_container.mp4", "this is video, not text"),
    ],
)
def test_another_file_given_as_a_scene_is_called_what_it_is(file, message):
    with pytest.raises(StemweaveError, match=message):
        read_scene(ROOT / file)


@pytest.mark.parametrize(
    ("prompt", "texts", "said"),
    [
        ("a man speaks", ["Hello", "Come in"], ("Hello", "Come in")),
        ("a man", ['"Hello"', "Come in"], ("Hello", "Come in")),
        ('a man says "Hello"', ["Hello", "Come in"], ("Hello", "Come in")),
        ("a man says 'Hello' and 'Come in'", [], ("Hello", "Come in")),
        ('a man says "Hello" and "Come in"', ["Hello", ""], ("Hello", "Come in")),
        ('a man says "Hello"', [], ("Hello", "Hello")),
        ('a man says "Hello"', ["[a greeting]", ""], ("Hello", "Hello")),
    ],
)
def test_the_editor_both_models_and_the_bus_read_the_same_lines(prompt, texts, said):
    scene = scene_of(prompt, window_texts=texts)
    (source,) = scene.sources
    assert scene_view(json.dumps(scene.resolved()))["sources"][0]["lines"] == said
    assert tuple(cue.caption.speech for cue in cues(scene, source)) == said
    assert whole_cue(scene, source).caption.speech == " / ".join(dict.fromkeys(said))
    assert quoted(lane_prompts(scene)[0].positive).lines == tuple(dict.fromkeys(said))
    assert (window_lines(source), bus_of(source)) == (said, "dialogue")


def test_a_new_line_in_the_prompt_beside_old_window_texts_is_refused(clip):
    scene = scene_of('a man says "Come in"', window_texts=["Hello", "Hello"])
    for encode in (scene_texts, lambda scene: EncodeSoundScene.execute(clip, scene)):
        with pytest.raises(StemweaveError, match="'Come in', but window_texts says 'Hello'"):
            encode(scene)
    assert scene_view(json.dumps(scene.resolved()))["faults"][0]["path"] == ("sources", 0, "prompt")


def test_a_new_line_in_any_marks_needs_no_new_carrier_and_a_title_is_no_line():
    scenes = [scene_of(f"a man says {line}") for line in ("'Hello'", '"Come in"', "«Wait»")]
    assert len({recipe_of(scene, scene.sources[0]) for scene in scenes}) == 1
    song = scene_of('a song called "Moon River"')
    assert "Moon River" in recipe_of(song, song.sources[0]).prompt


@pytest.mark.parametrize(
    ("text", "kind", "sfx"),
    [
        ('A man says "Hello" as bacon sizzles.', "mixed", "bacon sizzles"),
        ('Gravel crunches as a man says "Hello".', "mixed", "Gravel crunches"),
        ('A man says "Hello", a metallic ping.', "mixed", "a metallic ping"),
        ('Over gurgling pipes, a man says "Hello".', "mixed", "gurgling pipes"),
        ('In a kitchen, a tall and thin man says "Hello", angrily.', "speech", ""),
        ('A woman says "Hello" in a calm tone, and she smiles.', "speech", ""),
        ('A singer performs "Row your boat".', "singing", ""),
    ],
)
def test_a_clause_that_is_not_about_the_voice_is_a_sound(text, kind, sfx):
    assert (to_caption(text).type, to_caption(text).sfx) == (kind, sfx)


@pytest.mark.parametrize("pair", [("Don't", "Do not"), ("Don’t", "Do not"), ("We're", "We are")])
def test_a_contraction_is_spelt_out(pair):
    words = load_checkpoint(WEIGHTS).encoders.words
    short, whole = (words.encode(to_caption(f'a man says "{x} open"')) for x in pair)
    assert short.states.equal(whole.states)
    assert int(short.places.count_nonzero()) == 4  # three words, and their end


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ('a man says "Open the portcullis"', "cannot say: portcullis"),
        ('a man says "Never open the door"', "cannot say: never"),
        ("an owl hoots", "knows no sound among: hoots, owl"),
        ("a loud owl", "knows no sound among: .*owl"),
    ],
)
def test_what_the_starter_cannot_make_is_refused_everywhere(clip, tmp_path, prompt, message):
    scene = scene_of(prompt)
    with pytest.raises(StemweaveError, match=f"source 'v': .*{message}"):
        EncodeSoundScene.execute(clip, scene)
    with pytest.raises(StemweaveError, match=message):
        CaptionEncode.execute(clip, prompt)
    (tmp_path / "a.json").write_text(text := json.dumps(scene.resolved()))
    (fault,) = scene_view(text, Context(model_faults=MODEL_FAULTS["starter"]))["faults"]
    command = [sys.executable, "-P", "-m", "stemweave.cli", "check", tmp_path / "a.json"]
    result = subprocess.run([*command, "--model=starter"], capture_output=True, text=True)
    assert (result.returncode, fault["message"] in result.stderr) == (2, True)


@pytest.mark.parametrize("part", ["rain and ", "no rain with ", "a big, "])
def test_the_text_that_is_searched_grows_as_the_prose_does(monkeypatch, part):
    def searched(count):
        lengths, tag = [], clauses._tag
        with monkeypatch.context() as patch:
            patch.setattr(clauses, "_tag", lambda text: lengths.append(len(text)) or tag(text))
            to_caption(part * count)
        return sum(lengths)

    assert searched(800) < 2.3 * searched(400)


@pytest.mark.parametrize("mark", "“「«『„")
def test_a_million_unclosed_marks_are_read(mark):
    """A search to the end from each would take hours."""
    assert window_lines(scene_of(f"{mark}a" * 1_000_000).sources[0])[0][:1] in ("", "a")


def test_control_codes_reach_a_terminal_as_text():
    assert printable("a\x1b[2J\u202e雨\r\nb") == "a\\x1b[2J\\u202e雨\\r\nb"
