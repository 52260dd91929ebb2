import { ask } from "./host/server.js";
import { written } from "./json.js";

const RETRY = 2000; // milliseconds

/** A node's text as data. Python reads and judges it, so that the rules exist once. */
export class Binding {
  document = null; // null while the text is unread, unreadable or linked
  view = { faults: [] };
  #host;
  #kind;
  #onChange;
  #text; // what `document` stands for
  #context;
  #asked = ""; // the context of the last view

  /** `context()` is what the rest of the workflow adds to the text's meaning. */
  constructor(host, kind, onChange, context = () => ({})) {
    [this.#host, this.#kind, this.#onChange, this.#context] = [host, kind, onChange, context];
    host.addEventListener("change", () => this.#follow());
    host.addEventListener("surroundings", () => {
      if (this.document && JSON.stringify(context()) !== this.#asked) this.#judge(this.#text);
    });
    host.addEventListener("remove", () => (this.#text = undefined));
  }

  /** Writes `document` to the node. While typing or sliding, a step of undo waits for the end. */
  save({ finished = true } = {}) {
    if (!this.document) return;
    this.#text = written(this.document);
    this.#host.text = this.#text;
    this.#onChange(); // what it changes elsewhere is part of the same step
    if (finished) this.#host.checkpoint();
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
    const retry = (error) => {
      setTimeout(() => text === this.#text && this.#judge(text), RETRY);
      return refusal(`Not checked yet. ${error.message} Trying again.`);
    };
    const context = this.#context();
    this.#asked = JSON.stringify(context);
    const view = text === null
      ? refusal("The text comes from the linked node, so it is not edited here.")
      : await ask(this.#kind, text, context).catch(retry);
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

  /** `fates` has a new name, or null, for each source that is gone. */
  rename(fates) {
    if (![...fates.keys()].some((name) => this.document?.has(name))) return;
    const moved = [...this.document].map(([name, entry]) => [
      fates.has(name) ? fates.get(name) : name,
      entry,
    ]);
    this.document = new Map(moved.filter(([name]) => name !== null));
    this.save({ finished: false });
  }

  /** In words, less the keys that `shown(name)` lists as having a control on view. */
  inForce(shown = () => []) {
    const worded = ([key, value]) =>
      value === true
        ? key
        : Array.isArray(value) && key === "points"
        ? `${value.length} ${key}`
        : `${key} ${value}`;
    const entries = [...this.document ?? []].map(([name, entry]) => {
      const unseen = Object.entries(entry).filter(([key]) => !shown(name).includes(key));
      return unseen.length ? `${name}: ${unseen.map(worded).join(", ")}` : "";
    });
    return entries.some(Boolean) ? `In force: ${entries.filter(Boolean).join("; ")}.` : "";
  }

  clear() {
    this.document?.clear();
    this.save();
  }
}
