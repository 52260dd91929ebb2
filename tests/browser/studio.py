"""What a user does in ComfyUI's page, for the tests to call."""

import json
import re

from playwright.sync_api import expect

from stemweave.cli.workflows import inputs_of
from stemweave.tests.host import ROOT

# Records what reaches the speakers, as its RMS.
LISTEN = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target) {
    if (target === this.context.destination) {
        if (window.ear?.context !== this.context) window.ear = new AnalyserNode(this.context);
        connect.call(this, window.ear);
    }
    return connect.call(this, target);
};
window.heard = () => {
    const samples = new Float32Array(2048);
    window.ear?.getFloatTimeDomainData(samples);
    return Math.hypot(...samples) / Math.sqrt(2048);
};
"""


def editor_form(name):
    return json.loads((ROOT / f"workflows/{name}.json").read_text("utf-8"))


class Studio:
    def __init__(self, browser, server, vue, scale=1):
        settings = {"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False}
        server.request("/api/settings", settings | {"Comfy.VueNodes.Enabled": vue})
        size = {"width": 1600, "height": 1000}
        self.page = page = browser.new_context(viewport=size, device_scale_factor=scale).new_page()
        self.server, self.vue, self.errors = server, vue, []
        page.add_init_script(LISTEN)
        page.on("console", self._console)
        page.on("pageerror", lambda error: self._ours(error.message, error.stack or ""))
        page.on("dialog", lambda dialog: dialog.accept())
        page.route(re.compile(f"^(?!{re.escape(server.url)})http"), lambda route: route.abort())
        self.visit()

    def _console(self, message):
        if message.type == "error":
            self._ours(message.text, message.location["url"])

    def _ours(self, text, place):
        # The frontend tries a help page in the user's language first, which is a 404.
        if re.search(r"/(extensions|api)/stemweave(?!/docs)", text + place):
            self.errors.append(text)

    def visit(self):
        self.page.goto(self.server.url)
        ready = "window.app?.vueAppReady && !!LiteGraph.registered_node_types.StemweaveScene"
        self.page.wait_for_function(ready, timeout=120_000)
        self.page.wait_for_function("!!app.extensionManager.workflow.activeWorkflow")

    def open(self, workflow, scene=None):
        form = editor_form(workflow) if isinstance(workflow, str) else workflow
        if scene is not None:
            (node,) = (node for node in form["nodes"] if node["type"] == "StemweaveScene")
            node["widgets_values"] = [scene if isinstance(scene, str) else json.dumps(scene)]
        self.page.evaluate("workflow => app.loadGraphData(workflow)", form)

    def look_at(self, class_type, panel, scale=0.9):
        """Brings a node into view, and gives its panel."""
        self.page.evaluate(
            """([type, scale]) => {
                const [x, y] = app.graph.findNodesByType(type)[0].pos;
                app.canvas.ds.scale = scale;
                app.canvas.ds.offset = [200 - x, 160 - y];
                app.canvas.setDirty(true, true);
            }""",
            [class_type, scale],
        )
        found = self.page.locator(panel)
        expect(found).to_be_in_viewport(ratio=1)
        found.hover()  # waits until it stands still
        return found

    def editor(self):
        found = self.look_at("StemweaveScene", ".sw-editor")
        expect(found.locator(".sw-lane").first).to_be_visible()
        return found

    def prompt(self):
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def scene(self):
        return json.loads(inputs_of(self.prompt(), "StemweaveScene")["text"])

    def overrides(self, class_type):
        return json.loads(inputs_of(self.prompt(), class_type)["overrides"])

    def drag(self, start, end, steps=4):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end, steps=steps)
        mouse.up()

    def run(self):
        """Queues the workflow, and gives the job's history."""
        with self.page.expect_response("**/api/prompt") as queued:
            self.page.evaluate("() => { app.queuePrompt(0); }")
        return self.server.wait(queued.value.json()["prompt_id"])

    def use_stand_ins(self):
        self.page.evaluate(
            """() => {
                const find = type => app.graph.findNodesByType(type)[0];
                find("StemweaveTrackEntities").widgets.find(w => w.name === "sam2").value = "none";
                const encoder = LiteGraph.createNode("StandInTextEncoder");
                encoder.pos = [...find("CLIPLoader").pos];
                app.graph.add(encoder);
                app.graph.remove(find("CLIPLoader"));
                encoder.connect(0, find("StemweaveEncodeScene"), "clip");
            }"""
        )


def at(locator, x, y=0.5):
    """A place in an element, from 0 to 1, on the screen."""
    while not (box := locator.bounding_box()):  # it was being drawn again
        pass
    return box["x"] + x * box["width"], box["y"] + y * box["height"]
