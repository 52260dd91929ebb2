// The ruler and a lane per source, with all that the pointer and the keyboard do there.

import { colour, drag, element, onKeys, placed, pointIn, ticks, waveform } from "../dom.js";
import { clamp, drawn, halves, moved, resized, shifted, snapped } from "../intervals.js";
import { replaceWindow, windowsOf } from "./sources.js";

const MAX_ZOOM = 64;
const STILL_PIXELS = 3; // a press that moves less is a click

export class Lanes {
  #editor;
  #sheet = element("div.sheet");
  #dragging = false;

  constructor(editor) {
    this.#editor = editor;
    const arrow = (direction) => (event) => this.#arrow(direction, event);
    const onkeydown = onKeys({
      ArrowLeft: arrow(-1),
      ArrowRight: arrow(1),
      ArrowUp: (event) => this.#climb(-1, event),
      ArrowDown: (event) => this.#climb(1, event),
      Delete: () => this.deleteWindow(),
      Backspace: () => this.deleteWindow(),
      Escape: () => editor.select(this.#state.source),
      Enter: () => this.#drawAtCursor(),
      s: () => this.split(),
      "[": () => this.#resize(0, this.#state.cursor),
      "]": () => this.#resize(1, this.#state.cursor),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
    });
    this.element = element("div.lanes", { tabIndex: -1, onkeydown }, this.#sheet);
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get #state() {
    return this.#editor.state;
  }

  get #clip() {
    return this.#editor.binding.view;
  }

  get #windows() {
    return (this.#editor.source && windowsOf(this.#editor.source)) ?? [];
  }

  get #selected() {
    return this.#windows[this.#state.window];
  }

