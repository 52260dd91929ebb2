"""The stem player and the mask corrector, after real runs."""

import json

import pytest
from playwright.sync_api import expect

from stemweave.cli.client import listed
from stemweave.cli.workflows import inputs_of, shipped
from stemweave.tests.browser.studio import at, editor_form
from stemweave.tests.graph import small_scene
from stemweave.tests.media import read_render

MIXER, TRACKER = "StemweaveStemMixer", "StemweaveTrackEntities"


def saved(history, base):
    (file,) = listed(history, "manifest")
    return read_render(base / "out" / file["subfolder"] / file["filename"])


def press(panel, name):
    panel.get_by_role("button", name=name).click()


def test_the_starter_gives_a_waveform_per_stem_and_a_muted_one_leaves_the_next_mix(studio, base):
    studio.open("layered_scene")
    before = saved(studio.run(), base)[1]
    player = studio.look_at(MIXER, ".sw-player")
    expect(player.locator(".sw-name")).to_have_text(list(before))
    expect(player.locator(".sw-waveform")).to_have_count(5)
    expect(player.locator(".sw-asked")).to_have_count(4)
    press(player, "Mute bell")
    player.get_by_label("Gain of piano").fill("0.6")
    history = studio.run()
    _, after, mix = saved(history, base)
    assert before["bell"].any()
    assert (mix == sum(stem for name, stem in after.items() if name != "bell")).all()
    balance = [stems["piano"].max() / stems["man"].max() for stems in (before, after)]
    assert balance[1] == pytest.approx(2 * balance[0], rel=1e-3)

    with studio.page.expect_download() as download:
        press(studio.editor(), "Export the scene")
    assert json.loads(download.value.path().read_text())["sources"][4]["gain"] == 0.6


def test_solo_mute_and_gain_are_heard_at_once_and_outlast_an_undo(studio):
    sources = [
        {"name": "__proto__", "prompt": "rain falls"},
        {"name": "<b>x</b>", "prompt": "a bell rings", "windows": "0-0.01"},
    ]
    studio.open("layered_scene", {"seconds": 60, "sources": sources})
    studio.run()
    page, player = studio.page, studio.look_at(MIXER, ".sw-player")
    expect(player.locator(".sw-row", has_text="<b>x</b>").locator(".sw-flag")).to_have_text(
        "silent"
    )
    jobs = len(studio.server.request("/history"))
    press(player, "Play or pause")
    page.wait_for_function("heard() > 0.02")
    for control in ("Mute __proto__", "Solo <b>"):
        press(player, control)
        page.wait_for_function("heard() < 1e-4")
        press(player, control)
        page.wait_for_function("heard() > 0.02")
    player.get_by_label("Gain of __proto__").fill("0.01")
    page.wait_for_function("heard() > 1e-4 && heard() < 0.005")
    expect(player.get_by_role("button", name="Play or pause")).to_have_text("❚❚")
    assert len(studio.server.request("/history")) == jobs
    assert studio.overrides(MIXER) == {"__proto__": {"gain": 0.01}}

    page.mouse.click(*at(player.locator(".sw-ruler"), 0.5))
    page.keyboard.press("Control+z")
    expect(player.locator("output").first).to_have_text("1.00")
    assert studio.overrides(MIXER) == {}


def test_the_video_plays_with_the_playhead_and_a_click_corrects_a_mask(studio, base):
    data = small_scene(seed=int(studio.vue), method={"sigmas": {"steps": 2}}).resolved()
    data["sources"][1]["points"] = [{"x": 0.1, "y": 0.1, "frame": 7, "positive": False}]
    studio.open("video_with_stems", data)
    studio.use_stand_ins()
    page = studio.page
    page.evaluate("app.api.addEventListener('progress_text', e => window.said += e.detail.text)")
    studio.run()
    page.wait_for_function("window.said?.includes('Carriers recorded')")

    player = studio.look_at(MIXER, ".sw-player")
    page.mouse.click(*at(player.locator(".sw-lane").first, 0.6))
    picture = "document.querySelector('.sw-picture')"
    page.wait_for_function(f"{picture}.videoWidth === 128 && {picture}.duration === 1")
    assert page.evaluate(f"{picture}.currentTime") == pytest.approx(0.6, abs=0.01)

    masks = studio.look_at(TRACKER, ".sw-masks")
    masks.get_by_label("Source").select_option("bell")
    press(masks, "Frame 8")
    frame = masks.get_by_alt_text("A tracked frame")
    page.mouse.click(*at(frame, 0.6, 0.25))
    page.mouse.click(*at(frame, 0.9, 0.75), button="right")
    masks.locator(".sw-point button").first.click()  # the scene's own
    points = studio.overrides(TRACKER)["bell"]["points"]
    assert points == [
        pytest.approx({"x": 0.6, "y": 0.25, "frame": 8, "positive": True}, abs=0.01),
        pytest.approx({"x": 0.9, "y": 0.75, "frame": 8, "positive": False}, abs=0.01),
    ]
    cached = dict(studio.run()["status"]["messages"])["execution_cached"]["nodes"]
    samplers = [k for k, n in studio.prompt().items() if n["class_type"] == "SamplerCustomAdvanced"]
    assert [key in cached for key in samplers] == [True, False]

    expect(masks).not_to_contain_text("earlier picture")
    studio.editor().get_by_label("Seed").fill("9")
    studio.run()
    expect(studio.look_at(TRACKER, ".sw-masks")).to_contain_text("put on an earlier picture")


PAIR = {
    "seconds": 1,
    "sources": [{"name": "rain", "prompt": "rain falls"}, {"name": "bell", "prompt": "a bell"}],
}


