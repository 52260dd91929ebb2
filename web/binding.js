import { ask } from "./host.js";
import { written } from "./json.js";

/** A node's text as data. Python reads and judges it, so that the rules exist once. */
export class Binding {
  document = null; // null while the text is unread, unreadable or linked
  view = { faults: [] };
  #host;
  #kind;
  #onChange;
  #text; // what `document` stands for

  constructor(host, kind, onChange) {
    [this.#host, this.#kind, this.#onChange] = [host, kind, onChange];
    host.addEventListener("change", () => this.#follow());
  }

  /** Writes `document` to the node. While typing or sliding, a step of undo waits for the end. */
  save({ finished = true } = {}) {
    if (!this.document) return;
    this.#host.text = this.#text = written(this.document);
    if (finished) this.#host.checkpoint();
    this.#onChange();
    this.#judge(this.#text);
  }

  #follow() {
    const text = this.#host.isLinked() ? null : this.#host.text;
    if (text !== this.#text) {
      [this.#text, this.document] = [text, null];
      // A node that is being loaded changes several times at once.
      queueMicrotask(() => text === this.#text && this.#judge(text));
    } else if (this.document) this.#onChange();
  }

  async #judge(text) {
    const refusal = (message) => ({ faults: [{ path: [], message }] });
    const view = text === null
      ? refusal("The text comes from the linked node, so it is not edited here.")
      : await ask(this.#kind, text).catch((error) => refusal(`Not checked. ${error.message}`));
    if (text !== this.#text) return;
    this.view = { ...this.view, ...view };
    this.document ??= this.adopt(view.document ?? null);
    this.#onChange();
  }

  adopt(document) {
    return document;
  }
}

/** Overrides by source name. An entry that sets nothing is removed. */
export class Overrides extends Binding {
  adopt(pairs) {
    return pairs && new Map(pairs);
  }

  of(name) {
    return this.document?.get(name) ?? {};
  }

  set(name, key, value, options) {
    const entry = { ...this.of(name), [key]: value };
    if (value === undefined) delete entry[key];
    if (Object.keys(entry).length) this.document?.set(name, entry);
    else this.document?.delete(name);
    this.save(options);
  }

  clear() {
    this.document?.clear();
    this.save();
  }
}
