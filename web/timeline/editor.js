// The Scene node's panel. It is a view of the node's text, and keeps only zoom and selection.

import { Binding } from "../binding.js";
import { button, chooseFile, colour, download, element, onKeys } from "../dom.js";
import { ask, upload } from "../host/server.js";
import { written } from "../json.js";
import { assign, Form, SCENE_FIELDS, SOURCE_FIELDS } from "./fields.js";
import { Lanes } from "./lanes.js";
import { changes, follow, namesOf } from "./names.js";
import { newSource, setLine, windowsOf, withOverrides } from "./sources.js";

export class TimelineEditor {
  #host;
  #lanes = new Lanes(this);
  #recordings = new Map();
  #typing = null;
  #names = null; // under which other nodes know the sources
  #notes = element("div.notes", { role: "status" });
  #sceneForm = new Form(SCENE_FIELDS, (...edit) => this.#editScene(...edit));
  #sourceForm = new Form(SOURCE_FIELDS, (...edit) => this.#editSource(...edit));
  #body;
  #tools;

  constructor(host) {
    this.#host = host;
    this.binding = new Binding(host, "scene", () => this.#changed(), () => this.#context());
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
      button("Picture…", "Upload a still, or a clip for foley", () => this.#choosePicture()),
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
    const deleteWindow = () => lanes.deleteWindow();
    const onkeydown = onKeys({ Delete: deleteWindow, Backspace: deleteWindow });
    this.element = element("div.editor", { onkeydown }, bar, this.#body, this.#notes);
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

  #changed() {
    const names = this.scene && namesOf(this.scene);
    if (names && this.#names) follow(this.#host, changes(this.#names, names));
    this.#names = names ?? this.#names;
    this.#render();
  }

  #clipLoaders() {
    return this.#host.downstream("StemweaveFootage").map((footage) => footage.source("video"))
      .filter((loader) => loader?.get("file") !== undefined);
  }

  /** The starter that the workflow loads, and the clip that it gives sound to. */
  #context() {
    const host = this.#host;
    const [sound] = host.downstream("StemweaveEncodeSoundScene").map((node) => node.source("clip"));
    const hasVideoStarter = host.all("StemweaveVideoStarterLoader").length;
    const model = sound?.get("checkpoint") ?? (hasVideoStarter ? "video-starter" : "");
    return { model, clip: this.#clipLoaders()[0]?.get("file") ?? "" };
  }

  get #reading() {
    return this.binding.view.sources?.[this.state.source] ?? { lines: [], hints: {} };
  }

  #editSource(path, value, finished) {
    const [source, reading] = [this.source, this.#reading];
    if (source && path[0] === "line") {
      setLine(source, this.state.window, value ?? "", reading);
      return this.#edit(source, ["window_texts"], source.window_texts, finished);
    }
    // Where the windows only repeat the prompt's lines, a new line in the prompt is the one meant.
    if (path[0] === "prompt" && reading.repeats_lines && reading.prompt === source?.prompt) {
      delete source.window_texts;
    }
    this.#edit(source, path, value, finished);
  }

  #choosePicture() {
    chooseFile("image/*,video/*", (file) =>
      upload(file).then((name) => {
        const isStill = file.type.startsWith("image/") && file.type !== "image/gif";
        assign(this.scene, ["picture", isStill ? "clip" : "image"], undefined);
        if (!isStill) this.#clipLoaders().forEach((loader) => loader.set("file", name));
        this.#edit(this.scene, ["picture", isStill ? "image" : "clip"], name, true);
      }, ({ message }) => this.#note([message], [])));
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
        const text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
        follow(this.#host, changes(this.#names ?? [], []));
        this.#names = null;
        this.#host.text = text;
        this.#host.checkpoint();
      } catch {
        this.#note([`${file.name} is not UTF-8 text. Save it as UTF-8.`], []);
      }
    });
  }

  /** The mixer's gains and the tracker's corrections go with it, where there is no doubt whose. */
  #export() {
    const only = (type) => {
      const nodes = this.#host.downstream(type);
      return nodes.length === 1 ? nodes[0].panel : null;
    };
    const late = ["StemweaveStemMixer", "StemweaveTrackEntities"]
      .map((type) => only(type)?.overrides.document);
    download(
      `${this.scene.name ?? "scene"}.json`,
      `${written(withOverrides(this.scene, ...late))}\n`,
    );
  }

  #render() {
    const { scene, state } = this;
    const { faults, kinds, frames, fps, has_clip: hasClip } = this.binding.view;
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
    const homeless = this.#sceneForm.show(scene, [...general, ...this.#overhangs()], this.#typing);
    for (const name of ["seconds", "picture.fps", "picture.width", "picture.height"]) {
      const input = this.#sceneForm.input(name);
      input.disabled = hasClip; // which sets them all
      if (hasClip) {
        input.value = { seconds: input.placeholder, "picture.fps": Number(fps.toFixed(3)) }[name] ??
          "";
      }
    }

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
      const twin = scene.sources.findIndex((each, at) =>
        at > state.source && each.name === source.name
      );
      own.push(...this.faultsAt("sources", twin).filter(({ path }) => path[0] === "name"));
      const line = this.#reading.lines[state.window];
      homeless.push(...form.show({ ...source, line }, own, this.#typing));
      form.input("line").disabled = line === undefined;
      form.input("line").placeholder = line === undefined ? "Select a window" : "No words";
      form.input("kind").value = source.kind ?? "";
    }
    const told = homeless.map((
      { path, message },
    ) => (path.length ? `${path[0]}: ${message}` : message));
    this.#note(told, Object.values(this.#reading.hints));
  }

  /** Windows that end after the scene does are the fault of its length too. */
  #overhangs() {
    const { frames, fps } = this.binding.view;
    const overhangs = (source, index) =>
      this.faultsAt("sources", index, "windows").length &&
      windowsOf(source)?.some((span) => span[1] > frames / fps);
    const names = this.scene.sources.filter(overhangs).map((source) => source.name);
    return names.length
      ? [{ path: ["seconds"], message: `Too short for ${names.join(", ")}.` }]
      : [];
  }

  #note(faults, hints) {
    this.#notes.replaceChildren(
      ...faults.map((text) => element("div.fault", {}, text)),
      ...hints.map((text) => element("div.hint", {}, `⚠ ${text}`)),
    );
  }
}
