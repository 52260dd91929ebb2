// The only module that knows ComfyUI's frontend.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const hosts = new Set();
const remembered = new Map();
let panelsMade = 0;

/** One of the server's views of a text. */
export async function ask(view, text) {
  const response = await api.fetchApi(`/stemweave/${view}`, { method: "POST", body: text });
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

/** A node as its panel sees it: one text input, which is all of the state, and its last result. */
class Host extends EventTarget {
  #node;
  #widget;
  #spare;
  #textShown = false;

  constructor(node, { input, spare, Panel, height }) {
    super();
    this.#node = node;
    this.#widget = node.widgets.find((widget) => widget.name === input);
    this.#spare = node.widgets.find((widget) => widget.name === spare);
    this.panel = new Panel(this);
    const root = this.panel.element;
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
    after(node, "onExecuted", (output) => this.showOutput(output));
    after(node, "onAdded", () => {
      hosts.add(this);
      announce();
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

  /** Zoom and selection. Undo and a change of tab make the node anew, and this outlasts them. */
  get viewState() {
    const key = `${this.#node.graph?.id}:${this.#node.id}`;
    if (!remembered.has(key)) remembered.set(key, {});
    return remembered.get(key);
  }

  /** The panels of all the nodes of a type in the open workflow. */
  panelsOf(type) {
    return [...hosts].filter((host) => host.#node.type === type).map((host) => host.panel);
  }

  toggleText() {
    this.#textShown = !this.#textShown;
    this.#layOut();
  }

  showOutput(output) {
    const [result] = output?.stemweave ?? [];
    if (result) this.dispatchEvent(new CustomEvent("result", { detail: result }));
  }

  showOutputAmong(outputs) {
    const { graph, id } = this.#node;
    this.showOutput(outputs?.[graph?.isRootGraph ? id : `${graph?.id}:${id}`]);
  }

  #layOut() {
    this.#show(this.#widget, false);
    if (this.#spare) this.#show(this.#spare, this.#spare.value);
  }

  #show(widget, needed) {
    const node = this.#node;
    const hidden = !needed && !this.#textShown && !this.isLinked(widget.name);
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

/**
 * `panels` gives, by node id, a Panel class, the input that it edits and its least height.
 * While it is empty, a `spare` text input shows only with the edited one.
 */
export function register(panels) {
  app.registerExtension({
    name: "stemweave.panels",
    nodeCreated(node) {
      if (Object.hasOwn(panels, node.comfyClass ?? "")) new Host(node, panels[node.comfyClass]);
    },
    onNodeOutputsUpdated(outputs) {
      for (const host of hosts) host.showOutputAmong(outputs);
    },
  });
}
