// Joins the panels to ComfyUI's frontend. Only this folder knows it.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { element } from "../dom.js";
import { keep } from "../results.js";
import { after, Host, hosts } from "./nodes.js";
import { clearNotices, fitNotices } from "./notices.js";

/** The frontend gives a result to whichever open node has that id, even in another workflow. */
async function deliver({ prompt_id: job, node, output }) {
  const [result] = output?.stemweave ?? [];
  if (!result) return;
  const { workflow_id: workflow } = await (await api.fetchApi(`/jobs/${job}`)).json();
  const key = `${workflow}:${String(node).split(":").at(-1)}`;
  keep(key, result);
  for (const host of hosts) if (host.key === key) host.showResult(result);
}

/** The frontend expects a node that lists `audio` to have a player of this name. */
function addAudioPlayer(node) {
  const player = element("audio", { controls: true, className: "comfy-audio" });
  const options = { serialize: false, getMinHeight: () => 50, getMaxHeight: () => 50 };
  node.addDOMWidget("audioUI", "stemweave-audio", player, options).serialize = false;
  after(node, "onExecuted", ({ audio }) => {
    player.src = api.apiURL(`/view?${new URLSearchParams(audio?.[0])}`);
  });
}

/**
 * `panels` gives, by node id, a Panel class, the input that it edits and its least height.
 * While it is empty, a `spare` text input shows only with the edited one.
 */
export function register(panels, savesAudio) {
  app.registerExtension({
    name: "stemweave.panels",
    nodeCreated(node) {
      if (Object.hasOwn(panels, node.comfyClass ?? "")) new Host(node, panels[node.comfyClass]);
      if (savesAudio.includes(node.comfyClass)) addAudioPlayer(node);
    },
    setup() {
      const on = (type, listener) => api.addEventListener(type, ({ detail }) => listener(detail));
      on("executed", deliver);
      on("executing", clearNotices);
      on("progress_text", (detail) => setTimeout(() => fitNotices(detail)));
      on(
        "graphChanged",
        () => hosts.forEach((host) => host.dispatchEvent(new Event("surroundings"))),
      );
    },
  });
}
