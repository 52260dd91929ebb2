"""The stem player and the mask corrector, after real runs."""

import json

import pytest
from playwright.sync_api import expect

from stemweave.cli.client import listed
from stemweave.tests.browser.studio import at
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
