"""The timeline editor, by pointer and keyboard. The scenes are 10 s at 25 fps."""

import json

import pytest
from playwright.sync_api import expect
from scipy.io import wavfile

from stemweave.cli.workflows import inputs_of
from stemweave.core.scene.reading import parse_scene, read_scene, scene_from_data
from stemweave.core.sonicweave.cues import cues
from stemweave.tests.browser.studio import at
from stemweave.tests.host import ROOT
from stemweave.tests.media import FAULTS
from stemweave.tests.sonicweave.parts import tone

YARD = {
    "seed": 2**64 - 1,
    "sources": [
        {"name": "<b>x</b>", "prompt": "a bell rings", "windows": "6-7, 1-3", "exclude": "dogs"},
        {"name": "rain", "prompt": "rain falls"},
    ],
}


@pytest.fixture
def editor(studio):
    studio.open("layered_scene", YARD)
    return studio.editor()


def place(editor, lane, seconds):
    return at(editor.locator(".sw-lane").nth(lane), seconds / 10)


def windows(studio, source=0):
    return studio.scene()["sources"][source]["windows"]


def press(editor, name):
    editor.get_by_role("button", name=name).click()


def test_a_dragged_window_reaches_the_queued_prompt_and_the_rest_is_kept(studio, editor):
    expect(editor.locator(".sw-name").first).to_have_text("<b>x</b>")
    studio.drag(place(editor, 0, 2), place(editor, 0, 3.21))
    queued = parse_scene(inputs_of(studio.run()["prompt"][2], "StemweaveScene")["text"])
    assert queued.sources[0].windows == ((2.2, 4.2), (6, 7))
    assert (queued.seed, queued.sources[0].exclude) == (2**64 - 1, "dogs")


def test_windows_are_drawn_resized_split_and_deleted_by_pointer(studio, editor):
    studio.drag(place(editor, 1, 8), place(editor, 1, 4.01))
    assert windows(studio, 1) == [[4, 8]]
    studio.drag(place(editor, 0, 2.95), place(editor, 0, 9))
    assert windows(studio) == [[1, 6], [6, 7]]  # it stops at its neighbour
    studio.page.mouse.click(*place(editor, 0, 2))
    press(editor, "Split the selected")
    assert windows(studio) == [[1, 2], [2, 6], [6, 7]]
    press(editor, "Delete the selected window")
    assert windows(studio) == [[2, 6], [6, 7]]
    press(editor, "Zoom in")
    studio.drag(place(editor, 0, 3), place(editor, 0, 2))
    assert windows(studio) == [[1, 5], [6, 7]]
    lane, shown = editor.locator(".sw-lane").first, editor.locator(".sw-lanes")
    assert at(lane, 1)[0] - at(lane, 0)[0] > 1.5 * (at(shown, 1)[0] - at(shown, 0)[0])


def test_windows_are_edited_by_keyboard_and_the_node_stays(studio, editor):
    studio.page.mouse.click(*place(editor, 0, 2))
    for keys, expected in [
        (["ArrowRight", "Shift+ArrowRight"], [[1.44, 3.44], [6, 7]]),
        (["Alt+ArrowLeft"], [[1.44, 3.4], [6, 7]]),
        (["s"], [[1.44, 2], [2, 3.4], [6, 7]]),
        (["Tab", "Delete", "Delete"], [[1.44, 2], [6, 7]]),
        (["Shift+ArrowRight", "Enter"], [[1.44, 2], [2.4, 3.4], [6, 7]]),
    ]:
        for key in keys:
            studio.page.keyboard.press(key)
        assert windows(studio) == expected


def test_a_redraw_while_tab_is_down_does_not_take_the_selection_back(studio, editor):
    keyboard = studio.page.keyboard
    studio.page.mouse.click(*place(editor, 0, 2))
    keyboard.down("Tab")
    keyboard.press("-")  # zooming redraws, as the server's answer to an edit does
    keyboard.up("Tab")
    keyboard.press("Delete")
    assert windows(studio) == [[1, 3]]


