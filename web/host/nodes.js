// ComfyUI's nodes, as a panel sees its own and the others.

import { app } from "../../../scripts/app.js";
import { kept } from "../results.js";
import { TextView } from "../text.js";
import { previewAddress } from "./server.js";

export const hosts = new Set();
const remembered = new Map();
let panelsMade = 0;

export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);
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
export class Host extends EventTarget {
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

export function after(target, name, listener) {
  const earlier = target[name];
  target[name] = function (...values) {
    const result = earlier?.apply(this, values);
    listener(...values);
    return result;
  };
}
