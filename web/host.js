// The only module that knows ComfyUI's frontend.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { element } from "./dom.js";
import { keep, kept } from "./results.js";
import { TextView } from "./text.js";

const NOTICES = "$$node-text-preview"; // the widget in which the frontend shows a node's notices
const NOTICE_HEIGHT = 40;

const hosts = new Set();
const remembered = new Map();
let panelsMade = 0;

/** One of the server's views of a text. */
export async function ask(view, text, context = {}) {
  const address = `/stemweave/${view}?${new URLSearchParams(context)}`;
  const response = await api.fetchApi(address, { method: "POST", body: text });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

/** Puts a file in the input folder, and gives its name there. */
export async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`The server refused ${file.name} (${response.status}).`);
  return (await response.json()).name;
}

export const previewAddress = (subfolder, filename) =>
  api.apiURL(`/view?${new URLSearchParams({ type: "temp", subfolder, filename })}`);

const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);
const withInner = (node) => [node, ...(node.subgraph?.nodes ?? []).flatMap(withInner)];

/** Another node, as a panel may read and change it. */
class Neighbour {
  #node;

  constructor(node) {
    this.#node = node;
    this.panel = [...hosts].find((host) => host.isOf(node))?.panel;
  }

  get(input) {
    return widgetOf(this.#node, input)?.value;
  }

  set(input, value) {
    widgetOf(this.#node, input).value = value;
  }

  /** The node that feeds a socket. */
  source(socket) {
    const node = this.#node.getInputNode(this.#node.findInputSlot(socket));
    return node && new Neighbour(node);
  }

  /** Among the connected sockets of a growing input, those whose place in the order is chosen. */
  disconnect(prefix, chosen) {
    const node = this.#node;
    const connected = node.inputs.filter(({ name, link }) =>
      name.startsWith(prefix) && link != null
    );
    for (const { name } of connected.filter((_, index) => chosen(index)).reverse()) {
      node.disconnectInput(node.findInputSlot(name));
    }
  }
}

/** A node as its panel sees it: one text input, which is all of the state, and its last result. */
class Host extends EventTarget {
  #node;
  #widget;
  #spare;
  #text;

  constructor(node, { input, spare, Panel, height }) {
    super();
    this.#node = node;
    this.#widget = node.widgets.find((widget) => widget.name === input);
    this.#spare = node.widgets.find((widget) => widget.name === spare);
    this.panel = new Panel(this);
    const root = this.panel.element;
    this.#text = new TextView(input, (text, finished) => {
      this.text = text;
      if (finished) this.checkpoint();
    });
    root.querySelector(".sw-bar").after(this.#text.element);
    // A key that no part of the panel wants would reach ComfyUI, which would delete the node.
    root.addEventListener("keydown", (event) => {
      if (["Delete", "Backspace"].includes(event.key)) event.stopPropagation();
    });
    root.classList.add("sw-panel");
    root.style.setProperty("--least-height", `${height}px`);
    root.tabIndex = -1;
    root.dataset.captureWheel = "true";
    const options = { serialize: false, hideOnZoom: false, getMinHeight: () => height + 20 };
    // After an undo, Vue nodes would keep the old element for a widget of the same name and type.
    node.addDOMWidget("panel", `stemweave-${++panelsMade}`, root, options).serialize = false;
    node.setSize([Math.max(node.size[0], 640), Math.max(node.size[1], node.computeSize()[1])]);

    const announce = () => {
      this.#layOut();
      this.dispatchEvent(new Event("change"));
    };
    after(this.#widget, "callback", announce);
    after(node, "onConnectionsChange", announce);
    after(node, "onConfigure", announce);
    after(node, "onAdded", () => {
      hosts.add(this);
      announce();
      queueMicrotask(() => this.#restore()); // a workflow that is loading has its id by then
    });
    after(node, "onRemoved", () => {
      hosts.delete(this);
      this.dispatchEvent(new Event("remove"));
    });
  }

  get text() {
    return String(this.#widget.value ?? "");
  }

  set text(text) {
    this.#widget.value = text;
  }

  /** Ends a step of ComfyUI's undo. */
  checkpoint() {
    app.canvas.emitBeforeChange();
    app.canvas.emitAfterChange();
  }

  isLinked(name = this.#widget.name) {
    return this.#node.inputs.some((input) => input.name === name && input.link != null);
  }

  isOf(node) {
    return this.#node === node;
  }

  get key() {
    return `${this.#node.graph?.rootGraph.id}:${this.#node.id}`;
  }

  /** Saved with the workflow, and never sent with a job. */
  get properties() {
    return this.#node.properties;
  }

  /** Zoom and selection. Undo and a change of tab make the node anew, and this outlasts them. */
  get viewState() {
    const { key } = this;
    if (!remembered.has(key)) remembered.set(key, {});
    return remembered.get(key);
  }

  /** The nodes of a type that this one feeds, however far along. */
  downstream(type) {
    const reached = new Set([this.#node]);
    for (const node of reached) {
      const fed = (node.outputs ?? []).flatMap((_, slot) => node.getOutputNodes(slot) ?? []);
      fed.flatMap(withInner).forEach((each) => reached.add(each));
    }
    return [...reached].filter((node) => node.type === type).map((node) => new Neighbour(node));
  }

  /** The nodes of a type in the open workflow. */
  all(type) {
    const nodes = (this.#node.graph?.rootGraph.nodes ?? []).flatMap(withInner);
    return nodes.filter((node) => node.type === type && !node.mode).map((node) =>
      new Neighbour(node)
    );
  }

  toggleText() {
    this.#text.element.hidden = !this.#text.element.hidden;
    this.#layOut();
  }

  showResult(result) {
    this.dispatchEvent(new CustomEvent("result", { detail: result }));
  }

  /** Unless its files have gone, as they do when ComfyUI restarts. */
  async #restore() {
    const result = kept(this.key);
    const file = (result?.stems ?? result?.frames)?.[0]?.file;
    if (!file) return;
    const answer = await fetch(previewAddress(result.folder, file), { method: "HEAD" })
      .catch(() => null);
    if (answer?.ok && kept(this.key)?.folder === result.folder) this.showResult(result);
  }

  #layOut() {
    if (this.isLinked()) this.#text.element.hidden = true;
    this.#text.show(this.text);
    this.#show(this.#widget, false);
    if (this.#spare) this.#show(this.#spare, this.#spare.value || !this.#text.element.hidden);
  }

  #show(widget, needed) {
    const node = this.#node;
    const hidden = !needed && !this.isLinked(widget.name);
    if (widget.hidden === hidden) return;
    widget.hidden = widget.options.hidden = hidden;
    node.widgets.push(node.widgets.pop()); // Vue nodes watch the list, not its widgets
    node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
    node.setDirtyCanvas(true, true);
  }
}

function after(target, name, listener) {
  const earlier = target[name];
  target[name] = function (...values) {
    const result = earlier?.apply(this, values);
    listener(...values);
    return result;
  };
}

/** The frontend gives a result to whichever open node has that id, even in another workflow. */
async function deliver({ prompt_id: job, node, output }) {
  const [result] = output?.stemweave ?? [];
  if (!result) return;
  const { workflow_id: workflow } = await (await api.fetchApi(`/jobs/${job}`)).json();
  const key = `${workflow}:${String(node).split(":").at(-1)}`;
  keep(key, result);
  for (const host of hosts) if (host.key === key) host.showResult(result);
}

function noticesOf(id) {
  const node = app.graph.getNodeById(id);
  return node?.type.startsWith("Stemweave") ? [node, widgetOf(node, NOTICES)] : [];
}

/** A node that runs again starts with no notices. */
function clearNotices(id) {
  const [, widget] = noticesOf(id);
  if (widget) widget.value = "";
}

/** The frontend leaves room for one. */
function fitNotices({ nodeId, text }) {
  const [node, widget] = noticesOf(nodeId);
  if (!widget) return;
  widget.options.getMinHeight = () => NOTICE_HEIGHT * Math.min(text.split("\n").length, 4) + 16;
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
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