def test_sources_are_added_edited_reordered_and_deleted(studio, editor):
    press(editor, "Add a source")
    studio.page.keyboard.type("dog")
    editor.locator("[name=prompt]").fill("a dog barks")
    editor.get_by_label("Kind").select_option("dog")
    editor.get_by_label("Visible as").fill("a terrier")
    editor.get_by_label("Box").fill("0, 0.1, .5 1")
    head = editor.locator(".sw-name")
    studio.drag(at(head.nth(2), 0.5), at(head.nth(0), 0.5))
    head.nth(2).click()
    press(editor, "Delete the selected source")
    dog, bell = studio.scene()["sources"]
    assert bell["name"] == "<b>x</b>"
    assert dog == {
        "name": "dog",
        "prompt": "a dog barks",
        "kind": "dog",
        "visible": "a terrier",
        "box": [0, 0.1, 0.5, 1],
    }


def test_undo_and_redo_take_one_gesture_each(studio, editor):
    for start in (2, 3):
        studio.drag(place(editor, 0, start), place(editor, 0, start + 1))
    for key, shown in [("Control+z", "2–4 s"), ("Control+z", "1–3 s"), ("Control+y", "2–4 s")]:
        studio.page.keyboard.press(key)
        expect(editor.locator(".sw-window").first).to_have_attribute("title", shown)
    assert windows(studio) == [[2, 4], [6, 7]]


def test_a_saved_workflow_reloads_with_its_edit(studio, editor):
    page, name = studio.page, f"saved {studio.vue}"
    studio.drag(place(editor, 0, 2), place(editor, 0, 3))
    page.keyboard.press("Control+s")
    page.get_by_role("dialog").get_by_role("textbox").fill(name)
    with page.expect_response(
        lambda r: "userdata" in r.url and r.request.method == "POST"
    ) as saved:
        page.keyboard.press("Enter")
    page.evaluate("localStorage.clear(); sessionStorage.clear()")
    studio.visit()
    studio.open(page.request.get(saved.value.url).json())
    expect(studio.editor().locator(".sw-window").first).to_have_attribute("title", "2–4 s")


def switch_away_and_back(studio):
    studio.open("foley")
    expect(studio.editor().locator(".sw-name").first).to_have_text("steps")
    studio.page.evaluate("app.extensionManager.command.execute('Workspace.PreviousOpenedWorkflow')")
    studio.page.wait_for_function("app.graph.findNodesByType('StemweaveFootage').length === 0")


def test_each_tab_keeps_its_own_scene(studio, editor):
    studio.drag(place(editor, 0, 2), place(editor, 0, 3))
    switch_away_and_back(studio)
    expect(editor.locator(".sw-window").first).to_have_attribute("title", "2–4 s")


def test_linked_text_is_untouched_and_still_wins_after_a_change_of_tab(studio, editor):
    studio.page.evaluate(
        """() => {
            const text = LiteGraph.createNode("PrimitiveStringMultiline");
            app.graph.add(text);
            text.widgets[0].value = "sources: [{name: linked, prompt: rain}]";
            text.connect(0, app.graph.findNodesByType("StemweaveScene")[0], "text");
        }"""
    )
    before = studio.prompt()
    switch_away_and_back(studio)
    expect(editor).to_contain_text("comes from the linked node")
    assert studio.prompt() == before
    assert isinstance(inputs_of(before, "StemweaveScene")["text"], list)


def test_faults_show_beside_their_fields_in_pythons_words(studio, editor):
    editor.get_by_label("Fps").fill("fast")
    expect(editor.locator("label", has_text="Fps")).to_contain_text("'fast' is not a frame rate")
    editor.get_by_label("Fps").fill("")
    editor.get_by_label("Seconds").fill("6.4")
    editor.locator("[name=name]").last.fill("rain")
    expect(editor.locator(".sw-notes")).to_contain_text("6-7 ends after the clip's 6.4 s")
    editor.locator(".sw-name").last.click()
    expect(editor.locator("label", has_text="Source")).to_contain_text("another source has it")
    expect(editor.locator(".sw-flag")).to_have_count(2)


def test_a_fault_shows_where_it_was_made_even_while_a_prompt_is_empty(studio, editor):
    editor.locator("[name=prompt]").fill("")
    editor.locator("[name=name]").last.fill("rain")
    expect(editor.locator("label", has_text="Source")).to_contain_text("another source has it")
    editor.locator(".sw-name").last.click()
    editor.get_by_label("Seconds").fill("6.4")
    expect(editor.locator("label", has_text="Seconds")).to_contain_text("Too short for rain")


def test_delete_after_a_toolbar_button_removes_the_window_and_not_the_node(studio, editor):
    studio.page.evaluate("app.canvas.selectNode(app.graph.findNodesByType('StemweaveScene')[0])")
    studio.page.mouse.click(*place(editor, 0, 2))
    press(editor, "Zoom out")
    studio.page.keyboard.press("Delete")
    assert windows(studio) == [[6, 7]]