  render() {
    if (this.#dragging) return;
    const { sources } = this.#editor.scene;
    const length = this.#clip.frames / this.#clip.fps;
    const ends = sources.flatMap((source) => windowsOf(source) ?? []).map((span) => span[1]);
    this.seconds = ends.reduce((a, b) => Math.max(a, b), length);
    const focused = this.element.contains(document.activeElement);
    const ruler = element("div.ruler", {}, ...ticks(this.seconds, 12 * this.#state.zoom));
    ruler.onpointerdown = (down) => {
      const scrub = (event) => this.#putCursor(this.#timeAt(event));
      scrub(down);
      drag(ruler, down, scrub);
    };
    this.ruler = ruler;
    this.clock = element("div.head.clock");
    this.#sheet.style.setProperty("--zoom", this.#state.zoom);
    this.#sheet.style.setProperty("--end", length / this.seconds);
    this.#sheet.replaceChildren(
      element("div.row.top", {}, this.clock, ruler),
      ...sources.map((source, index) => this.#row(source, index)),
      element("div.playhead"),
    );
    this.#putCursor(this.#state.cursor);
    if (focused) this.#focus();
  }

  zoom(factor) {
    this.#state.zoom = clamp(this.#state.zoom * factor, 1, MAX_ZOOM);
    this.render();
    const visible = this.element.clientWidth - this.clock.offsetWidth;
    this.element.scrollLeft = this.#state.cursor / this.seconds * this.ruler.offsetWidth -
      visible / 2;
  }

  split() {
    if (this.#selected) this.#replace(halves(this.#selected, this.#state.cursor, this.#clip));
  }

  deleteWindow() {
    if (this.#selected) this.#replace([]);
  }

  #row(source, index) {
    const editor = this.#editor;
    const windows = windowsOf(source);
    const current = index === this.#state.source;
    const faulty = editor.faultsAt("sources", index).length;
    const head = element(
      "div.head",
      { title: "Drag to reorder. Double-click to rename." },
      element("span.name", {}, String(source.name ?? "")),
      faulty ? element("span.flag", { title: "This source has a fault." }, "!") : null,
    );
    head.onpointerdown = (down) => this.#pressHead(down, index);
    head.ondblclick = () => editor.rename();
    const free = windows ? "Free to sound at any time. Drag to draw a window." : "Mend as text.";
    const lane = element(
      "div.lane",
      { tabIndex: 0, role: "group", ariaLabel: String(source.name ?? "") },
      windows?.length ? null : element("span.free", {}, source.recording ? "" : free),
      ...(windows ?? []).map((span, at) => this.#window(source, index, span, at)),
      this.#recording(source),
    );
    lane.onpointerdown = (down) => this.#pressLane(down, lane, index);
    // The selection follows the focus at once, since a redraw may come while Tab is still down.
    lane.addEventListener("focusin", ({ target }) => {
      Object.assign(this.#state, { source: index, window: Number(target.dataset.window ?? -1) });
    });
    lane.addEventListener("keyup", ({ key }) => {
      if (key === "Tab") editor.select(index, this.#state.window);
    });
    return element("div.row", { vars: colour(index), ariaCurrent: `${current}` }, head, lane);
  }

  #window(source, index, span, at) {
    const hint = this.#clip.sources?.[index]?.hints[at];
    const line = this.#clip.sources?.[index]?.lines[at];
    const current = index === this.#state.source && at === this.#state.window;
    const times = `${span[0]}–${span[1]} s`;
    return element(
      "div.window",
      {
        tabIndex: 0,
        role: "button",
        title: hint ? `${times}. ${hint}` : times,
        ariaCurrent: `${current}`,
        vars: placed(span, this.seconds),
        data: { window: at },
      },
      element("span.edge", { data: { edge: 0 } }),
      element(
        "span.words",
        {},
        hint && "⚠ ",
        line ? `“${line}”` : String(source.prompt || ""),
      ),
      element("span.edge", { data: { edge: 1 } }),
    );
  }

  #recording(source) {
    const { peaks, seconds } = this.#editor.recordingOf(source);
    const start = windowsOf(source)?.[0]?.[0] ?? 0;
    const vars = placed([start, start + seconds], this.seconds);
    return peaks && element("div.recording", { vars }, waveform(peaks));
  }

  #timeAt(event) {
    return pointIn(this.ruler, event).x * this.seconds;
  }

  #putCursor(time) {
    const cursor = this.#state.cursor = snapped(time, this.#clip);
    this.#sheet.style.setProperty("--at", cursor / this.seconds);
    this.clock.textContent = `${cursor.toFixed(2)} s · frame ${
      Math.round(cursor * this.#clip.fps)
    }`;
  }

  /** Only the dragged element changes until the pointer is released. */
  #follow(target, down, move, release) {
    let started = false;
    this.#dragging = true;
    drag(target, down, (event) => {
      started ||= Math.hypot(event.x - down.x, event.y - down.y) > STILL_PIXELS;
      if (started) move(event);
    }, (released) => {
      this.#dragging = false;
      release(released && started && !!this.#editor.scene);
    });
  }

  #pressLane(down, lane, index) {
    const windows = this.#editor.scene && windowsOf(this.#editor.scene.sources[index]);
    if (down.button || !windows) return;
    const [from, clip] = [this.#timeAt(down), this.#clip];
    const held = down.target.closest(".sw-window");
    const [at, edge] = [Number(held?.dataset.window ?? -1), down.target.dataset.edge];
    const recording = lane.querySelector(".sw-recording");
    const along = recording && (down.clientX - recording.getBoundingClientRect().left);
    if (!held && !down.shiftKey && along >= 0 && along < recording?.getBoundingClientRect().width) {
      return this.#pressRecording(down, lane, index, recording);
    }
    const shown = held ?? element("div.window");
    let span = null;
    const move = (event) => {
      const by = this.#timeAt(event) - from;
      if (!held) span = drawn(windows, from, from + by, clip);
      else if (!edge) span = moved(windows, at, by, clip);
      else span = resized(windows, at, Number(edge), windows[at][edge] + by, clip);
      if (!span) return shown.remove();
      const { left, width } = placed(span, this.seconds);
      Object.assign(shown.style, { left, width });
      if (!shown.isConnected) lane.append(shown);
      this.clock.textContent = `${span[0].toFixed(2)} – ${span[1].toFixed(2)} s`;
    };
    this.#follow(lane, down, move, (dragged) => {
      Object.assign(this.#state, { source: index, window: at });
      if (dragged && span) return this.#replace([span]);
      this.#state.cursor = from;
      this.#editor.select(index, at);
    });
  }

  /** A recording starts at its first window, so the windows move with it. Without any it gets one. */
  #pressRecording(down, lane, index, shown) {
    const [source, from, clip] = [
      this.#editor.scene.sources[index],
      this.#timeAt(down),
      this.#clip,
    ];
    const { seconds } = this.#editor.recordingOf(source);
    const own = windowsOf(source);
    let windows = null;
    const move = (event) => {
      const by = this.#timeAt(event) - from;
      const start = Math.min(snapped(by, clip), (clip.frames - 1) / clip.fps);
      windows = own.length
        ? shifted(own, by, clip)
        : [drawn([], start, start + seconds + 0.5 / clip.fps, clip)];
      shown.style.left = placed(windows[0], this.seconds).left;
    };
    this.#follow(lane, down, move, (dragged) => {
      this.#state.cursor = from;
      if (dragged) source.windows = windows;
      this.#editor.select(index);
      if (dragged) this.#editor.binding.save();
    });
  }

  #pressHead(down, index) {
    if (down.button) return;
    const row = down.currentTarget.parentElement;
    const { height } = row.getBoundingClientRect();
    let steps = 0;
    const move = (event) => {
      const last = this.#sheet.querySelectorAll(".sw-lane").length - 1;
      steps = clamp(Math.round((event.y - down.y) / height), -index, last - index);
      Object.assign(row.style, { translate: `0 ${100 * steps}%`, zIndex: 3, opacity: 0.85 });
    };
    this.#follow(down.currentTarget, down, move, (dragged) => {
      if (dragged) this.#editor.moveSource(index, index + steps);
      else if (index !== this.#state.source || steps) this.#editor.select(index);
    });
  }

  #replace(spans) {
    this.#state.window = replaceWindow(this.#editor.source, this.#state.window, spans);
    this.#editor.binding.save();
  }

  #resize(edge, to) {
    if (!this.#selected) return;
    this.#replace([resized(this.#windows, this.#state.window, edge, to, this.#clip)]);
  }

  #arrow(direction, event) {
    const by = direction * (event.shiftKey ? 10 : 1) / this.#clip.fps;
    if (!this.#selected) this.#putCursor(this.#state.cursor + by);
    else if (event.altKey) this.#resize(1, this.#selected[1] + by);
    else this.#replace([moved(this.#windows, this.#state.window, by, this.#clip)]);
  }

  #climb(direction, event) {
    const [from, count] = [this.#state.source, this.#editor.scene?.sources.length];
    if (!count) return;
    const to = clamp(from + direction, 0, count - 1);
    if (event.altKey) this.#editor.moveSource(from, to);
    else this.#editor.select(to);
  }

  #drawAtCursor() {
    const { cursor } = this.#state;
    const source = this.#editor.source;
    const span = source && windowsOf(source) &&
      drawn(this.#windows, cursor, cursor + 1, this.#clip);
    if (!span) return;
    this.#state.window = -1;
    this.#replace([span]);
  }

  #focus() {
    const lane = this.#sheet.querySelectorAll(".sw-lane")[this.#state.source];
    const target = lane?.querySelector('[aria-current="true"]') ?? lane ?? this.element;
    target.focus({ preventScroll: true });
  }

  #wheel(event) {
    if (!event.altKey) return;
    event.preventDefault();
    this.#putCursor(this.#timeAt(event));
    this.zoom(event.deltaY < 0 ? 1.25 : 0.8);
  }
}