def played(studio, scene=PAIR):
    studio.open("layered_scene", scene)
    studio.run()
    player = studio.look_at(MIXER, ".sw-player")
    expect(player.locator(".sw-name")).to_have_text(["rain", "bell"])
    return player


def test_a_mixer_setting_follows_a_rename_and_goes_with_a_delete_or_an_import(
    studio, base, tmp_path
):
    player = played(studio)
    press(player, "Mute rain")
    player.get_by_label("Gain of bell").fill("0.5")
    editor = studio.editor()
    for typed in ("", "bell", "bell rain"):  # by way of no name, and of the other's
        editor.locator("[name=name]").last.fill(typed)
    assert studio.overrides(MIXER) == {"bell rain": {"mute": True}, "bell": {"gain": 0.5}}
    assert not saved(studio.run(), base)[1]["bell rain"].any()

    press(editor, "Delete the selected source")
    assert studio.overrides(MIXER) == {"bell": {"gain": 0.5}}
    assert list(saved(studio.run(), base)[1]) == ["bell"]

    (tmp_path / "pair.json").write_text(json.dumps(PAIR))
    with studio.page.expect_file_chooser() as chooser:
        press(editor, "Import a scene")
    chooser.value.set_files(tmp_path / "pair.json")
    expect(editor.locator(".sw-name")).to_have_count(2)
    assert studio.overrides(MIXER) == {}
    assert all(stem.any() for stem in saved(studio.run(), base)[1].values())


def test_a_recordings_name_and_a_masks_clicks_follow_their_source(studio):
    form = editor_form("dialogue_from_a_still")
    name = inputs_of(shipped("dialogue_from_a_still"), "StemweaveEmptySceneLatent")[
        "recording_names"
    ]
    (tracker,) = (node for node in form["nodes"] if node["type"] == TRACKER)
    tracker["widgets_values"][1] = json.dumps({name: {"points": [{"x": 0.5, "y": 0.5}]}})
    studio.open(form)
    expect(studio.look_at(TRACKER, ".sw-masks")).to_contain_text(f"In force: {name}: 1 points")
    editor = studio.editor()
    editor.locator("[name=name]").last.fill("mara")
    assert inputs_of(studio.prompt(), "StemweaveEmptySceneLatent")["recording_names"] == "mara"
    assert list(studio.overrides(TRACKER)) == ["mara"]
    press(editor, "Delete the selected source")
    latent = inputs_of(studio.prompt(), "StemweaveEmptySceneLatent")
    assert (latent["recording_names"], "recordings.recording0" in latent) == ("", False)
    assert studio.overrides(TRACKER) == {}


def test_after_a_reload_the_player_is_back_with_its_solo(studio):
    press(played(studio), "Solo bell")
    studio.page.wait_for_function("JSON.stringify(localStorage).includes('solo')")
    studio.visit()
    player = studio.look_at(MIXER, ".sw-player")
    expect(player.get_by_role("button", name="Solo bell")).to_have_attribute("aria-pressed", "true")
    studio.page.evaluate("""for (const key of Object.keys(sessionStorage)) {
            if (key.startsWith("stemweave")) sessionStorage.removeItem(key);
        }""")
    studio.visit()
    expect(studio.look_at(MIXER, ".sw-player")).to_contain_text("In force: bell: solo.")
    studio.page.evaluate("localStorage.clear()")


def test_a_result_stays_with_the_workflow_that_asked_for_it(studio):
    studio.open("layered_scene", PAIR | {"seconds": 30, "seed": int(studio.vue)})
    with studio.page.expect_response("**/api/prompt") as queued:
        studio.page.evaluate("() => { app.queuePrompt(0); }")
    studio.open("layered_scene")
    with studio.page.expect_response("**/api/jobs/*-*"):
        studio.server.wait(queued.value.json()["prompt_id"])
    expect(studio.look_at(MIXER, ".sw-player")).to_contain_text("Run, and the stems appear here")
    studio.page.evaluate("app.extensionManager.command.execute('Workspace.PreviousOpenedWorkflow')")
    expect(studio.page.locator(".sw-player .sw-name")).to_have_text(["rain", "bell"])


def test_all_of_a_runs_notices_show_until_the_next_and_the_folder_is_named(studio):
    def notices(kind):
        return f"""app.graph.findNodesByType("Stemweave{kind}")[0].widgets
            .find(widget => widget.name === "$$node-text-preview")?.value"""

    sources = [each | {"prompt": f"{each['prompt']} on a gazebo"} for each in PAIR["sources"]]
    played(studio, PAIR | {"seed": int(studio.vue), "sources": sources})
    page, raised = studio.page, []
    page.wait_for_function(f"{notices('RenderSoundScene')}?.split('gazebo').length === 3")
    page.wait_for_function(f"{notices('SaveStems')}?.startsWith('Saved in output/stemweave/')")
    editor = studio.editor()
    for index, source in enumerate(PAIR["sources"]):
        editor.locator(".sw-name").nth(index).click()
        editor.locator("[name=prompt]").fill(source["prompt"])
    editor.get_by_label("Seed").fill(str(7 + studio.vue))
    studio.run()
    page.wait_for_function(f"{notices('RenderSoundScene')} === ''")

    page.on("console", lambda message: raised.append(message.text))
    press(studio.look_at(MIXER, ".sw-player"), "Mute bell")
    page.keyboard.press("Control+z")
    expect(page.get_by_role("button", name="Mute bell")).to_have_attribute("aria-pressed", "false")
    assert [text for text in raised if "AudioWidget" in text] == []