def test_a_window_that_overhangs_the_end_moves_by_as_much_as_it_is_dragged(studio):
    studio.open(
        "layered_scene", {"seconds": 5, "sources": [YARD["sources"][1] | {"windows": "3-10"}]}
    )
    editor = studio.editor()
    studio.drag(place(editor, 0, 5), place(editor, 0, 4))
    assert windows(studio) == [[2, 9]]


def test_what_the_editor_shows_of_each_windows_line_is_what_is_said(studio):
    def said():
        scene = scene_from_data(studio.scene())
        return [cue.caption.speech for cue in cues(scene, scene.sources[0])]

    man = {"name": "man", "prompt": 'a man says "Hello" and "Stop"', "windows": "1-3, 6-8"}
    studio.open("layered_scene", {"sources": [man | {"window_texts": ["Hello", "Stop"]}]})
    editor = studio.editor()
    editor.locator("[name=prompt]").fill('a man says "Hello" and "Come in"')
    expect(editor.locator(".sw-words")).to_have_text(["“Hello”", "“Come in”"])
    assert said() == ["Hello", "Come in"]
    studio.page.mouse.click(*place(editor, 0, 2))
    expect(editor.locator("[name=line]")).to_have_value("Hello")
    editor.locator("[name=line]").fill("Open the portcullis")
    expect(editor.locator(".sw-words")).to_have_text(["“Open the portcullis”", "“Come in”"])
    expect(editor.locator(".sw-notes")).to_contain_text("cannot say: portcullis")
    assert said() == ["Open the portcullis", "Come in"]


def upload(studio, editor, button, file):
    with studio.page.expect_file_chooser() as chooser:
        press(editor, button)
    chooser.value.set_files(file)


def test_an_uploaded_clip_gives_the_ruler_its_length_and_reaches_load_video(studio):
    studio.open("foley")
    editor = studio.editor()
    upload(studio, editor, "Upload a still", FAULTS / "start30.mkv")
    expect(editor.get_by_label("Seconds")).to_have_value("2")
    assert studio.scene()["picture"]["clip"] == "start30.mkv"
    assert inputs_of(studio.prompt(), "LoadVideo")["file"] == "start30.mkv"
    editor.locator("[name='picture.clip']").fill("")
    expect(editor.locator(".sw-tick").last).to_have_text("1.8")  # Load Video still has it


def test_a_recordings_waveform_is_dragged_to_its_place(studio, editor, tmp_path):
    wavfile.write(tmp_path / "drag.wav", 48_000, tone(440, 2, 48_000))
    editor.locator(".sw-name").last.click()
    upload(studio, editor, "Upload a recording", tmp_path / "drag.wav")
    expect(editor.locator(".sw-recording svg")).to_be_visible()
    studio.drag(place(editor, 1, 1), place(editor, 1, 4))
    assert windows(studio, 1) == [pytest.approx([3, 5], abs=0.041)]


def test_a_request_that_fails_is_tried_again(studio):
    studio.page.route("**/stemweave/scene*", lambda route: route.fulfill(status=503))
    studio.open("layered_scene", YARD)
    editor = studio.look_at("StemweaveScene", ".sw-editor")
    expect(editor).to_contain_text("Trying again")
    studio.page.unroute("**/stemweave/scene*")
    expect(editor.locator(".sw-name")).to_have_count(2)
    studio.errors.clear()


def test_a_line_too_long_for_its_window_gets_a_hint(editor):
    editor.locator("[name=prompt]").fill(
        'says "Hello" and "I have a great deal more to say than that"'
    )
    expect(editor.locator(".sw-notes")).to_contain_text("about 3.0 s to say briskly, and has 1.0 s")
    expect(editor.locator(".sw-window", has_text="⚠")).to_have_count(1)


def test_an_uploaded_recording_shows_its_waveform_from_the_first_window(studio, editor, tmp_path):
    wavfile.write(tmp_path / "take 1.wav", 48_000, tone(440, 1.5, 48_000))
    with studio.page.expect_file_chooser() as chooser:
        press(editor, "Upload a recording")
    chooser.value.set_files(tmp_path / "take 1.wav")
    drawn = editor.locator(".sw-recording svg")
    expect(drawn).to_be_visible()
    for edge, seconds in [(0, 1), (1, 2.5)]:
        assert at(drawn, edge)[0] == pytest.approx(place(editor, 0, seconds)[0], abs=1)
    editor.locator("[name=recording]").fill("../paths.yaml")
    expect(editor).to_contain_text("outside ComfyUI's input folder")


