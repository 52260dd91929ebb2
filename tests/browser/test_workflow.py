"""The shipped workflows and help pages, in ComfyUI's own frontend."""

import itertools
import json

import pytest
from playwright.sync_api import expect

from stemweave.cli.workflows import shipped
from stemweave.tests.browser.studio import editor_form
from stemweave.tests.host import ROOT
from stemweave.tests.stored import STORED

NAMES = sorted(file.stem for file in ROOT.glob("workflows/*.json"))


def inside(a, b):
    return all(b[n] <= a[n] and a[n] + a[n + 2] <= b[n] + b[n + 2] for n in (0, 1))


def apart(a, b):
    return any(a[n] + a[n + 2] <= b[n] or b[n] + b[n + 2] <= a[n] for n in (0, 1))


def without_titles(graph):
    """And without the empty input that a stock preview adds, once its file has loaded."""
    return {
        key: (node["class_type"], {k: v for k, v in node["inputs"].items() if k != "video-preview"})
        for key, node in graph.items()
    }


@pytest.mark.parametrize("name", NAMES)
def test_it_converts_to_its_api_form_with_every_node_in_a_group_and_none_overlapping(studio, name):
    studio.open(name)
    assert without_titles(studio.prompt()) == without_titles(shipped(name))

    if studio.vue:  # these grow to fit their content
        expect(studio.page.locator(".lg-node")).to_have_count(len(editor_form(name)["nodes"]))
    nodes = studio.page.evaluate(
        """() => app.graph.nodes.map(node => {
            const drawn = document.querySelector(`.lg-node[data-node-id="${node.id}"]`);
            const size = drawn ? [drawn.offsetWidth, drawn.offsetHeight - 30] : node.size;
            return [node.pos[0], node.pos[1] - 30, size[0], size[1] + 30, node.title];
        })"""
    )
    groups = [group["bounding"] for group in editor_form(name)["groups"] if group["title"]]
    assert [node for node in nodes if not any(inside(node, group) for group in groups)] == []
    assert [pair for pair in itertools.combinations(nodes, 2) if not apart(*pair)] == []
    assert all(apart(*pair) for pair in itertools.combinations(groups, 2))


@pytest.mark.parametrize(
    "file", sorted(STORED.glob("workflows/*.json")), ids=lambda file: file.stem
)
def test_a_workflow_that_a_release_saved_opens_with_its_values_and_links(studio, file):
    saved = json.loads(file.read_text("utf-8"))
    studio.open(saved["editor"])
    now = without_titles(studio.prompt())
    assert now.keys() == saved["api"].keys()
    for key, (kind, inputs) in without_titles(saved["api"]).items():
        assert (kind, inputs) == (now[key][0], {name: now[key][1].get(name) for name in inputs})


def test_the_template_browser_is_given_each_workflow_with_a_thumbnail(studio):
    assert sorted(studio.server.request("/api/workflow_templates")["stemweave"]) == NAMES
    for name in NAMES:
        address = f"{studio.server.url}/api/workflow_templates/stemweave/{name}.jpg"
        assert studio.page.request.get(address).body().startswith(b"\xff\xd8\xff")


@pytest.mark.parametrize("name", NAMES)
def test_every_loader_of_a_download_carries_its_link(name):
    for node in editor_form(name)["nodes"]:
        if node["type"].endswith("Loader") and not node["type"].startswith("Stemweave"):
            (model,) = node["properties"]["models"]
            assert model["url"].endswith(f"/{model['directory']}/{node['widgets_values'][0]}")


def test_a_nodes_help_page_shows_in_the_panel(studio):
    studio.open("layered_scene")
    studio.editor()
    studio.page.evaluate("app.canvas.selectNode(app.graph.findNodesByType('StemweaveScene')[0])")
    studio.page.locator(".selection-toolbox button:has([class*='--info]'])").click()
    expect(studio.page.get_by_text("Drag on an empty part of a lane")).to_be_visible()
