// The Scene node's panel. It is a view of the node's text, and keeps only zoom and selection.

import { Binding } from "../binding.js";
import { button, chooseFile, colour, download, element } from "../dom.js";
import { ask, upload } from "../host.js";
import { written } from "../json.js";
import { assign, Form, SCENE_FIELDS, SOURCE_FIELDS } from "./fields.js";
import { Lanes } from "./lanes.js";
import { newSource, withOverrides } from "./sources.js";

export class TimelineEditor {
  #host;
  #lanes = new Lanes(this);
  #recordings = new Map();
  #typing = null;
  #notes = element("div.notes", { role: "status" });
  #sceneForm = new Form(SCENE_FIELDS, (...edit) => this.#editScene(...edit));
  #sourceForm = new Form(SOURCE_FIELDS, (...edit) => this.#edit(this.source, ...edit));
  #body;
  #tools;

  constructor(host) {
    this.#host = host;
    this.binding = new Binding(host, "scene", () => this.#render());
    const lanes = this.#lanes;
    this.#tools = element(
      "fieldset.tools",
      {},
      button("+ Source", "Add a source", () => this.#addSource()),
      button("− Source", "Delete the selected source", () => this.#deleteSource()),
      button(
        "Recording…",
        "Upload a recording for the selected source",
        () => this.#chooseRecording(),
      ),
      button("Split", "Split the selected window at the cursor (S)", () => lanes.split()),
      button("Delete", "Delete the selected window (Delete)", () => lanes.deleteWindow()),
      button("−", "Zoom out (−)", () => lanes.zoom(0.5)),
      button("+", "Zoom in (+)", () => lanes.zoom(2)),
      element("span.gap"),
      button("Export", "Export the scene file", () => this.#export()),
    );
    const bar = element(
      "div.bar",
      {},
      this.#tools,
      button("Import", "Import a scene file, or the Soundwich authors' YAML", () => this.#import()),
      button("Text", "Show or hide the text", () => host.toggleText()),
    );
    const parts = [this.#sceneForm, lanes, this.#sourceForm].map((part) => part.element);
    this.#body = element("div.body", {}, ...parts);
    this.element = element("div.editor", {}, bar, this.#body, this.#notes);
    this.element.addEventListener("focusout", () => (this.#typing = null));
  }

  get state() {
    const state = this.#host.viewState;
    return Object.assign(state, { source: 0, window: -1, cursor: 0, zoom: 1, ...state });
  }

  get scene() {
    return this.binding.document;
  }

  get source() {
    return this.scene?.sources[this.state.source];
  }

  /** With their paths from there on. */
  faultsAt(...place) {
    return this.binding.view.faults
      .filter(({ path }) => place.every((key, at) => path[at] === key))
      .map((fault) => ({ ...fault, path: fault.path.slice(place.length) }));
  }

  recordingOf({ recording: name }) {
    if (!name || typeof name !== "string") return {};
    if (!this.#recordings.has(name)) {
      this.#recordings.set(name, {});
      ask("recording", name).catch(({ message }) => ({ fault: message })).then((answer) => {
        this.#recordings.set(name, answer);
        this.#render();
      });
    }
    return this.#recordings.get(name);
  }

  select(source, window = -1) {
    Object.assign(this.state, { source, window });
    this.#render();
  }

  rename() {
    this.#sourceForm.input("name").select();
  }

  moveSource(from, to) {
    this.scene.sources.splice(to, 0, ...this.scene.sources.splice(from, 1));
    this.#saveSelecting(to);
  }

  #saveSelecting(source) {
    Object.assign(this.state, { source, window: -1 });
    this.binding.save();
  }

  #addSource() {
    this.#saveSelecting(this.scene.sources.push(newSource(this.scene.sources)) - 1);
    this.#lanes.element.scrollTop = this.#lanes.element.scrollHeight;
    this.rename();
  }

  #deleteSource() {
    this.scene.sources.splice(this.state.source, 1);
    this.#saveSelecting(this.state.source);
  }

  #editScene(path, value, finished) {
    if (path[0] === "seconds") delete this.scene?.picture?.frames;
    this.#edit(this.scene, path, value, finished);
  }

  #edit(data, path, value, finished) {
    if (!data) return;
    this.#typing = document.activeElement;
    assign(data, path, value);
    this.binding.save({ finished });
  }

  #chooseRecording() {
    const source = this.source;
    chooseFile("audio/*,video/*", (file) =>
      upload(file).then((name) => {
        this.#recordings.delete(name);
        this.#edit(source, ["recording"], name, true);
      }, ({ message }) => this.#note([message], [])));
  }

  #import() {
    chooseFile(".json,.yaml,.yml", async (file) => {
      if (this.#host.isLinked()) return;
      try {
        this.#host.text = new TextDecoder("utf-8", { fatal: true }).decode(
          await file.arrayBuffer(),
        );
        this.#host.checkpoint();
      } catch {
        this.#note([`${file.name} is not UTF-8 text. Save it as UTF-8.`], []);
      }
    });
  }

  /** The mixer's gains and the tracker's corrections go with it, where there is no doubt whose. */
  #export() {
    const only = (type) => {
      const panels = this.#host.panelsOf(type);
      return panels.length === 1 ? panels[0] : null;
    };
    const late = ["StemweaveStemMixer", "StemweaveTrackEntities"]
      .map((type) => only("StemweaveScene") && only(type)?.overrides.document);
    download(
      `${this.scene.name ?? "scene"}.json`,
      `${written(withOverrides(this.scene, ...late))}\n`,
    );
  }

  #render() {
    const { scene, state } = this;
    const { faults, kinds, hints, frames, fps } = this.binding.view;
    this.#body.hidden = this.#tools.disabled = !scene;
    if (!scene) return this.#note(faults.map((fault) => fault.message), []);

    state.source = Math.max(Math.min(state.source, scene.sources.length - 1), 0);
    this.#lanes.render();
    this.#sceneForm.input("seconds").placeholder = Number((frames / fps).toFixed(3));
    // Sources from linked Source nodes are not known here, so the list may be empty.
    const linked = this.#host.isLinked("sources");
    const general = faults.filter(({ path }) =>
      path[0] !== "sources" || (path.length < 2 && !linked)
    );
    const homeless = this.#sceneForm.show(scene, general, this.#typing);

    const [source, form] = [this.source, this.#sourceForm];
    form.element.hidden = !source;
    if (source) {
      form.element.style.setProperty("--colour", colour(state.source).colour);
      const options = [...new Set(["", ...kinds, source.kind ?? ""])];
      form.input("kind").replaceChildren(
        ...options.map((kind) => new Option(kind || "from the prompt", kind)),
      );
      const unread = this.recordingOf(source).fault;
      const own = this.faultsAt("sources", state.source)
        .concat(unread ? [{ path: ["recording"], message: unread }] : []);
      homeless.push(...form.show(source, own, this.#typing));
      form.input("kind").value = source.kind ?? "";
    }
    const told = homeless.map((
      { path, message },
    ) => (path.length ? `${path[0]}: ${message}` : message));
    this.#note(told, Object.values(hints[state.source] ?? {}));
  }

  #note(faults, hints) {
    this.#notes.replaceChildren(
      ...faults.map((text) => element("div.fault", {}, text)),
      ...hints.map((text) => element("div.hint", {}, `⚠ ${text}`)),
    );
  }
}