def test_the_authors_yaml_is_imported_and_exported_as_the_same_scene(studio, editor):
    file = ROOT / "tests/scenes/harbour_office.yaml"
    with studio.page.expect_file_chooser() as chooser:
        press(editor, "Import a scene")
    chooser.value.set_files(file)
    expect(editor.locator(".sw-name")).to_have_text(list(read_scene(file).names))
    with studio.page.expect_download() as download:
        press(editor, "Export the scene")
    assert read_scene(download.value.path()).resolved() == read_scene(file).resolved()


def test_the_text_is_one_click_away_and_the_editor_follows_it(studio, editor):
    press(editor, "Show or hide the text")
    text = studio.page.get_by_role("textbox", name="text", exact=True)
    assert text.bounding_box()["height"] > 0.7 * editor.bounding_box()["height"]
    text.fill("a\nb\nc")
    expect(editor.locator(".sw-numbers")).to_have_text("1 2 3")
    text.fill('{"sources": [')
    expect(editor).to_contain_text("not valid JSON at line 1")
    text.fill(json.dumps({"sources": [{"name": "typed", "prompt": "x"}]}))
    expect(editor.locator(".sw-name")).to_have_text(["typed"])
    press(editor, "Show or hide the text")
    expect(text).to_have_count(0)


def test_dragging_in_a_large_scene_changes_only_the_dragged_window(studio):
    sources = [
        {"name": f"s{n}", "prompt": "x", "windows": [[k, k + 0.4] for k in range(6 + (n < 4))]}
        for n in range(16)
    ]
    studio.open("layered_scene", {"sources": sources})
    editor = studio.editor()
    expect(editor.locator(".sw-window")).to_have_count(100)
    editor.locator(".sw-lanes").evaluate(
        """lanes => {
            window.touched = new Set();
            new MutationObserver(changes => changes.forEach(c => touched.add(c.target.className)))
                .observe(lanes, {subtree: true, attributes: true, childList: true});
        }"""
    )
    studio.page.mouse.move(*place(editor, 0, 6.2))
    studio.page.mouse.down()
    studio.page.mouse.move(*place(editor, 0, 9.2), steps=20)
    assert studio.page.evaluate("[...touched].sort()") == ["sw-head sw-clock", "sw-window"]
    studio.page.mouse.up()
    assert windows(studio)[-1] == [9, 9.4]


def test_no_run_of_edits_leaves_the_frames_the_clip_or_the_order(studio):
    faults = studio.page.evaluate(
        """async () => {
            const edit = await import("/extensions/stemweave/intervals.js");
            const { replaceWindow } = await import("/extensions/stemweave/timeline/sources.js");
            let seed = 1;
            const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
            const faults = [];
            for (const fps of [1, 16, 24000 / 1001, 25, 30000 / 1001, 240]) {
                const clip = { fps, frames: 121 }, end = 121 / fps;
                const source = { windows: [[0, edit.snapped(end / 2, clip)]], window_texts: ["a"] };
                for (let count = 0; count < 2000; count++) {
                    const { windows } = source, time = (1.4 * random() - 0.2) * end;
                    const index = Math.floor(random() * windows.length);
                    const span = edit.drawn(windows, random() * end, time, clip);
                    replaceWindow(source, ...[
                        [index, [edit.moved(windows, index, time - end / 2, clip)]],
                        [index, [edit.resized(windows, index, count % 2, time, clip)]],
                        [index, edit.halves(windows[index], time, clip)],
                        [-1, span ? [span] : []],
                        windows.length > 3 ? [index, []] : [-1, []],
                    ][Math.floor(5 * random())]);
                    const frames = source.windows.flat().map(time => time * fps);
                    const good = frames.every((frame, n) =>
                        Math.abs(frame - Math.round(frame)) < 0.02 && frame < 121.02
                        && frame - (frames[n - 1] ?? 0) >= (n % 2 ? 0.95 : 0));
                    if (!good || source.window_texts.length !== source.windows.length) {
                        faults.push([fps, windows, source.windows]);
                        break;
                    }
                }
            }
            return faults;
        }"""
    )
    assert faults == []
